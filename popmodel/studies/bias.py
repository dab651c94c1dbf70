"""What misclassifying an outcome does to its odds ratios, in a cohort without sampling error."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
import pandas as pd

from popmodel.model.arrays import Floats

GROUPS = ("unexposed", "exposed")
_ROUNDING = 1e-12  # Log odds ratios that are closer than this are equal.


@dataclass(frozen=True)
class Cohort:
    prevalences: Floats  # (`GROUPS`, states)
    ranges: Floats  # (`GROUPS`, true state, observed state, low and high); 0 on the diagonal.
    differential: bool

    def draw(self, samples: int, seed: int) -> Floats:
        """Misclassification matrices, as (samples, `GROUPS`, true state, observed state)."""
        low, high = np.moveaxis(self.ranges, -1, 0)
        shape = samples, len(GROUPS) if self.differential else 1, *low.shape[1:]
        wrong = low + (high - low) * np.random.default_rng(seed).random(shape)
        right = 1 - wrong.sum(axis=-1, keepdims=True)
        return np.asarray(wrong + right * np.eye(low.shape[1]))


def log_odds_ratios(prevalences: Floats) -> Floats:
    """Of each later state against the first, from prevalences as (..., `GROUPS`, states)."""
    odds = np.log(prevalences[..., 1:] / prevalences[..., :1])
    return np.asarray(odds[..., 1, :] - odds[..., 0, :])


def bias_tables(cohort: Cohort, samples: int, seed: int) -> dict[str, pd.DataFrame]:
    matrices, truths = cohort.draw(samples, seed), log_odds_ratios(cohort.prevalences)
    observed = log_odds_ratios(np.einsum("gt,ngto->ngo", cohort.prevalences, matrices))
    draws, summary = {"sample": np.arange(1, samples + 1), **dict(_rates(cohort, matrices))}, []
    for state, (true, seen) in enumerate(zip(truths, observed.T, strict=True), 2):
        percent = _percent_bias(true, seen)
        draws |= {f"odds_ratio_{state}": np.exp(seen), f"percent_bias_{state}": percent}
        summary.append(
            {
                "state": state,
                "true_odds_ratio": np.exp(true),
                **_quantiles("odds_ratio", np.exp(seen)),
                **_quantiles("percent_bias", percent),
                **dict(_directions(percent)),
            }
        )
    return {
        "summary": pd.DataFrame(summary),
        "errors": _errors(cohort),
        "draws": pd.DataFrame(draws),
    }


def _percent_bias(true: float, seen: Floats) -> Floats:
    """On the scale of the regression coefficient. No bias is a share of a coefficient of 0."""
    shift = np.where(np.abs(seen - true) < _ROUNDING, 0, seen - true)
    return 100 * shift / (true if abs(true) > _ROUNDING else nan)


def _quantiles(name: str, values: Floats) -> dict[str, float]:
    names = name, f"{name}_lower", f"{name}_upper"
    return dict(zip(names, np.quantile(values, [0.5, 0.025, 0.975]).tolist(), strict=True))


def _directions(percent: Floats) -> Iterator[tuple[str, float]]:
    """Shares of the draws in percent. A reversed effect is also an underestimated one."""
    found = {
        "underestimated": percent < 0,
        "overestimated": percent > 0,
        "reversed": percent < -100,
    }
    for name, hits in found.items():
        share = nan if np.isnan(percent).any() else float(hits.mean())
        yield name, 100 * share
        yield f"{name}_mc_se", 100 * sqrt(share * (1 - share) / len(hits))


def _possible(cohort: Cohort) -> Iterator[tuple[str, int, int, int]]:
    """Each error that can occur: its group's name, and its place in `ranges`."""
    for group, name in enumerate(GROUPS if cohort.differential else ["both"]):
        for true, observed in np.argwhere(cohort.ranges[group, ..., 1] > 0).tolist():
            yield name, group, true, observed


def _rates(cohort: Cohort, matrices: Floats) -> Iterator[tuple[str, Floats]]:
    for name, group, true, observed in _possible(cohort):
        suffix = f"_{name}" * cohort.differential
        yield f"error_{true + 1}_as_{observed + 1}{suffix}", matrices[:, group, true, observed]


def _errors(cohort: Cohort) -> pd.DataFrame:
    rows = [
        (name, true + 1, observed + 1, *cohort.ranges[group, true, observed])
        for name, group, true, observed in _possible(cohort)
    ]
    return pd.DataFrame(rows, columns=["group", "true", "observed", "low", "high"])
