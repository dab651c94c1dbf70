"""MU referencing: finds the part of each individual parameter that its ETA is added to."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from popmodel.language import flow
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.model import Model

Parts = list[tuple[int, e.Expression]]  # Each with its sign, or its power.


class Mu(NamedTuple):
    """`whole` is the product of `factors` and EXP of the sum of `terms`, or else that sum."""

    number: int
    whole: e.Expression
    terms: Parts  # Those that stay beside MU + ETA.
    factors: Parts | None
    added: Parts  # The terms, and the logarithms of the factors, that make up MU.
    multiplied: Parts


class _Finder:
    def __init__(self, model: Model, block: s.Block, is_constant: Callable[[str], bool]) -> None:
        self._model, self._block, self._is_constant = model, block, is_constant
        calls = [x for x in s.walk(model.code) if isinstance(x, e.Call)]
        self._parents = {id(x): call for call in calls for x in call.arguments}
        operands = list(s.walk(*map(flow.operands, flow.every_statement(model.code))))
        self.uses = Counter(
            x
            for x in dict(zip(map(id, operands), operands, strict=True)).values()
            if isinstance(x, e.Theta | e.Eta | e.Variable)
        )
        names = {x.name for x in flow.targets(block)}
        self._carried = {x.name for x in flow.early_reads(block, names, flow.ON_SOME_PATH)}

    def mu(self, eta: e.Eta) -> Mu | None:
        whole = self._top(eta, "+", "-")
        terms, factors = _parts(whole, "+", "-"), None
        outer = self._parents.get(id(whole))
        if outer and outer.function == "EXP":
            whole = self._top(outer, "*", "/")
            factors = _parts(whole, "*", "/")
        if (1, eta) not in terms or (factors and (1, outer) not in factors):
            return None
        added = [part for part in terms if self._is_typical(part[1])]
        multiplied = [
            x for x in factors or () if self._is_typical(x[1]) and self._is_positive(x[1])
        ]
        if not any(isinstance(x, e.Theta | e.Variable) for x in s.walk(*added, *multiplied)):
            return None
        others = factors and [x for x in factors if x not in multiplied and x[1] is not outer]
        return Mu(
            eta.number,
            whole,
            [x for x in terms if x not in [*added, (1, eta)]],
            others,
            added,
            multiplied,
        )

    def _top(self, node: e.Expression, *operators: str) -> e.Expression:
        while (parent := self._parents.get(id(node))) and parent.function in operators:
            node = parent
        return node

    def _is_positive(self, node: e.Expression) -> bool:
        return (
            not isinstance(node, e.Theta)
            or self._model.parameters.thetas[node.number - 1].value > 0
        )

    def _is_typical(self, root: object, owner: e.Variable | None = None) -> bool:
        """Whether it is the same on all of a subject's records, and its THETAs are its alone."""
        own = Counter(x for x in s.walk(root) if isinstance(x, e.Theta | e.Variable))
        for node in s.walk(root):
            match node:
                case e.Theta() if self.uses[node] == own[node]:
                    continue
                case e.Column(name) if self._is_constant(name):
                    continue
                case e.Variable() if node == owner or self._is_settled(node, own[node]):
                    continue
                case e.Number() | e.Call() | s.Assign() | s.If():
                    continue
            return False
        return True

    def _is_settled(self, variable: e.Variable, uses: int) -> bool:
        setting = tuple(x for x in self._block if variable in flow.targets((x,)))
        everywhere = flow.targets(self._model.code).count(variable)
        inner = sum(x == variable for x in s.walk(setting)) - everywhere
        alone = self.uses[variable] == uses + inner
        only = all(x == variable for x in flow.targets(setting))
        if not only or variable.name in self._carried or len(flow.targets(setting)) != everywhere:
            return False
        holds_theta = any(
            isinstance(x, e.Theta | e.Variable) and x != variable for x in s.walk(setting)
        )
        return (alone or not holds_theta) and self._is_typical(setting, variable)


def find_mus(model: Model, block: s.Block, is_constant: Callable[[str], bool]) -> list[Mu]:
    """`block` is the code after which each MU must be known."""
    finder, picks = (
        _Finder(model, block, is_constant),
        (x for x in s.walk(model.code) if isinstance(x, e.Pick)),
    )
    chosen = {option for pick in picks for option in pick.options}
    own = any(x.name.startswith("MU_") for x in flow.targets(model.code))
    etas = [x for x in s.walk(model.code) if isinstance(x, e.Eta) and x not in chosen and not own]
    return [mu for eta in etas if finder.uses[eta] == 1 and (mu := finder.mu(eta))]


def _parts(node: e.Expression, plus: str, minus: str, sign: int = 1) -> Parts:
    if isinstance(node, e.Call) and node.function in (plus, minus):
        left, right = node.arguments
        other = sign if node.function == plus else -sign
        return _parts(left, plus, minus, sign) + _parts(right, plus, minus, other)
    return [(sign, node)]
