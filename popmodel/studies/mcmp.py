"""What the fits of an `mcmp` add up to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from popmodel.model.arrays import Floats, Ints
from popmodel.results.csv_text import csv_header
from popmodel.studies.comparison import Test
from popmodel.studies.mapped import mapped_curve, resampled_power
from popmodel.studies.power import Curve, critical_value, thinned
from popmodel.studies.strata import Strata

PSN_TARGET = 98.0
_LEVELS = (20, 15, 10, 5, 1, 0.1)
_WIDE = 5  # Points of power on either side of the curve.


@dataclass(frozen=True)
class Grid:
    """The sizes to look at, and how PsN's table is made."""

    increment: int | None
    start: int | None
    end: int | None
    replicates: int
    stop_at: float  # The power at which PsN's table ends.
    whole_curve: bool


@dataclass(frozen=True)
class PowerMap:
    deltas: Floats
    gains: Floats | None
    strata: Strata
    df: int
    test: Test
    grid: Grid
    seed: np.random.SeedSequence

    @cached_property
    def curve(self) -> Curve:
        critical = self.test.critical(self.df)
        return mapped_curve(self.deltas, self.gains, self.strata, self.df, critical)

    def figures(self) -> dict[str, object]:
        target, curve = self.test.target_power, self.curve
        reaching = (int(shares.sum()) for shares, powers in self._resampled if powers[0] >= target)
        return {
            "delta_ofv": float(self.deltas.sum()),
            "df": self.df,
            "critical": curve.critical,
            "significance_level": self.test.level,
            "noncentrality_per_subject": curve.noncentrality[0],
            "spread": curve.spread,
            "target_power": target,
            **curve.subjects_for(target, self._step),
            "subjects_by_resampling": next(reaching, None),
        }

    def power(self) -> pd.DataFrame:
        wanted = self.curve.subjects_for(max(99.5, self.test.target_power), self._step)
        psn = int(self._resampled[-1][0].sum())
        end = self.grid.end or max(wanted["subjects_for_target"] or len(self.deltas), psn)
        needed = self.curve.subjects_for(self.test.target_power, self._step)["subjects_for_target"]
        start = self.grid.start or min(self._start, needed or self._start)
        frame = self.curve.frame(thinned(start, end, self._step))
        resampled = {int(shares.sum()): powers[0] for shares, powers in self._resampled}
        return frame.assign(resampled=frame["subjects"].map(resampled).astype(float))

    def psn_results(self) -> str:
        given = self.test.critical_ofv is not None
        powers = ["power"] if given else [f"power at {level:g}%" for level in _LEVELS]
        names = ["total_X", *powers, *(f"N {name}" for name in self.strata.names)]
        rows = self._resampled
        if not self.grid.whole_curve:
            first = next((k for k, x in enumerate(rows) if x[1][0] >= self.grid.stop_at), len(rows))
            rows = rows[max(first - 1, 0) : first + 1]
        lines = [csv_header(pd.DataFrame(columns=names))]
        for shares, found in rows:
            cells = [f"{power:.1f}" for power in (found[:1] if given else found[1:])]
            counts = map(str, shares[: len(self.strata.names)])
            lines.append(",".join([str(shares.sum()), *cells, *counts]) + "\n")
        return "".join(lines)

    def doubts(self) -> Iterator[str]:
        needed = self.curve.subjects_for(self.test.target_power, self._step)["subjects_for_target"]
        if self.deltas.sum() < -1:
            yield "The reduced model fits better than the full one, which a nested model cannot."
        if needed is None:
            yield (
                f"These {len(self.deltas):,} subjects do not show the effect clearly, so no "
                "number of subjects can be given. If there is an effect, raise --subjects."
            )
        elif (reach := np.ptp(self.curve.at(needed)) / 2) > _WIDE:
            yield (
                f"The power at {needed:,} subjects is uncertain by {reach:.0f} points either way. "
                "Raise --subjects to narrow the band."
            )

    @property
    def _step(self) -> int:
        return self.grid.increment or len(self.strata.sizes)

    @property
    def _start(self) -> int:
        return self.grid.start or 3 * self._step

    @cached_property
    def _resampled(self) -> list[tuple[Ints, Floats]]:
        """The power of the chosen test and then at PsN's levels, until it has thrice passed."""
        criticals = [self.curve.critical, *(critical_value(level, self.df) for level in _LEVELS)]
        end = max(self.grid.end or len(self.deltas), self._start)
        totals, random = range(self._start, end + 1, self._step), np.random.default_rng(self.seed)
        rows, passed = [], 0
        for shares, powers in resampled_power(
            self.deltas, self.strata, totals, np.array(criticals), self.grid.replicates, random
        ):
            rows.append((shares, powers))
            passed = passed + 1 if powers[0] > self.grid.stop_at or powers[0] == 100 else 0
            if passed == 3:
                break
        return rows
