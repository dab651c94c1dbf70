"""What a model says of each state and each move, with its parameters left blank.

Two states can trade labels when their formulas differ only in which parameters fill the blanks.
"""

import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.model import Chain, Model

_FOLDS: dict[str, Any] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "NEG": operator.neg,
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "/=": operator.ne},
    **{"AND": min, "OR": max},
    "NOT": operator.not_,
}

# A part of the model, and the states that it is about. Members' states follow the hidden ones.
Slot: TypeAlias = tuple[str, tuple[int, ...]]


class Form(NamedTuple):
    shape: Hashable
    # Places in the flat vector. After them come the share that `$INITIAL` leaves out, and the ETAs.
    blanks: tuple[int, ...]


class _Blank(NamedTuple):
    place: int


class Forms:
    def __init__(self, model: Model, chain: Chain) -> None:
        self.model, self.parameters = model, model.parameters
        self.starts: list[int] = []  # THETAs that, with the share left out, are the first visit's.
        self._terms: list[tuple[Hashable, tuple[int, ...]]] = []
        self._numbers: dict[tuple[Hashable, tuple[int, ...]], int] = {}
        self._values: dict[Hashable, int] = {}
        self._common: list[int] = []  # What is the same whatever the labels are.
        self._carried: list[e.Variable] = []
        self._state = 0
        self.slots = {slot: self._form(term) for slot, term in self._slots(chain)}

    def _slots(self, chain: Chain) -> Iterator[tuple[Slot, int]]:
        model, count = self.model, len(chain.states)
        kinetics, mixture = model.kinetics, model.mixture
        self._run(
            (*(mixture.code if mixture else ()), *(kinetics.pk + kinetics.des if kinetics else ()))
        )
        self._common += self._values.values()
        self._run(model.pred)
        self._common += (term for name, term in self._values.items() if name in ("Y", "F_FLAG"))
        self._run(chain.initial.code + chain.transition.code)
        yield from ((("start", (k,)), term) for k, term in enumerate(self._initial(chain)))
        yield from self._moves(chain.transition.matrix, count, range(count), range(1, count + 1))
        yield from (
            (("exact", (k,)), self._term(k + 1 in chain.transition.exact)) for k in range(count)
        )
        owners, first = [(model.emission, range(count))], count
        for member in chain.perceptions:
            own = range(first, first + len(member.states))
            self._run(member.code)
            yield from self._moves(member.matrix, count, own, member.rest)
            owners.append((member.emission, own))
            first = own.stop
        common = self._values
        for code, states in owners:
            for self._state, state in enumerate(states, 1):
                self._values = dict(common)
                self._run(code)
                yield ("emission", (state,)), self._values.get("observed", self._term(None))
        self._common += (common[x.name] for x in self._carried if x.name in common)
        yield ("common", ()), self._term("all", *self._common)

    def _initial(self, chain: Chain) -> list[int]:
        form, count = chain.initial.form, len(chain.states)
        if form in ("STATIONARY", "OBSERVED"):
            return [self._term((form, k * (form == "OBSERVED"))) for k in range(count)]
        given = {k: self._values[k] for k in range(1, count + 1) if k in self._values}
        rest = next((k for k in range(1, count + 1) if k not in given), 0)
        heads = [self._terms[term][0] for term in given.values()]
        places = [head.place for head in heads if isinstance(head, _Blank)]
        uses = [x.number - 1 for x in s.walk(self.model.code) if isinstance(x, e.Theta)]
        remainder = self._term(0.0 if form == "LOGITS" else "rest")
        if len(places) == count - 1 and all(uses.count(place) == 1 for place in places):
            self.starts, remainder = places, self._term(_Blank(len(self.parameters.entries)))
        elif form != "LOGITS" and len(numbers := [x for x in heads if isinstance(x, float)]) == len(
            heads
        ):
            remainder = self._term(round(1 - sum(numbers), 12))
        never = self._term("never" if form == "LOGITS" else 0.0)
        return [remainder if k == rest else given.get(k, never) for k in range(1, count + 1)]

    def _moves(
        self, matrix: str | None, count: int, targets: range, rest: Sequence[int | None]
    ) -> Iterator[tuple[Slot, int]]:
        for source in range(count):
            for k, target in enumerate(targets):
                if matrix:
                    term = self._element(matrix, None, source, k)
                else:
                    left = self._term("rest" if rest[source] == k + 1 else "never")
                    term = self._values.pop((source + 1, k + 1), left)
                yield ("move", (source, target)), term

    def _run(self, block: s.Block) -> None:
        for statement in block:
            match statement:
                case s.Assign(target, value):
                    self._values[target.name] = self._lower(value)
                case s.Start(state, value):
                    self._values[state] = self._lower(value)
                case s.Move(source, target, value):
                    self._values[source, target] = self._lower(value)
                case s.Observe(states) if self._state in states:
                    self._observe(statement)
                case s.If():
                    self._branch(statement)
                case s.While() | s.Exit():
                    self._opaque(statement)

    def _opaque(self, statement: s.While | s.Exit) -> None:
        parts = list(s.walk(statement))
        term = self._term(
            statement, *(self._lower(x) for x in parts if isinstance(x, e.Expression))
        )
        self._common.append(term)
        for part in parts:
            if isinstance(part, s.Assign):
                self._values[part.target.name] = self._term(part.target, term)

    def _observe(self, statement: s.Observe) -> None:
        law = statement.distribution
        names = tuple(name for name, _ in law.arguments)
        head = (
            statement.targets,
            law.name,
            names,
            law.first_level,
            law.name == "EXACT" and self._state,
        )
        given = (x for _, values in law.arguments for x in values)
        arguments = (self._term(None) if x is None else self._lower(x) for x in given)
        before = self._values.get("observed", self._term(None))
        self._values["observed"] = self._term(head, before, *arguments)

    def _branch(self, statement: s.If) -> None:
        condition, before = self._lower(statement.condition), self._values
        if isinstance(known := self._terms[condition][0], float):
            return self._run(statement.then if known else statement.otherwise)
        arms = []
        for block in (statement.then, statement.otherwise):
            self._values = dict(before)
            self._run(block)
            arms.append(self._values)
        self._values = {}
        for name in arms[0] | arms[1]:
            a, b = (arm.get(name, self._term(None)) for arm in arms)
            self._values[name] = a if a == b else self._term("if", condition, a, b)
        return None

    def _lower(self, expression: e.Expression) -> int:
        match expression:
            case e.Number(value):
                return self._term(float(value))
            case e.Builtin("STATE"):
                return self._term(float(self._state))
            case e.Variable(name) if name in self._values:
                return self._values[name]
            case e.Variable() as carried:
                self._carried.append(carried)
            case e.Previous(carried, first):
                self._carried += [carried] if isinstance(carried, e.Variable) else []
                return self._term(carried, self._lower(first))
            case e.Theta(number):
                return self._parameter(number - 1)
            case e.Eta(number):
                return self._term(_Blank(len(self.parameters.entries) + number))
            case e.Covariance(kind, row, column):
                place = self.parameters.covariance_places(kind)[row - 1, column - 1]
                self._common.append(self._parameter(int(place)))
            case e.Probability(name, row, column, stratum):
                i, j = (self._terms[self._lower(x)][0] for x in (row, column))
                if isinstance(i, float) and isinstance(j, float):
                    return self._element(name, stratum, int(i) - 1, int(j) - 1)
                return self._term(
                    "element", self._lower(row), self._lower(column), self._whole(name)
                )
            case e.Stationary(name):
                return self._term(expression, self._whole(name))
            case e.Pick(index, options):
                chosen = self._terms[self._lower(index)][0]
                if isinstance(chosen, float) and chosen in range(1, len(options) + 1):
                    return self._lower(options[int(chosen) - 1])
                return self._term("pick", *map(self._lower, (index, *options)))
            case e.Call(function, operands):
                terms = [self._lower(operand) for operand in operands]
                heads = [self._terms[term][0] for term in terms]
                if function in _FOLDS and all(isinstance(head, float) for head in heads):
                    return self._term(float(_FOLDS[function](*heads)))
                return self._term(function, *terms)
        return self._term(expression)

    def _element(self, name: str, stratum: float | None, row: int, column: int) -> int:
        terms = [
            self._parameter(int(places[row % len(places), column % places.shape[1]]))
            for matrix, places in self.parameters.matrix_places()
            if matrix.name == name and stratum in (None, matrix.stratum and matrix.stratum[1])
        ]
        return terms[0] if len(set(terms)) == 1 else self._term("strata", *terms)

    def _whole(self, name: str) -> int:
        places = (at for matrix, at in self.parameters.matrix_places() if matrix.name == name)
        return self._term(name, *(self._parameter(int(k)) for at in places for k in at.flat))

    def _parameter(self, place: int) -> int:
        entry = self.parameters.entries[place]
        return self._term(float(entry.value) if entry.fixed else _Blank(place))

    def _term(self, head: Hashable, *parts: int) -> int:
        key = (type(head), head), parts
        if key not in self._numbers:
            self._numbers[key] = len(self._terms)
            self._terms.append((head, parts))
        return self._numbers[key]

    def _form(self, root: int) -> Form:
        """The terms in the order in which a search from the root meets them."""
        order, numbers, shape, blanks = [root], {root: 0}, [], []
        for term in order:
            head, parts = self._terms[term]
            for part in parts:
                if numbers.setdefault(part, len(order)) == len(order):
                    order.append(part)
            if isinstance(head, _Blank):
                blanks.append(head.place)
                head = "blank"
            shape.append((head, *(numbers[part] for part in parts)))
        return Form(tuple(shape), tuple(blanks))
