"""What follows from the estimates' covariance. Vectors follow `Parameters.entries`."""

from math import inf

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.model.parameters import Parameters

Z_95 = 1.959963984540054


def standard_errors(covariance: Floats) -> Floats:
    """NaN for a value that is fixed or has no standard error."""
    variances = covariance.diagonal()
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def correlation_matrix(covariance: Floats) -> Floats:
    errors = standard_errors(covariance)
    return np.where(covariance == 0, 0.0, covariance / np.outer(errors, errors))


def distinct_places(parameters: Parameters, covariance: Floats) -> Ints:
    """The estimates with standard errors, without those that others determine."""
    distinct = np.isfinite(standard_errors(covariance))
    for kind in ("SIGMA", "OMEGA"):
        for block, at in parameters.block_places(kind):
            distinct[at] &= not block.same
    for _, at in parameters.matrix_places():
        for row in at:
            distinct[row[distinct[row]][-1:]] = False
    return np.flatnonzero(distinct)


def bounds(parameters: Parameters) -> Floats:
    """(entries, 2): the least and the greatest value that each can take."""
    ends = np.tile([-inf, inf], (len(parameters.entries), 1))
    for place, theta in enumerate(parameters.thetas):
        ends[place] = theta.lower, theta.upper
    for kind in ("SIGMA", "OMEGA"):
        ends[parameters.covariance_places(kind).diagonal()] = 0, inf
    for _, at in parameters.matrix_places():
        ends[at] = 0, 1
    return ends


def intervals(parameters: Parameters, values: Floats, errors: Floats) -> Floats:
    """(entries, 2): 95% Wald intervals on the log or logit scale that removes the bounds."""
    with np.errstate(all="ignore"):
        ends = [_interval(*row) for row in np.column_stack([values, errors, bounds(parameters)])]
    return np.reshape(ends, (-1, 2))


def _interval(value: float, error: float, lower: float, upper: float) -> Floats:
    reach: Floats = np.array([-Z_95, Z_95]) * error
    above, below = value - lower, upper - value
    if lower > -inf and upper < inf:
        odds_against: Floats = below / above * np.exp(-reach * (1 / above + 1 / below))
        return lower + (upper - lower) / (1 + odds_against)
    if lower > -inf:
        return lower + above * np.exp(reach / above)
    if upper < inf:
        return upper - below * np.exp(-reach / below)
    return value + reach


def standardised(
    parameters: Parameters, values: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """OMEGA and SIGMA as SDs and correlations, with delta-method standard errors; others 0."""
    scaled, errors = np.zeros_like(values), np.zeros_like(values)
    for kind in ("SIGMA", "OMEGA"):
        places = parameters.covariance_places(kind)
        for row, column in zip(*np.tril_indices(len(places)), strict=True):
            place = places[row, column]
            at = [place] if row == column else [place, places[row, row], places[column, column]]
            scaled[place], slopes = _standardise(values[at])
            variance = slopes @ covariance[np.ix_(at, at)] @ slopes
            errors[place] = np.sqrt(variance) if variance > 0 else np.nan
    return scaled, errors


def _standardise(values: Floats) -> tuple[float, Floats]:
    """The SD of a variance, or the correlation of a covariance and two variances; its slopes."""
    if values[-2:].min() <= 0:
        return 0.0, np.zeros_like(values)
    if len(values) == 1:
        return np.sqrt(values[0]), 0.5 / np.sqrt(values)
    scale = np.sqrt(values[1:]).prod()
    correlation = values[0] / scale
    return correlation, np.array([1 / scale, *(-correlation / (2 * values[1:]))])
