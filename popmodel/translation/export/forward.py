"""The likelihood of a record: each state's density, and the forward algorithm."""

from collections.abc import Iterator, Sequence

from popmodel.compiler.dynamics import Matrix, dynamics_of, perception_matrix
from popmodel.compiler.execution import Execution, Sighting, any_of
from popmodel.compiler.graph import Node
from popmodel.compiler.record import emission_blocks
from popmodel.model.model import Chain
from popmodel.model.statements import Observed
from popmodel.translation.blocks import Guard
from popmodel.translation.editing import records_of, written
from popmodel.translation.export.context import Context
from popmodel.translation.export.refusal import refusal
from popmodel.translation.formulas import UnwritableError
from popmodel.translation.names import brief
from popmodel.translation.terms import exponential, product, total


class Likelihood:
    """Writes it as it is built, and keeps the parts that simulation needs."""

    def __init__(self, context: Context, passage: Matrix | None) -> None:
        """`passage` holds the probabilities of the moves, if the compartments give them."""
        self._context, self._writer, self._terms = context, context.writer, context.terms
        self._scope = context.scope()
        self._scope.time = context.columns.get("TIME", self._scope.time)
        self._execution = Execution(self._scope, context.model.code)
        self.initial: list[Node] = []
        self.moves: Matrix = []
        self.perceptions: list[Matrix] = []
        if chain := context.model.chain:
            self._probabilities(chain, passage)
        self.tabled = dict(self._scope.values)
        densities = self._densities()
        self.sightings = self._execution.sightings
        self._outcome(self._forward(chain, densities) if chain else densities[0])

    def _heading(self, title: str, *records: str) -> None:
        """With the source's own lines, for whoever checks one file against the other."""
        self._writer.say("")
        self._writer.say(f"; ---- {title}")
        found = records_of(self._context.model)
        for record in (record for name in records for record in found[name]):
            text = record.span.source.text
            end = text.find("\n", written(record).end)
            for line in text[record.span.start : end if end > 0 else None].splitlines():
                self._writer.say(f";   {line}")

    def _probabilities(self, chain: Chain, passage: Matrix | None) -> None:
        dynamics, states = dynamics_of(chain, self._execution, passage), brief(chain.states)
        self._heading("Probabilities of the moves between states", "TRANSITION")
        self.moves = self._matrix(dynamics.matrix, "P", states, states)
        self._heading("Probabilities of the states at the start", "INITIAL")
        self._writer.suffix = "INIT"
        self.initial = self._row(dynamics.initial, [f"INIT_{state}" for state in states])
        if chain.perceptions:
            self._heading("Probabilities of what each member perceives", "PERCEPTION")
        for member in chain.perceptions:
            if self._context.layout.splits_visits():
                raise refusal(member.span, "$PERCEPTION with several records in a visit")
            matrix = perception_matrix(chain, member, self._execution)
            self.perceptions.append(self._matrix(matrix, member.name, states, brief(member.states)))

    def _matrix(
        self,
        rows: Sequence[Sequence[Node]],
        stem: str,
        sources: Sequence[str],
        targets: Sequence[str],
    ) -> Matrix:
        return [
            self._row(row, [f"{stem}_{source}_{target}" for target in targets])
            for self._writer.suffix, source, row in zip(sources, sources, rows, strict=True)
        ]

    def _row(self, shares: Sequence[Node], names: Sequence[str]) -> list[Node]:
        """The share that the others leave comes last, and must not be negative."""
        found = {}
        for k in sorted(range(len(shares)), key=lambda k: shares[k].number):
            left = shares[k].op == "abs"
            found[k] = self._writer.define(shares[k].args[0] if left else shares[k], names[k])
            if left:
                self._writer.say("EXIT 1 1", self._writer.under((), found[k] < -1e-12))
        return [found[k] for k in range(len(shares))]

    def _densities(self) -> list[Node]:
        scope, model, by_member = self._scope, self._context.model, []
        self._heading(
            "Density of this record's observations" + " in each state" * bool(model.chain),
            "EMISSION",
        )
        for self._execution.member, (block, states) in enumerate(emission_blocks(model)):
            earlier = len(self._execution.sightings)
            for scope.state in range(1, len(states) + 1):
                scope.values, scope.states = dict(self.tabled), len(states)
                self._execution.run(block)
            by_member.append(list(self._joint(self._execution.sightings[earlier:], brief(states))))
        own, *members = by_member
        for member, matrix, densities in zip(
            model.perceptions, self.perceptions, members, strict=True
        ):
            assert model.chain
            for k, (state, row) in enumerate(zip(brief(model.chain.states), matrix, strict=True)):
                mixture = total(self._terms, map(Node.__mul__, row, densities))
                own[k] *= self._writer.define(mixture, f"MIX_{member.name}_{state}")
        labels = brief(model.chain.states) if model.chain else [""]
        return [
            self._writer.define(x, f"DEN_{state}") for x, state in zip(own, labels, strict=True)
        ]

    def _joint(self, sightings: Sequence[Sighting], states: Sequence[str]) -> Iterator[Node]:
        """A density is 1 on the records that its statement does not observe."""
        sightings = [x for x in sightings if any_of(x.seen).constant != 0]
        labels = [states[x.state - 1] if self._context.model.chain else "" for x in sightings]
        columns = ["_".join(map(_short, x.statement.targets)) for x in sightings]
        variables = [
            self._context.variable(f"DEN_{x}_{y}") for x, y in zip(columns, labels, strict=True)
        ]
        guards = [self._writer.under((), any_of(x.seen)) for x in sightings]
        for variable, guard in zip(variables, guards, strict=True):
            if guard:
                self._writer.assign(variable, self._terms.lift(1))
        for k in sorted(range(len(sightings)), key=lambda k: guards.index(guards[k])):
            self._writer.suffix = labels[k]
            self._density(variables[k], sightings[k], guards[k])
        for state in range(1, len(states) + 1):
            own = (
                x
                for x, sighting in zip(variables, sightings, strict=True)
                if sighting.state == state
            )
            yield product(self._terms, own)

    def _density(self, variable: Node, sighting: Sighting, guard: Guard) -> None:
        values = [self._context.columns[x.column.name] for x in sighting.statement.targets]
        together = len(set(sighting.seen)) == 1
        seen = [self._terms.lift(1)] * len(values) if together else sighting.seen
        distribution = sighting.statement.distribution
        try:
            self._writer.assign(
                variable, exponential(sighting.law.log_density(values, seen)), guard
            )
        except UnwritableError as error:
            censored = "censored " * any(key.endswith("LOQ") for key, _ in distribution.arguments)
            hint = f"it needs {error}, which NM-TRAN lacks"
            raise refusal(distribution.span, f"this {censored}{distribution.name}", hint) from None

    def _forward(self, chain: Chain, densities: Sequence[Node]) -> Node:
        context, writer, columns = self._context, self._writer, self._context.columns
        forward, ahead = (
            [context.variable(f"{x}_{state}") for state in brief(chain.states)]
            for x in ("FWD", "PRE")
        )
        self._heading("Probability of each state, given the earlier records")
        self._either(forward, columns["begins"], self.initial, forward)
        moved = [
            total(self._terms, map(Node.__mul__, forward, x)) for x in zip(*self.moves, strict=True)
        ]
        writer.say("; The chain takes its step.")
        self._either(ahead, columns["moves"], moved, forward)
        self._heading("Likelihood of this record, and the states' probabilities given it too")
        weights = list(map(Node.__mul__, ahead, densities))
        writer.assign(likelihood := context.variable("LIK"), total(self._terms, weights))
        for variable, weight in zip(forward, weights, strict=True):
            writer.assign(variable, weight / likelihood)
        return likelihood

    def _either(
        self,
        targets: Sequence[Node],
        condition: Node,
        then: Sequence[Node],
        otherwise: Sequence[Node],
    ) -> None:
        for holds, values in ((condition, then), (~condition, otherwise)):
            for target, value in zip(targets, values, strict=True) if holds.constant != 0 else ():
                self._writer.assign(target, value, self._writer.under((), holds))

    def _outcome(self, likelihood: Node) -> None:
        context, meaning = self._context, self._context.model.y
        guard = self._writer.under((), scored(self.sightings)) if meaning else ()
        if meaning == "PREDICTION":
            self._writer.assign(
                context.terms.leaf("variable", "F_FLAG"), self._terms.lift(1), guard
            )
        value = -2 * likelihood.log() if meaning == "-2LL" else likelihood
        self._writer.assign(context.terms.leaf("variable", "Y"), value, guard)


def _short(target: Observed) -> str:
    return target.column.name + "".join(f"{value:g}" for _, value in target.selectors)


def scored(sightings: Sequence[Sighting]) -> Node:
    return any_of(list(dict.fromkeys(seen for sighting in sightings for seen in sighting.seen)))
