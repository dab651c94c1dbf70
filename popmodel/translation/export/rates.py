"""A continuous-time chain as further compartments, one for each move that an interval can hold.

They are never emptied, since a reset would also cancel doses. A record that follows each visit
notes their amounts instead, and the probabilities are what they have gained since.
"""

from collections.abc import Iterator

from popmodel.compiler.dynamics import Matrix, generator
from popmodel.compiler.execution import Execution
from popmodel.compiler.exponential import exponential
from popmodel.compiler.graph import Node
from popmodel.compiler.loops import captured_by
from popmodel.language import flow
from popmodel.model.model import Chain
from popmodel.translation.export.context import Context
from popmodel.translation.export.refusal import refusal
from popmodel.translation.names import as_name, brief
from popmodel.translation.terms import leaves, total

DIGITS = 10


class Rates:
    def __init__(self, context: Context, chain: Chain) -> None:
        self._context, self._writer, self._states = context, context.writer, brief(chain.states)
        self._kinetics = kinetics = context.model.kinetics
        if kinetics and context.layout.columns.get("SS", context.layout.first & False).any():
            raise refusal(chain.transition.span, "RATES beside steady-state doses")
        self._rates = self._generator(chain)
        possible = exponential(self._rates)
        size, first = range(len(chain.states)), len(kinetics.compartments) + 1 if kinetics else 1
        moves = [(i, j) for i in size for j in size if i != j and possible[i][j].constant is None]
        self._numbers = {move: number for number, move in enumerate(moves, first)}
        self._bases = {move: context.variable(f"BASE_{self._name(move)}") for move in moves}

    def declarations(self) -> Iterator[str]:
        """In place of the model's own `$SUBROUTINES` and `$MODEL`."""
        kinetics = self._kinetics
        yield from (f"$SUBROUTINES ADVAN13 TOL={DIGITS}", "$MODEL")
        for number, part in enumerate(kinetics.compartments if kinetics else (), 1):
            assert kinetics
            flags = {
                "DEFDOSE": number == kinetics.default_dose,
                "DEFOBS": number == kinetics.default_observation,
                "INITIALOFF": not part.initially_on,
                "NODOSE": not part.takes_doses,
            }
            words = [as_name(part.name) or f"COMP{number}", *(x for x in flags if flags[x])]
            yield f"  COMP=({', '.join(words)})"
        for move in self._numbers:
            yield f"  COMP=({self._context.names.fresh(f'C_{self._name(move)}')})"

    def write_pk(self) -> None:
        writer, terms = self._writer, self._context.terms
        writer.say("")
        writer.say(
            "; ---- Rates of the moves between states, as far as an interval holds them constant"
        )
        rates = [q for i, row in enumerate(self._rates) for j, q in enumerate(row) if i != j]
        names = [f"Q_{a}_{b}" for a in self._states for b in self._states if a != b]
        for rate, name in zip(rates, names, strict=True):
            for part in captured_by([rate], self._changing(rate)):
                if part.args and leaves([part]):
                    own = part.data if part.op == "name" else f"{name}_PART"
                    writer.define(part, name if part is rate else own)
        writer.say("")
        writer.say("; ---- The amounts just after the last visit")
        opening = terms.leaf("supplied", "NEWIND").apply("!=", 2)
        for base in self._bases.values():
            writer.assign(base, terms.lift(0), writer.under((), opening))
        for base in self._bases.values():
            writer.assign(base, base, writer.under((), ~opening))
        marks = self._context.layout.marks()
        for move, base in self._bases.items() if marks.constant != 0 else ():
            writer.assign(base, terms.leaf("A", self._numbers[move]), writer.under((), marks))

    def write_des(self) -> None:
        writer, terms, kinetics = self._writer, self._context.terms, self._kinetics
        outside, writer.suffix = dict(writer.held), "T"
        if kinetics and not kinetics.des:
            scope = self._context.scope()
            changes = list(map(scope.lower, kinetics.derivatives)) or scope.linear_changes(kinetics)
            for number, change in enumerate(changes, 1):
                writer.assign(terms.leaf("own", f"DADT({number})"), change)
        writer.say(
            "; ---- Kolmogorov's forward equations, for the probabilities since the last visit"
        )
        size = range(len(self._states))
        rates = {
            (i, j): writer.define(self._rates[i][j], f"Q_{self._name((i, j))}")
            for i in size
            for j in size
            if i != j
        }
        chances = self._passage("_T")
        for (i, j), number in self._numbers.items():
            into = total(terms, (chances[i][k] * rates[k, j] for k in size if k != j))
            out = total(terms, (rates[j, k] for k in size if k != j))
            writer.assign(terms.leaf("own", f"DADT({number})"), into - chances[i][j] * out)
        # What `$DES` computes holds at the solver's times, not at the record's.
        writer.held = outside

    def passage(self) -> Matrix:
        terms, size = self._context.terms, range(len(self._states))
        gains = {x: terms.leaf("A", k) - self._bases[x] for x, k in self._numbers.items()}
        rows = [[gains.get((i, j), terms.lift(0)) for j in size] for i in size]
        for i, row in enumerate(rows):
            row[i] = 1 - total(terms, row)
        return rows

    def _passage(self, suffix: str) -> Matrix:
        rows = self.passage()
        for i, row in enumerate(rows):
            for j in sorted(range(len(row)), key=lambda j: j == i):
                row[j] = self._writer.define(row[j], f"P_{self._name((i, j))}{suffix}")
        return rows

    def _name(self, move: tuple[int, int]) -> str:
        return "_".join(self._states[k] for k in move)

    def _changing(self, rate: Node) -> list[Node]:
        inside = {x.name for x in flow.targets(self._kinetics.des if self._kinetics else ())}
        return [
            x
            for x in leaves([rate])
            if x.data.kind in ("A", "MPAST") or x.data.key in {*inside, "T"}
        ]

    def _generator(self, chain: Chain) -> Matrix:
        """With what `$ERROR` computes written out, since `$DES` cannot see it."""
        scope, kinetics = self._context.scope(), self._kinetics
        if kinetics:
            scale = kinetics.compartments[kinetics.default_observation - 1].scale
            amount = self._context.terms.leaf("A", kinetics.default_observation)
            scope.prediction = amount / scope.lower(scale) if scale else amount
        execution = Execution(scope, self._context.model.code)
        execution.run(self._context.late)
        execution.written(chain.initial.code)
        return generator(chain, execution)
