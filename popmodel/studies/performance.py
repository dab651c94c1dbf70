"""How good an estimator is, with each measure's Monte Carlo error.

The measures are those of Morris, White and Crowther (2019).
"""

from collections.abc import Iterator
from math import nan, sqrt

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.studies.fits import Fits
from popmodel.studies.recovery import MEASURES


def mean_and_error(values: Floats) -> tuple[float, float]:
    """Of the values that are not NaN."""
    known = values[~np.isnan(values)]
    error = float(known.std(ddof=1)) / sqrt(len(known)) if len(known) > 1 else nan
    return float(known.mean()) if len(known) else nan, error


def performance(figures: Floats) -> dict[str, float]:
    """From each usable fit's estimate, standard error, interval and truth."""
    estimates, errors, lower, upper, truth = figures.T
    misses = estimates - truth
    relative = 100 * misses / np.where(truth == 0, nan, truth)
    # Without a truth, the estimates' own mean is still something for intervals to cover.
    offsets = estimates - np.nan_to_num(truth)
    corrected = np.nan_to_num(truth) + mean_and_error(offsets)[0]
    measures = {
        "mean": mean_and_error(estimates),
        "bias": mean_and_error(misses),
        "relative_bias": mean_and_error(relative),
        "rmse": _root_mean_square(misses),
        "rrmse": _root_mean_square(relative),
        "empirical_se": _spread(offsets),
        "model_se": mean_and_error(errors),
        "coverage": _coverage(lower, upper, truth),
        "corrected_coverage": _coverage(lower, upper, corrected),
        "width": mean_and_error(upper - lower),
    }
    row = {"true": truth[0] if len(set(truth)) == 1 else mean_and_error(truth)[0]}
    for name, (value, error) in measures.items():
        row |= {name: value, f"{name}_mc_se": error}
    return row | {"fits": len(figures), "no_interval": int(np.isnan(upper - lower).sum())}


def summary_rows(fits: Fits) -> Iterator[dict[str, object]]:
    for at, quantity in enumerate(fits.model.quantities):
        if not quantity.fixed:
            keys = {**_keys(fits), "parameter": quantity.name}
            row = performance(fits.figures[fits.used, at])
            yield {**keys, **row, "left_out": int((~fits.used).sum())}


def recovery_rows(fits: Fits) -> Iterator[dict[str, object]]:
    """Means over the samples, in percent. The accuracy is that of all states together."""
    states = [(chain, x) for chain, names in fits.scenario.states.items() for x in names]
    for at, (chain, state) in enumerate(states):
        found = fits.recovery[fits.used, at]
        row: dict[str, object] = {**_keys(fits), "member": chain, "state": state}
        for name, values in zip(MEASURES, found.T, strict=True):
            row[name], row[f"{name}_mc_se"] = mean_and_error(values)
        if np.isfinite(found).any():
            yield row


def _keys(fits: Fits) -> dict[str, object]:
    return {"scenario": fits.scenario.name, "model": fits.model.name}


def _root_mean_square(values: Floats) -> tuple[float, float]:
    square, error = mean_and_error(values**2)
    return sqrt(square), error / (2 * sqrt(square)) if square else error


def _spread(values: Floats) -> tuple[float, float]:
    """The SD. Its error comes from the fourth moment, since estimates are often far from normal."""
    count = len(values)
    if count < 2:
        return nan, nan
    spread, error = _root_mean_square((values - values.mean()) * sqrt(count / (count - 1)))
    return spread, error if count > 2 else nan


def _coverage(lower: Floats, upper: Floats, targets: Floats) -> tuple[float, float]:
    """Among the fits that have an interval."""
    covered = ((lower <= targets) & (targets <= upper))[~np.isnan(upper - lower + targets)]
    if not len(covered):
        return nan, nan
    share = float(covered.mean())
    return 100 * share, 100 * sqrt(share * (1 - share) / len(covered))
