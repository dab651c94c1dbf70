"""A model compiled for its data: all that the estimators and the results know of either."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from popmodel.compiler.complaints import complain, whereabouts
from popmodel.compiler.inputs import Inputs
from popmodel.compiler.machine import Bound, Machine
from popmodel.compiler.programs import programs_for
from popmodel.compiler.record import observed_columns
from popmodel.compiler.validate import data_mistakes
from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.expressions import Expression, Variable
from popmodel.model.model import Model
from popmodel.model.statements import walk
from popmodel.runtime.kernel import DATA
from popmodel.runtime.lanes import WIDTH

_MOST_IMPOSSIBLE = 5


class Predictions(NamedTuple):
    """For each record."""

    normal: Bools  # It is an observation of a normal Y.
    mean: Floats
    slopes: Floats  # (records, etas)
    eps_slopes: Floats  # (records, eps)
    mixed_slopes: Floats  # (records, eps, etas)


class Engine:
    """Methods that take `etas` take one row for each subject. For a mixture, a further column
    may give the subject's class, from one; it is otherwise the first."""

    def __init__(
        self, model: Model, dataset: Dataset, threads: int = 1, interaction: bool = True
    ) -> None:
        """Without `interaction`, the residual variance of Y is that at ETAs of zero."""
        self.model, self.dataset, self.threads = model, dataset, threads
        self.inputs = Inputs(model, dataset)
        self.programs = programs_for(model, self.inputs.shape, interaction)
        refuse(data_mistakes(self.programs.likelihood.checks, self.inputs, dataset))
        self.lengths = np.diff(self.inputs.starts)
        self.eta_count = len(model.parameters.eta_names)
        self.free = np.array(self.programs.free, dtype=np.int64)

    @cached_property
    def value(self) -> Bound:
        return self._bind(self.programs.value)

    @cached_property
    def gradient(self) -> Bound:
        return self._bind(self.programs.gradient)

    @cached_property
    def conditional(self) -> Bound:
        return self._bind(self.programs.conditional)

    @cached_property
    def _without_interaction(self) -> "Engine":
        return Engine(self.model, self.dataset, self.threads, interaction=False)

    def with_interaction(self, interaction: bool) -> "Engine":
        same = interaction or not self.programs.likelihood.interacts
        return self if same else self._without_interaction

    @property
    def class_count(self) -> int:
        return len(self.programs.total.classes)

    @property
    def gradient_cost(self) -> int:
        """Roughly how many times as costly a draw's gradient is as an exact one would be."""
        return 5 * (1 + (self.eta_count + len(self.free)) // 15) if self.programs.differenced else 1

    @cached_property
    def smoothing(self) -> Bound:
        return self._bind(self.programs.smoothing)

    @cached_property
    def _centring(self) -> Bound:
        return self._bind(self.programs.centring[0])

    @property
    def centred(self) -> Ints:
        """The parameters that reach the likelihood only through MU + ETA."""
        return np.array(self.programs.centring[1], dtype=np.int64)

    @property
    def smooth(self) -> bool:
        return self.programs.total.smooth

    @cached_property
    def observations(self) -> int:
        columns, observable = self.dataset.columns, self.dataset.observable
        return sum(
            int((observable & ~np.isnan(columns.get(name, 0.0))).sum())
            for name in observed_columns(self.model)
        )

    def zero_etas(self) -> Floats:
        return np.zeros((self.dataset.subjects, self.eta_count))

    def shifts(self, values: Floats) -> tuple[Floats, Floats]:
        """Each MU (subjects, etas), and its slopes (subjects, `free` parameters, etas)."""
        results = self._centring.run(values, self.zero_etas()[:, :, None])[0]
        results = results.reshape(len(results), -1, self.eta_count)
        return results[:, 0], results[:, 1:]

    def tabulate(self, expressions: Sequence[Expression], values: Floats, etas: Floats) -> Floats:
        return self._table(self.programs.table(expressions), values, etas)[self._real]

    def predictions(self, values: Floats, etas: Floats) -> Predictions:
        """The slopes in the ETAs are central differences, seven ETAs to a vector."""
        bound, slopes = self._bind(self.programs.predictions), []
        sd = np.sqrt(np.diag(values[self.model.parameters.covariance_places("OMEGA")]))
        steps = 3e-4 * np.maximum(sd, 1e-3)
        for first in range(0, max(self.eta_count, 1), 7):
            chosen = np.arange(first, min(first + 7, self.eta_count))
            up, inputs = chosen - first + 1, np.repeat(self._inputs(etas), WIDTH, axis=2)
            inputs[:, chosen, up] += steps[chosen]
            inputs[:, chosen, up + 7] -= steps[chosen]
            table = bound.run(values, inputs)[1][self._real].reshape(
                self.dataset.records, -1, WIDTH
            )
            slopes.append((table[:, 1:, up] - table[:, 1:, up + 7]) / (2 * steps[chosen]))
        here, moved = table[:, :, 0], np.concatenate(slopes, axis=2)
        return Predictions(here[:, 0] != 0, here[:, 1], moved[:, 0], here[:, 2:], moved[:, 1:])

    def outcomes(self, values: Floats, draws: Iterable[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """At each draw of the ETAs: Y on each record, and its slope in each EPS."""
        bound = self._bind(self.programs.outcomes)
        for etas in draws:
            table = bound.run(values, self._inputs(etas))[1][self._real]
            yield table[:, 1], table[:, 2:]

    def likeliest_classes(self, values: Floats, etas: Floats) -> Ints:
        """From one."""
        joint = self._bind(self.programs.classes).run(values, etas[:, :, None])[0][:, :, 0]
        return np.nan_to_num(joint, nan=-np.inf).argmax(axis=1) + 1

    def viterbi(self, values: Floats, etas: Floats) -> Ints:
        """On each row of the timeline: the chain's state, then each member's."""
        return self._table(self.programs.viterbi, values, etas).astype(np.int64)

    @property
    def derives(self) -> bool:
        """Whether `derived` gives anything."""
        return bool(self.model.derived) or self.programs.has_summaries

    def derived(self, values: Floats) -> dict[str, float]:
        """A chain's summaries are for ETAs of zero, and every column at its median."""
        bound, names = self._derived
        results = bound.run(values, self._inputs(np.zeros((1, self.eta_count))))[1]
        return dict(zip(names, results.ravel().tolist(), strict=True))

    @cached_property
    def _derived(self) -> tuple[Bound, list[str]]:
        (machine, names), moves = self.programs.derived, self.inputs.timeline.moves

        def median(name: Hashable) -> Floats:
            column = self.inputs.column(name)[moves if moves.any() else ~moves].astype(float)
            typical = np.quantile(column, [0.5], method="lower")
            rounded = {"elapsed": [float(f"{typical[0]:.2g}")], "newind": [0.0]}
            return np.array(rounded.get(str(name), typical))

        interval = f"{median('elapsed')[0]:g}" if self.programs.has_summaries else ""
        return machine.bind(median, np.arange(2), 1), [name.format(interval) for name in names]

    def log_likelihoods(self, values: Floats, etas: Floats) -> Floats:
        return self.value.run(values, self._lanes(etas))[0][:, 0, 0]

    def normal_observations(self, values: Floats, etas: Floats) -> Floats:
        """How many observations of a normal Y each subject has."""
        if self.programs.likelihood.normal.constant == 0:
            return np.zeros(len(etas))
        return self._bind(self.programs.normal).run(values, self._inputs(etas))[0][:, 0, 0]

    def mistakes(
        self, values: Floats, etas: Floats, subjects: Bools, checks_only: bool = False
    ) -> Iterator[Diagnostic]:
        """Why these subjects have no likelihood."""
        numbers, offending, running = self._table(self.programs.diagnosis, values, etas).T
        asked, records = np.repeat(subjects, self.lengths), self.inputs.timeline.record
        when = "this is at the initial estimates" + ", with ETAs of zero" * bool(self.eta_count)
        checks = self.programs.likelihood.checks
        for number in np.unique(numbers[asked & (numbers > 0)]).astype(int):
            rows = np.flatnonzero(asked & (numbers == number))
            yield from complain(
                checks[number - 1], self.dataset, records[rows], offending[rows], when
            )
        if not checks_only and not (asked & (numbers > 0)).any():
            rows = np.flatnonzero(asked & ~np.isfinite(running))
            _, first = np.unique(self.dataset.subject_of[records[rows]], return_index=True)
            for row in rows[first][:_MOST_IMPOSSIBLE]:
                yield self._impossible(records[row], np.isnan(running[row]), len(first))

    def leaks(self, values: Floats) -> Iterator[Diagnostic]:
        """Variables through which one subject's parameters would reach the next subject."""
        schedule, etas = self.value.schedule, self._lanes(self.zero_etas())
        for carry in schedule.leftovers:
            if schedule.places[carry].stage == DATA:
                continue
            trials = [self.value.run(values, etas, {carry: x})[0][1:] for x in (0, 0.618, -1.618)]
            if not all(np.array_equal(trials[0], x, equal_nan=True) for x in trials[1:]):
                name = carry.data[0]
                uses = (x for x in walk(self.model.code) if isinstance(x, Variable))
                yield Diagnostic(
                    next(x.span for x in uses if x.name == name),
                    f"{name} is used for a subject before it is set, so it would hold what the "
                    "subject before left in it",
                    f"set it on each subject's first record: IF (NEWIND.NE.2) {name} = 0",
                )

    def _impossible(self, record: int, undefined: bool, subjects: int) -> Diagnostic:
        columns = self.dataset.columns
        names = (name for name in observed_columns(self.model) if name in columns)
        shown = ", ".join(f"{name}={columns[name][record]:.10g}" for name in names)
        cause = "has a likelihood that is not a number" if undefined else "is impossible"
        hint = (
            "look for the logarithm or root of a negative number, or a missing value used in code"
            if undefined
            else "no state that the subject can be in gives it a probability above zero"
        )
        return Diagnostic(
            self.dataset.place(record),
            f"the observation ({shown}) {whereabouts(self.dataset, record)} {cause}",
            hint + (f"; {subjects:,} subjects have such a record" if subjects > 1 else ""),
        )

    @property
    def _real(self) -> Bools:
        return self.inputs.timeline.real

    def _lanes(self, etas: Floats) -> Floats:
        return np.repeat(etas[:, :, None], self.programs.width, axis=2)

    def _table(self, machine: Machine, values: Floats, etas: Floats) -> Floats:
        return self._bind(machine).run(values, self._inputs(etas))[1]

    def _inputs(self, etas: Floats) -> Floats:
        return np.hstack([etas, np.ones((len(etas), 1))])[:, :, None]

    def _bind(self, machine: Machine) -> Bound:
        return machine.bind(self.inputs.column, self.inputs.starts, self.threads)
