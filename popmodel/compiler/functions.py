"""The language's operators and functions, and the mathematics that distributions share."""

import math
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import TypeVar, cast

from popmodel.compiler.graph import Node, Operand

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_TINY = 2.8126442852362996e-103  # NONMEM's floor in its protected functions.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)

_Function = TypeVar("_Function", bound=Callable[..., object])


def idiom(function: _Function) -> _Function:
    """Marks a function that is written for speed or accuracy, and that a graph may respell."""

    @wraps(function)
    def spelled(x: Node, *others: object) -> object:
        return x.graph.idioms.get(function.__name__, function)(x, *others)

    return cast(_Function, spelled)


def power(x: Node, y: Node) -> Node:
    """As in NONMEM, zero to any power is zero."""
    exponent = y.constant
    if exponent == 0.5:
        return x.sqrt()
    if exponent is not None and exponent.is_integer() and 1 <= exponent <= 4:
        return math.prod([x] * (int(exponent) - 1), start=x)
    return x.equals(0).where(0, x.apply("pow", y))


@idiom
def log_gamma(x: Node) -> Node:
    """Stirling's series, ten steps up for small x. Unlike libm's, it runs on all lanes at once."""
    small = x < 10
    z = small.where(x + 10, x)
    steps = small.where(abs(math.prod((x + k for k in range(1, 10)), start=x)), 1)
    return (z - 0.5) * z.log() - z + LOG_ROOT_TWO_PI + _stirling(z) - steps.log()


@idiom
def log_rising(r: Node, n: Node) -> Node:
    """log(Gamma(r + n) / Gamma(r) / r^n), without the cancellation that a huge r would bring."""
    large = (r + n - 0.5) * log1p(n / r) - n + _stirling(r + n) - _stirling(r)
    return (r < 10).where(log_gamma(r + n) - log_gamma(r) - n * r.log(), large)


def _stirling(z: Node) -> Node:
    inverse = 1 / z
    series = z.graph.lift(0)
    for coefficient in reversed(_STIRLING):
        series = series * (inverse * inverse) + coefficient
    return series * inverse


@idiom
def log1p(x: Node) -> Node:
    return (abs(x) < 1e-4).where(x * (1 - x * (0.5 - x * (1 / 3 - 0.25 * x))), (1 + x).log())


def times_log(n: Node, x: Node) -> Node:
    """n log x, where nothing times the logarithm of zero is nothing."""
    return n.equals(0).where(0, n * x.log())


def expit(x: Node) -> Node:
    return x.apply("expit")


@idiom
def normal_cdf(z: Node) -> Node:
    return 0.5 * (z * -math.sqrt(0.5)).apply("erfc")


@idiom
def log_normal_cdf(z: Node) -> Node:
    r = 1 / (z * z)
    series = 1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r))))
    tail = -0.5 * z * z - LOG_ROOT_TWO_PI + (series / -z).log()
    return (z < -30).where(tail, normal_cdf(z).log())


def maximum(terms: Sequence[Node]) -> Node:
    return reduce(lambda a, b: a.apply("max", b), terms)


def pick(index: Node, options: Sequence[Operand], otherwise: Operand = math.nan) -> Node:
    """The option that `index` counts to, from one."""
    chosen = index.graph.lift(otherwise)
    for number, option in reversed(list(enumerate(options, 1))):
        chosen = index.equals(number).where(option, chosen)
    return chosen


def is_whole(x: Node, low: Operand, high: Operand = math.inf) -> Node:
    return x.equals(x.apply("trunc")) & (x >= low) & (x <= high)


def softmax(logits: Sequence[Node | None]) -> list[Node | None]:
    """Probabilities in proportion to the exponentials. None is an outcome that cannot happen."""
    given = [logit for logit in logits if logit is not None]
    if len(given) == 2:
        first = expit(given[0] - given[1])
        shares = iter((first, 1 - first))
    else:
        top = maximum(given)
        weights = [(logit - top).exp() for logit in given]
        scale = 1 / top.graph.sum(weights)
        shares = (weight * scale for weight in weights)
    return [None if logit is None else next(shares) for logit in logits]


@idiom
def choose(uniform: Node, probabilities: Sequence[Node]) -> Node:
    """The outcome, from one, in whose share of the unit interval `uniform` lies."""
    graph = uniform.graph
    point, below, outcome = uniform * graph.sum(probabilities), graph.lift(0), graph.lift(1)
    for probability in probabilities[:-1]:
        below += probability
        outcome += below <= point
    return outcome


def _plain(op: str) -> Callable[..., Node]:
    return lambda x, *others: x.apply(op, *others)


def _not_zero(x: Node) -> Node:
    return (abs(x) < _TINY).where(_TINY, x)


FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{"+": _plain("add"), "-": _plain("sub"), "*": _plain("mul"), "/": _plain("div")},
    **{op: _plain(op) for op in ("<", "<=", "==")},
    **{
        name: _plain(name.lower())
        for name in (
            *("NEG", "AND", "OR", "NOT", "LOG", "LOG10", "EXP", "SQRT", "ABS", "MOD", "EXPIT"),
            *("SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN"),
        )
    },
    "**": power,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "/=": _plain("!="),
    "INT": _plain("trunc"),
    "MAX": lambda *terms: maximum(terms),
    "MIN": lambda *terms: reduce(_plain("min"), terms),
    "PHI": normal_cdf,
    "GAMLN": lambda x: (x > 0).where(log_gamma(x), math.nan),
    "LOGIT": lambda p: (p / (1 - p)).log(),
    "PROBIT": _plain("ndtri"),
    "PLOG": lambda x: x.apply("max", _TINY).log(),
    "PLOG10": lambda x: x.apply("max", _TINY).apply("log10"),
    "PEXP": lambda x: x.apply("min", 100).exp(),
    "PSQRT": lambda x: x.apply("max", 0).sqrt(),
    "PDZ": lambda x: 1 / _not_zero(x),
    "PZR": _not_zero,
    "PNP": lambda x: x.apply("max", _TINY),
    "PNG": lambda x: x.apply("max", 0),
    "PHE": lambda x: x.apply("min", 100),
}
