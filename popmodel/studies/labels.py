"""Giving a fit's states the labels that they have in the truth."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.model.model import Model
from popmodel.model.symmetry import Relabellings, relabellings

RESTORED = "restored"  # The fit ended under other labels, and was repeated under the true ones.
SWITCHED = "switched"  # Its decoded states match the true ones best under other labels.


def relabelled(model: Model, values: Floats, truth: Mapping[str, float]) -> Floats | None:
    """The values with the same likelihood that are nearest the truth; None if these are."""
    if not model.chain or (group := _symmetries(model)).count == 1:
        return None
    target = np.array([truth.get(entry.name, entry.value) for entry in model.parameters.entries])
    # Values that can trade places share a unit: how far apart they lie.
    orbits = group.orbits()
    scales = np.array(
        [np.hypot(target[orbits == k].std(), values[orbits == k].std()) for k in orbits]
    )
    moved = group.nearest(values, target, scales).apply(values)
    units = np.where(scales > 0, scales, np.inf)
    before, after = (np.linalg.norm((each - target) / units) for each in (values, moved))
    return moved if after < before - 1e-9 else None


@lru_cache(maxsize=16)
def _symmetries(model: Model) -> Relabellings:
    return relabellings(model, priors=True)
