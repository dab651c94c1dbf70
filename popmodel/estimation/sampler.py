"""Every subject's proposal for its ETAs, and the integrals that are taken with it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.estimation.space import Point
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.runtime.adaptation import adapt
from popmodel.runtime.importance import Integrals, integrate
from popmodel.runtime.kernel import Kernel
from popmodel.runtime.lattice import generators
from popmodel.runtime.mixture import BLOCK, COMPONENTS, Design, Frame, Proposals
from popmodel.runtime.modes import find_modes
from popmodel.runtime.workers import spread

# Where the data leave more than this share of a dimension's variance, its draws follow OMEGA.
_UNINFORMED = 0.9


class Sampler:
    """The proposals are made at one point, the anchor, and carried over to points near it."""

    def __init__(
        self, engine: Engine, point: Point, seed: np.random.SeedSequence, etas: Floats | None = None
    ) -> None:
        """`etas` are starting points for the first search."""
        self.engine, self._random = engine, np.random.default_rng(seed)
        count, size = engine.dataset.subjects, point.factor.shape[1]
        self.everyone = np.arange(count)
        shape = count, COMPONENTS
        self.proposals = Proposals(
            np.zeros(shape), np.zeros((*shape, size)), np.zeros((*shape, size, size))
        )
        self._shape = count, size
        self._rows = np.flatnonzero(point.factor.any(axis=1))  # Each dimension's ETA.
        if etas is not None:
            self.proposals.weights[:, 0], self.proposals.precisions[:, 0] = 1, np.eye(size)
            self.proposals.means[:, 0] = np.nan_to_num(etas) @ np.linalg.pinv(point.factor).T
        self._anchor(point)

    def key(self) -> int:
        """Names a set of random numbers. Using a key again gives common random numbers."""
        return int(self._random.integers(2**62))

    def search(self, point: Point, rounds: int) -> Bools:
        """Make new proposals from the modes. Says which subjects seem to have no likelihood."""
        self._climb(point, self.proposals, rounds)
        self._anchor(point)
        return self.proposals.weights[:, 0] == 0

    def centres(self, anchor: Point) -> Floats:
        """The ETAs at the mean of each subject's proposal."""
        means = np.einsum("ic,icj->ij", self.proposals.weights, self.proposals.means)
        return means @ anchor.factor.T

    def modes(self, point: Point) -> Floats:
        """Each subject's likeliest ETAs, found from its proposal."""
        spare = Proposals(*(part.copy() for part in self.proposals))
        return self._climb(point, spare, 0) @ point.factor.T

    def _climb(self, point: Point, proposals: Proposals, rounds: int) -> Floats:
        kernel, highest = self.engine.gradient.at(point.values), np.zeros(self._shape)
        arguments = kernel, proposals, self._frame(point), rounds, self.key(), highest
        self._spread(find_modes, self.everyone, 20 * BLOCK, *arguments)
        return highest

    def adapt(
        self, point: Point, size: int, subjects: Ints | None = None, grow: bool = True
    ) -> tuple[Integrals, Floats, Floats]:
        """Improve the proposals of all subjects or, at the anchor, of some.

        Also gives the share of each one's draws that was effective, and `BLOCK` draws of its u.
        """
        kernel, frame = self.engine.value.at(point.values), self._frame(point)
        design = self.design(
            np.full(len(self.everyone), size), 1, 0.0 if grow else 1e-3, 0.5 * grow
        )
        found, efficiencies = self._integrals(kernel), np.ones(len(self.everyone))
        draws = np.zeros((*self._shape, BLOCK))
        arguments = kernel, self.proposals, frame, design, found, efficiencies, draws
        self._spread(adapt, self.everyone if subjects is None else subjects, size, *arguments)
        self._anchor(point)
        return found, efficiencies, draws

    def refine(self, point: Point) -> None:
        """Adapts for as long as a subject's weights are uneven."""
        dimensions = self._shape[1]
        size, subjects = BLOCK * 2 ** int(np.log2(dimensions + 3)), self.everyone
        for attempt in range(5):
            efficiencies = self.adapt(point, size * 2 ** min(attempt, 3), subjects)[1]
            subjects = subjects[efficiencies[subjects] < 0.5 * 0.97**dimensions]

    def design(self, sizes: Ints, replicates: int, least_weight: float, defence: float) -> Design:
        lattices = generators(self._shape[1], 2 * max(sizes.max(), BLOCK))
        return Design(
            sizes.astype(np.int64), replicates, least_weight, float(defence), lattices, self.key()
        )

    def integrate(
        self,
        kernel: Kernel,
        point: Point,
        design: Design,
        subjects: Ints | None = None,
        averaged: Kernel | None = None,
    ) -> Integrals:
        found, subjects = self._integrals(kernel), self.everyone if subjects is None else subjects
        arguments = kernel, averaged or kernel, self.proposals, self._frame(point), design, found
        self._spread(integrate, subjects, design.sizes[subjects] * design.replicates, *arguments)
        return found

    def _anchor(self, point: Point) -> None:
        self._factor, self._shifts = point.factor[self._rows], self.engine.shifts(point.values)[0]
        largest = self.proposals.weights.argmax(axis=1)
        precisions = self.proposals.precisions[self.everyone, largest].diagonal(axis1=1, axis2=2)
        informed = np.mean(1 / np.maximum(precisions, 1), axis=0) < _UNINFORMED
        self._held = informed if self.engine.smooth else np.ones_like(informed)

    def _frame(self, point: Point) -> Frame:
        """Solves `old factor @ old u + old MU = factor @ u + MU` for the old u, row by row."""
        moved = (self.engine.shifts(point.values)[0] - self._shifts)[:, self._rows]
        factor, identity = point.factor[self._rows], np.eye(len(self._rows))
        old = np.linalg.inv(np.where(self._held[:, None], self._factor, identity))
        stretch = old @ np.where(self._held[:, None], factor, identity)
        offsets = np.where(self._held & np.isfinite(moved), moved, 0) @ old.T
        # The drivers keep the draws' weights in a row after the ETAs.
        padded = np.vstack([point.factor, np.zeros(len(self._rows))])
        return Frame(np.ascontiguousarray(padded), stretch, offsets, self.engine.smooth)

    def _integrals(self, kernel: Kernel) -> Integrals:
        count, size = self._shape
        shapes = (), (), (), (size,), (size, size), (kernel.outputs - 1,)
        slopes = self.engine.eta_count * (kernel.outputs > 1), size
        return Integrals(*(np.zeros((count, *shape)) for shape in (*shapes, slopes)))

    def _spread(
        self, driver: Callable[..., None], subjects: Ints, draws: Ints | int, *arguments: Any
    ) -> None:
        work = (self.engine.lengths[subjects] + 30) * draws  # A draw costs as much as 30 rows.
        spread(driver, subjects, work, self.engine.threads, *arguments)
