"""Where a study's fits start."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from popmodel.api.adopt import adopt
from popmodel.model.diagnostics import InputError
from popmodel.model.parameters import Parameters
from popmodel.results.uncertainty import bounds


def by_name(parameters: Parameters) -> dict[str, float]:
    return {entry.name: entry.value for entry in parameters.entries}


def started_at(own: Parameters, values: Mapping[str, float]) -> Parameters:
    """With these for the free parameters of the same name, where a search could leave them."""
    ends = bounds(own)
    usable = {
        place: values[entry.name]
        for place, entry in enumerate(own.entries)
        if entry.name in values and ends[place, 0] < values[entry.name] < ends[place, 1]
    }
    # Another model's covariances may not be positive definite beside this one's.
    with suppress(InputError):
        return adopt(own, usable, "the starting values") if usable else own
    return own


def perturbed(own: Parameters, fraction: float, random: np.random.Generator) -> Parameters:
    """Each free value moves by up to this fraction of its size, or of its distance from a bound
    if that is less. A THETA of 0 has size 1. Correlations stay as they are."""
    values, ends = own.values, bounds(own)
    room = np.abs(values[:, None] - ends).min(axis=1)
    sizes = np.minimum(np.where(values == 0, 1, np.abs(values)), room)
    moved = values + fraction * sizes * random.uniform(-1, 1, len(values))
    chosen = [k for k, entry in enumerate(own.entries) if entry.kind == "THETA" or ends[k, 0] == 0]
    return adopt(own, {k: float(moved[k]) for k in chosen if sizes[k]}, "--perturb")
