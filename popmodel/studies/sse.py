"""What the fits of an `sse` add up to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from popmodel.studies import psn_raw
from popmodel.studies.comparison import Comparison, Test
from popmodel.studies.fits import Fits, collect, raw_results
from popmodel.studies.labels import SWITCHED
from popmodel.studies.outline import ScenarioOutline
from popmodel.studies.performance import recovery_rows, summary_rows
from popmodel.studies.power import thinned
from popmodel.studies.psn_sse import sse_results
from popmodel.studies.store import Record, Store

_FAR = 4  # Without a clear effect, a curve ends at this multiple of the simulated size.


@dataclass(frozen=True)
class Reporting:
    """The options that change no fit."""

    test: Test
    out_filter: str | None
    ref_ofv: float | None


@dataclass(frozen=True)
class Summary:
    scenarios: Sequence[Sequence[Fits]]
    reporting: Reporting

    @staticmethod
    def of(
        store: Store, outlines: Sequence[ScenarioOutline], samples: int, reporting: Reporting
    ) -> "Summary":
        def records(number: int, model: int) -> Iterator[Record]:
            return (store[number, sample, model] for sample in range(1, samples + 1))

        scenarios = [
            [collect(outline, x, records(number, k)) for k, x in enumerate(outline.models, 1)]
            for number, outline in enumerate(outlines, 1)
        ]
        return Summary([filtered(each, reporting.out_filter) for each in scenarios], reporting)

    def findings(self) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """The tables, by name, and the warnings."""
        every = [fits for models in self.scenarios for fits in models]
        comparisons = {
            (other.scenario.name, other.model.name): Comparison(first, other, self.reporting.test)
            for first, *others in self.scenarios
            for other in others
        }
        nulls = {tuple(x.other.scenario.calibrates or ()): x for x in comparisons.values()}
        tables = {
            "raw_results": _stacked(map(raw_results, every)),
            "summary": pd.DataFrame(row for fits in every for row in summary_rows(fits)),
            "fits": pd.DataFrame(map(_counts, every)),
            "comparisons": pd.DataFrame(x.row(nulls.get(key)) for key, x in comparisons.items()),
            "recovery": pd.DataFrame(row for fits in every for row in recovery_rows(fits)),
            "power": _stacked(frame for x in comparisons.values() for frame in _curve(x)),
        }
        return tables, list(self._warnings(every, comparisons.values()))

    def psn_files(self, stem: str) -> dict[str, str]:
        files = {}
        for number, models in enumerate(self.scenarios, 1):
            raw, folder = psn_raw.raw_results(models), psn_folder(number)
            files[f"{folder}sse_results.csv"] = sse_results(models, self.reporting.ref_ofv)
            files[f"{folder}raw_results_{stem}.csv"] = raw.text()
            files[f"{folder}raw_results_structure"] = raw.structure()
        return files

    def _warnings(self, every: Sequence[Fits], comparisons: Iterable[Comparison]) -> Iterator[str]:
        def about(subject: str, scenario: ScenarioOutline) -> str:
            return subject + f" in scenario {scenario.name}" * (len(self.scenarios) > 1)

        for fits in every:
            yield from (f"{about(fits.model.name, fits.scenario)}: {x}." for x in _troubles(fits))
        for each in comparisons:
            pair = about(" against ".join(x.model.name for x in each.nested), each.other.scenario)
            yield from (f"{pair}: {doubt}." for doubt in each.doubts())


def psn_folder(scenario: int) -> str:
    """PsN has no scenarios, so each but the first has a folder of its own."""
    return f"scenario{scenario}/" * (scenario > 1)


def filtered(models: Sequence[Fits], conditions: str | None) -> Sequence[Fits]:
    if not conditions:
        return models
    kept = psn_raw.passing(psn_raw.raw_results(models).frame, conditions, "out-filter")
    parts = np.split(kept, len(models))
    return [replace(x, used=x.used & part) for x, part in zip(models, parts, strict=True)]


def _stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    listed = list(frames)
    return pd.concat(listed, ignore_index=True) if listed else pd.DataFrame()


def _counts(fits: Fits) -> dict[str, object]:
    converged, refused = fits.verdicts["converged"], fits.verdicts["error"] != ""
    return {
        "scenario": fits.scenario.name,
        "model": fits.model.name,
        "subjects": fits.scenario.subjects,
        "samples": len(fits.used),
        "converged": converged.sum(),
        "not_converged": (~converged & ~refused).sum(),
        "errors": refused.sum(),
        "filtered_out": (converged & ~fits.used).sum(),
    }


def _troubles(fits: Fits) -> Iterator[str]:
    verdicts, samples = fits.verdicts, len(fits.used)
    if failed := (~verdicts["converged"]).sum():
        yield f"{failed} of {samples} fits failed, and are left out of every figure"
    if len(errors := verdicts["error"][verdicts["error"] != ""]):
        yield f"the first error, in sample {errors.index[0] + 1}, was {errors.iloc[0]}"
    if switched := (verdicts["labels"][fits.used] == SWITCHED).sum():
        yield (
            f"in {switched} of {samples} fits the decoded states match the true ones best under "
            "other labels. Recovery allows for that, but the estimates may describe other states"
        )


def _curve(comparison: Comparison) -> Iterator[pd.DataFrame]:
    if curve := comparison.curve:
        (smaller, larger), size = comparison.nested, comparison.other.scenario.subjects
        end = curve.subjects_for(max(99, comparison.test.target_power))["subjects_for_target"]
        sizes = np.union1d(thinned(1, max(end or _FAR * size, size), 1), [size])
        keys = {"scenario": smaller.scenario.name, "reduced": smaller.model.name}
        keys["full"] = larger.model.name
        yield pd.DataFrame(keys, index=range(len(sizes))).join(curve.frame(sizes))
