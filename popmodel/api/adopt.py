"""Another run's estimates as initial estimates."""

from collections.abc import Mapping

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.model.overrides import Change, changed
from popmodel.model.parameters import Parameters
from popmodel.results.uncertainty import bounds

# A covariance of 0 would become structural, so it starts at this fraction of the model's.
NUDGE = 1e-8


def on_boundary(own: Parameters, estimates: Mapping[int, float]) -> set[int]:
    """The places of free parameters whose estimates a search could not move away from."""
    ends = bounds(own)
    return {k for k, value in estimates.items() if value in ends[k] and not own.entries[k].fixed}


def adopt(own: Parameters, estimates: Mapping[int, float], where: str) -> Parameters:
    """The parameters with the estimates, given by place, for those that are not fixed."""
    free = np.array([not entry.fixed for entry in own.entries])
    given = np.array([estimates.get(place, np.nan) for place in range(len(free))])
    given[~free] = np.nan
    values = np.where(np.isnan(given), own.values, given)
    for kind in ("SIGMA", "OMEGA"):
        for block, at in own.block_places(kind):
            free[at] &= not block.same
            if free[at].any():
                values[at] = _block(own.values[at], given[at])
    for _, at in own.matrix_places():
        totals = values[at].sum(axis=1, keepdims=True)
        values[at] /= np.where(totals > 0, totals, 1)  # An `.ext` file rounds.
    held = {k for k in on_boundary(own, estimates) if own.entries[k].kind == "THETA"}
    places = np.flatnonzero(free).tolist()
    return changed(own, {k: Change(where, float(values[k]), fix=k in held) for k in places})


def _block(own: Floats, given: Floats) -> Floats:
    """A covariance that is not given keeps the model's correlation."""
    variances = np.where(np.isnan(given), own, given).diagonal()
    ratios = np.sqrt(np.abs(variances) / own.diagonal())
    rescaled = own * np.outer(ratios, ratios)
    block = np.where(np.isnan(given), rescaled, np.where(given == 0, NUDGE * rescaled, given))
    np.fill_diagonal(block, variances)
    return block
