"""Each subject's ETAs as a function of the parameters and of a point that is nearly independent
of them.

If a subject's log-likelihood were `pull @ etas - etas @ curvature @ etas / 2`, the point would be
standard normal whatever the parameters were. Holding it still is holding MU + ETA where the data
say much, holding the ETAs in units of their SD where they say little, and the right blend between.
"""

from collections.abc import Sequence

from popmodel.compiler.conjugacy import random_etas
from popmodel.compiler.derivatives import gradient
from popmodel.compiler.graph import Node
from popmodel.compiler.multivariate import cholesky
from popmodel.compiler.prior_laws import Matrix, solve
from popmodel.compiler.scope import World

_MOST_DENSE = 12  # With more ETAs the curvature keeps to OMEGA's blocks, or the code grows huge.


class Transport:
    """Lanes are subjects. The layouts are those that `popmodel.runtime.effects` describes."""

    def __init__(self, world: World) -> None:
        graph, omega, random = world.graph, world.covariance("OMEGA"), random_etas(world.parameters)
        count, size, zero = len(omega), len(random), graph.lift(0)
        given = [graph.node("eta", data=k) for k in range(count * (count + 4))]
        pull, point, slopes, etas, *curvature = (
            given[k * count :][:count] for k in range(count + 4)
        )
        for i in range(count * (count > _MOST_DENSE)):
            curvature[i] = [
                zero if x.constant == 0 else h for x, h in zip(omega[i], curvature[i], strict=True)
            ]
        factor = [[row[k] if k < len(row) else zero for k in random] for row in cholesky(omega)]
        back = _transposed(factor)
        held = [_times(back, _times(curvature, column)) for column in back]
        root = cholesky([[x + (i == j) for j, x in enumerate(row)] for i, row in enumerate(held)])
        units = [[graph.lift(i == j) for j in range(size)] for i in range(size)]
        stretch = [solve(root, unit) for unit in units]  # The inverse of the root's transpose.
        offset = solve(root, _times(back, pull))
        white = _times(stretch, [a + b for a, b in zip(offset, point, strict=False)])
        placed, centre = _times(factor, white), _times(stretch, offset)
        actual = solve([factor[k] for k in random], [etas[k] for k in random])
        located = [
            graph.sum(root[i][j] * actual[i] for i in range(j, size)) - offset[j]
            for j in range(size)
        ]
        matrix = [*(_times(_transposed(stretch), row) for row in factor), *stretch]
        self.frame = [
            *placed,
            *located,
            *_times(factor, centre),
            *centre,
            *(x for row in matrix for x in row),
        ]
        density = -graph.sum(
            0.5 * u * u + row[-1].log() for u, row in zip(white, root, strict=True)
        )
        variances = list({x: None for row in omega for x in row if x.op == "parameter"})
        self.places: list[int] = [x.data for x in variances]
        self.back = [density, *gradient(density + _times([slopes], placed)[0], [*pull, *variances])]


def _times(matrix: Matrix, vector: Sequence[Node]) -> list[Node]:
    return [vector[0].graph.sum(map(Node.__mul__, row, vector)) for row in matrix]


def _transposed(matrix: Matrix) -> list[list[Node]]:
    return list(map(list, zip(*matrix, strict=True)))
