"""The stated priors as a penalty on the objective function."""

from functools import lru_cache

from popmodel.compiler.derivatives import gradient
from popmodel.compiler.machine import Bound, Machine, without_data
from popmodel.compiler.priors import StatedPriors
from popmodel.compiler.programs import Programs
from popmodel.compiler.schedule import Program


@lru_cache(maxsize=16)
def penalty_for(programs: Programs) -> tuple[StatedPriors, Bound]:
    """The results are -2 log prior and how far each wall is overstepped, each followed by its
    slopes in all the values; and then the log density of each of the terms."""
    stated = StatedPriors(programs.model, programs.world, penalty=True)
    graph, size = stated.graph, len(stated.parameters.entries)
    leaves = [graph.node("parameter", data=place) for place in range(size)]
    densities = [term.density for term in stated.terms]
    roots = [-2 * graph.sum(densities), *(low - high for low, high in stated.walls)]
    results = [x for root in roots for x in (root, *gradient(root, leaves))]
    return stated, without_data(Machine(Program([*results, *densities], [], size)))
