"""Terms as ratios of forms that are linear in the forward variables."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import product
from typing import NamedTuple, TypeAlias

from popmodel.compiler.graph import Graph, Node, dependents
from popmodel.translation.lifting.code import UnliftableError
from popmodel.translation.terms import bare, factors, reads, total

Factors: TypeAlias = frozenset[tuple[Node, int]]  # Each with its power.
# How many times a sum holds each product of factors with a variable, or with none.
Form: TypeAlias = dict[tuple[Node | None, Factors], int]

NO_FACTORS: Factors = frozenset()
ONE: Form = {(None, NO_FACTORS): 1}
NOT_LINEAR = "their update is not linear in them"


class Ratio(NamedTuple):
    top: Form
    bottom: Form = ONE


class Expansion:
    """Multiplies out what depends on `variables` or `opened`. All else is a factor."""

    def __init__(
        self, variables: Collection[Node], deep: bool, opened: Iterable[Node] = ()
    ) -> None:
        self._variables, self._deep, self._whole = variables, deep, set(opened)
        self._known: dict[Node, Ratio] = {}
        self._inside: set[Node] = set()

    def __call__(self, root: Node) -> Ratio:
        self._inside |= dependents([root], [*self._variables, *self._whole]) - self._whole
        return self._ratio(root)

    def _ratio(self, node: Node) -> Ratio:
        if node not in self._known:
            self._known[node] = self._expanded(node)
        return self._known[node]

    def _expanded(self, node: Node) -> Ratio:
        if node in self._variables:
            return Ratio({(node, NO_FACTORS): 1})
        if node not in self._inside:
            return Ratio(self._atom(node))
        if node.op == "select" and not reads(node.args[0], self._variables):
            arms = zip(*map(self._ratio, node.args[1:]), strict=True)
            return Ratio(*(_chosen(node.args[0], *pair) for pair in arms))
        if node.op not in ("name", "neg", "add", "sub", "mul", "div"):
            if reads(node, self._variables):
                raise UnliftableError(NOT_LINEAR)
            return Ratio(self._atom(node))
        first, last = self._ratio(node.args[0]), self._ratio(node.args[-1])
        if node.op == "div" and node.args[1] not in self._inside:
            return Ratio(times(first.top, self._atom(node.args[1], -1)), first.bottom)
        return _operation(node.op, first, last)

    def _atom(self, node: Node, power: int = 1) -> Form:
        if bare(node).constant == 0:
            return {}
        parts = [(1, node)] if node in self._whole else factors(node, self._deep)
        return {(None, _merged((x, sign * power) for sign, x in parts)): 1}


def _operation(op: str, first: Ratio, last: Ratio) -> Ratio:
    if op in ("name", "neg"):
        return first if op == "name" else Ratio(added({}, first.top, -1), first.bottom)
    if op in ("add", "sub"):
        sign = 1 if op == "add" else -1
        if first.bottom == last.bottom:
            return Ratio(added(first.top, last.top, sign), first.bottom)
        top = added(times(first.top, last.bottom), times(last.top, first.bottom), sign)
        return Ratio(top, times(first.bottom, last.bottom))
    top, bottom = last if op == "mul" else (last.bottom, last.top)
    if top == first.bottom:
        return Ratio(first.top, bottom)
    if bottom == first.top:
        return Ratio(top, first.bottom)
    return Ratio(times(first.top, top), times(first.bottom, bottom))


def added(first: Form, last: Form, sign: int = 1) -> Form:
    sums = {key: first.get(key, 0) + sign * last.get(key, 0) for key in first | last}
    return {key: count for key, count in sums.items() if count}


def times(first: Form, last: Form) -> Form:
    found: Form = defaultdict(int)
    for ((a, ours), m), ((b, theirs), n) in product(first.items(), last.items()):
        if a is not None and b is not None:
            raise UnliftableError(NOT_LINEAR)
        found[a if b is None else b, _merged([*ours, *theirs])] += m * n
    return added({}, found)


def coefficient(form: Form, variable: Node | None) -> Form:
    return {(None, parts): count for (x, parts), count in form.items() if x is variable}


def common_factors(forms: Iterable[Form]) -> Factors:
    products = [parts for form in forms for _, parts in form]
    return frozenset.intersection(*products) if products else NO_FACTORS


def without(form: Form, common: Factors) -> Form:
    """The terms that hold all these factors, divided by them."""
    return {(x, parts - common): count for (x, parts), count in form.items() if common <= parts}


def product_of(graph: Graph, parts: Iterable[tuple[Node, int]]) -> Node:
    value = graph.lift(1)
    for node, power in sorted(parts, key=lambda part: (part[1] < 0, part[0].number)):
        value = value.apply("mul" if power > 0 else "div", node.apply("pow", abs(power)))
    return value


def sum_of(graph: Graph, form: Form) -> Node:
    """Of a form without variables."""
    terms = sorted(form.items(), key=lambda term: term[1] < 0)
    return total(graph, (count * product_of(graph, parts) for (_, parts), count in terms))


def _merged(parts: Iterable[tuple[Node, int]]) -> Factors:
    powers = Counter[Node]()
    for node, power in parts:
        powers[node] += power
    return frozenset((node, power) for node, power in powers.items() if power)


def _chosen(condition: Node, then: Form, otherwise: Form) -> Form:
    """Puts the choice into as few factors as possible."""
    if then == otherwise:
        return then
    graph, arms = condition.graph, (then, otherwise)
    shared, owns = common_factors(arms), [common_factors([arm]) for arm in arms]
    rests = [without(arm, own) for arm, own in zip(arms, owns, strict=True) if arm]
    if rests[0] == rests[-1]:
        shared = shared if all(arms) else frozenset(x for x in shared if x[0].op == "leaf")
        pairs = zip(arms, owns, strict=True)
        choice = condition.where(
            *(product_of(graph, own - shared) if arm else 0 for arm, own in pairs)
        )
        return times(rests[0], {(None, shared | {(choice, 1)}): 1})
    found: Form = {}
    for variable in dict.fromkeys(x for arm in arms for x, _ in arm):
        values = (sum_of(graph, without(coefficient(arm, variable), shared)) for arm in arms)
        found[variable, shared | {(condition.where(*values), 1)}] = 1
    return found
