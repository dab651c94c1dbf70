"""Each distribution, once: what it demands of its arguments, its density, and a draw from it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.graph import Graph, Node
from popmodel.compiler.loops import loop

# Probabilities that are meant to sum to 1 may miss it by this much.
ROUNDING = 1e-6
_MOST_SEARCH_TURNS = 1e7


class Demand(NamedTuple):
    """Something that must hold. `complaint` has a `{}` for the offending value."""

    holds: Node
    value: Node
    complaint: str


class Noise(NamedTuple):
    """Each call gives another random number."""

    uniform: Callable[[], Node]
    normal: Callable[[], Node]


def probability(value: Node, what: str) -> Demand:
    return Demand((value >= 0) & (value <= 1), value, f"{what} is {{}}, outside 0 to 1")


def positive(value: Node, what: str, or_zero: bool = False) -> Demand:
    holds = (value >= 0 if or_zero else value > 0) & (value < math.inf)
    return Demand(holds, value, f"{what} is {{}}, not a positive number")


def finite(value: Node, what: str) -> Demand:
    return Demand(abs(value) < math.inf, value, f"{what} is {{}}, not a finite number")


def sums_to_one(probabilities: Sequence[Node], what: str) -> Demand:
    total = probabilities[0].graph.sum(probabilities)
    return Demand(abs(total - 1) <= ROUNDING, total, f"{what} sum to {{}}, not to 1")


class Law(ABC):
    """A distribution with its arguments."""

    def __init__(self, graph: Graph, arguments: Mapping[str, Sequence[Node | None]]) -> None:
        self.graph, self.arguments = graph, arguments

    def __getitem__(self, name: str) -> Node:
        return self.vector(name)[0]

    def vector(self, name: str) -> list[Node]:
        return [self.graph.lift(0) if x is None else x for x in self.arguments.get(name, ())]

    def spread(self) -> list[Node]:
        """The standard deviations, however they were given."""
        return self.vector("SD") or [variance.sqrt() for variance in self.vector("VAR")]

    def spread_demands(self) -> Iterator[Demand]:
        return (positive(x, name) for name in ("SD", "VAR") for x in self.vector(name))

    @abstractmethod
    def demands(self) -> Iterator[Demand]: ...

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        """What it demands of observed values."""
        return iter(())

    @abstractmethod
    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        """Of the values that are `seen`, of which there is at least one."""

    @abstractmethod
    def draw(self, noise: Noise) -> list[Node]: ...


class Continuous(Law):
    """Adds censoring: a value at or past a limit stands for all such values."""

    @abstractmethod
    def log_pdf(self, y: Node) -> Node: ...

    @abstractmethod
    def log_tail(self, y: Node, upper: bool) -> Node: ...

    @abstractmethod
    def sample(self, noise: Noise) -> Node: ...

    def inside(self, y: Node) -> Demand:
        return finite(y, "the observation")

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        demand = self.inside(values[0])
        censored = self.graph.sum(self._past(values[0], name) for name in self._limits())
        yield demand._replace(holds=demand.holds | censored)

    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        density = self.log_pdf(values[0])
        for name in self._limits():
            tail = self.log_tail(self[name], upper=name == "ULOQ")
            density = self._past(values[0], name).where(tail, density)
        return density

    def draw(self, noise: Noise) -> list[Node]:
        y = self.sample(noise)
        for name in self._limits():
            y = self._past(y, name).where(self[name], y)
        return [y]

    def _limits(self) -> list[str]:
        return [name for name in ("LLOQ", "ULOQ") if name in self.arguments]

    def _past(self, y: Node, limit: str) -> Node:
        return y <= self[limit] if limit == "LLOQ" else y >= self[limit]


@f.idiom
def normal_terms(residual: Node, variance: Node) -> tuple[Node, Node]:
    """The log density in two parts, of which the first seldom has to be computed for each draw."""
    return -0.5 * variance.log() - f.LOG_ROOT_TWO_PI, residual * (-0.5 / variance) * residual


def normal_log_pdf(residual: Node, variance: Node) -> Node:
    return residual.graph.sum(normal_terms(residual, variance))


class Normal(Continuous):
    def demands(self) -> Iterator[Demand]:
        return self.spread_demands()

    def _centre(self) -> Node:
        return self["MEAN"]

    def log_pdf(self, y: Node) -> Node:
        variance = self["VAR"] if "VAR" in self.arguments else self["SD"] * self["SD"]
        return normal_log_pdf(y - self._centre(), variance)

    def log_tail(self, y: Node, upper: bool) -> Node:
        z = (y - self._centre()) / self.spread()[0]
        return f.log_normal_cdf(-z if upper else z)

    def sample(self, noise: Noise) -> Node:
        return self._centre() + self.spread()[0] * noise.normal()


class LogNormal(Normal):
    def demands(self) -> Iterator[Demand]:
        yield positive(self["MEDIAN"], "the median")
        yield from self.spread_demands()

    def inside(self, y: Node) -> Demand:
        return positive(y, "the observation")

    def _centre(self) -> Node:
        return self["MEDIAN"].log()

    def log_pdf(self, y: Node) -> Node:
        return super().log_pdf(y.log()) - y.log()

    def log_tail(self, y: Node, upper: bool) -> Node:
        return super().log_tail(y.log(), upper)

    def sample(self, noise: Noise) -> Node:
        return super().sample(noise).exp()


class Student(Continuous):
    def demands(self) -> Iterator[Demand]:
        yield from self.spread_demands()
        yield positive(self["DF"], "DF")

    def log_pdf(self, y: Node) -> Node:
        df, (scale,) = self["DF"], self.spread()
        z = (y - self["LOCATION"]) / scale
        constant = f.log_rising(0.5 * df, self.graph.lift(0.5)) - f.LOG_ROOT_TWO_PI - scale.log()
        return constant - 0.5 * (df + 1) * f.log1p(z * z / df)

    def log_tail(self, y: Node, upper: bool) -> Node:
        z = (y - self["LOCATION"]) / self.spread()[0]
        return self["DF"].apply("stdtr", -z if upper else z).log()

    def sample(self, noise: Noise) -> Node:
        return self["LOCATION"] + self.spread()[0] * self["DF"].apply("stdtrit", noise.uniform())


class Gamma(Continuous):
    def demands(self) -> Iterator[Demand]:
        return (positive(self[name], name) for name in ("SHAPE", "RATE"))

    def inside(self, y: Node) -> Demand:
        return positive(y, "the observation")

    def log_pdf(self, y: Node) -> Node:
        shape, rate = self["SHAPE"], self["RATE"]
        return shape * rate.log() - f.log_gamma(shape) + (shape - 1) * y.log() - rate * y

    def log_tail(self, y: Node, upper: bool) -> Node:
        return self["SHAPE"].apply("gammaincc" if upper else "gammainc", self["RATE"] * y).log()

    def sample(self, noise: Noise) -> Node:
        # A draw that rounds to zero would be one that the density refuses.
        y = self["SHAPE"].apply("gammaincinv", noise.uniform()) / self["RATE"]
        return y.apply("max", 1e-300)


class Beta(Continuous):
    def demands(self) -> Iterator[Demand]:
        yield self._open(self["MEAN"], "the mean")
        yield positive(self["PRECISION"], "PRECISION")

    def inside(self, y: Node) -> Demand:
        return self._open(y, "the observation")

    def _open(self, x: Node, what: str) -> Demand:
        return Demand((x > 0) & (x < 1), x, f"{what} is {{}}, not strictly between 0 and 1")

    def _shapes(self) -> tuple[Node, Node]:
        return self["MEAN"] * self["PRECISION"], (1 - self["MEAN"]) * self["PRECISION"]

    def log_pdf(self, y: Node) -> Node:
        a, b = self._shapes()
        constant = f.log_gamma(self["PRECISION"]) - f.log_gamma(a) - f.log_gamma(b)
        return constant + (a - 1) * y.log() + (b - 1) * (1 - y).log()

    def log_tail(self, y: Node, upper: bool) -> Node:
        a, b = self._shapes()
        return (b.apply("betainc", a, 1 - y) if upper else a.apply("betainc", b, y)).log()

    def sample(self, noise: Noise) -> Node:
        a, b = self._shapes()
        y = a.apply("betaincinv", b, noise.uniform())
        return y.apply("max", 1e-300).apply("min", 1 - 2.0**-53)


class Count(Law):
    """A count whose probabilities obey p(k + 1) / p(k) = (a + b k) / (k + 1), with extra zeros."""

    @abstractmethod
    def log_pmf(self, y: Node) -> Node: ...

    @abstractmethod
    def recurrence(self) -> tuple[Node, Node]:
        """a and b."""

    def demands(self) -> Iterator[Demand]:
        yield positive(self["MEAN"], "the mean", or_zero=True)
        yield from (probability(p, "ZERO") for p in self.vector("ZERO"))

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        yield Demand(f.is_whole(values[0], 0), values[0], "the observation is {}, not a count")

    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        plain = self.log_pmf(values[0])
        if "ZERO" not in self.arguments:
            return plain
        extra = self["ZERO"]
        inflated = extra.equals(0).where(plain, (extra + (1 - extra) * plain.exp()).log())
        return values[0].equals(0).where(inflated, (1 - extra).log() + plain)

    def draw(self, noise: Noise) -> list[Node]:
        """Inversion that works outward from the mode, so it takes a few SDs' worth of turns."""
        a, b = self.recurrence()
        mode = ((a - b) / (1 - b)).apply("trunc").apply("max", 0)
        peak = self.log_pmf(mode).exp()

        def turn(variables: Sequence[Node]) -> tuple[Node, Sequence[Node]]:
            _, left, low, below, high, above = variables
            down = (low > 0).where(below * low / (a + b * (low - 1)), 0)
            up = above * (a + b * high).apply("max", 0) / (high + 1)
            falls = down > up
            going = (left > 0) & (down + up > 1e-300) & (high - low < _MOST_SEARCH_TURNS)
            lower = low - 1, left - down, low - 1, down, high, above
            higher = high + 1, left - up, low, below, high + 1, up
            return going, [falls.where(*pair) for pair in zip(lower, higher, strict=True)]

        first = mode, noise.uniform() - peak, mode, peak, mode, peak
        y, _, low, _, high, _ = loop(self.graph, first, turn)
        y = (high - low < _MOST_SEARCH_TURNS).where(y, math.nan)
        return [(noise.uniform() < self["ZERO"]).where(0, y) if "ZERO" in self.arguments else y]


class Poisson(Count):
    def log_pmf(self, y: Node) -> Node:
        return f.times_log(y, self["MEAN"]) - self["MEAN"] - f.log_gamma(y + 1)

    def recurrence(self) -> tuple[Node, Node]:
        return self["MEAN"], self.graph.lift(0)


class NegativeBinomial(Count):
    def demands(self) -> Iterator[Demand]:
        yield from super().demands()
        yield positive(self["DISPERSION"], "DISPERSION", or_zero=True)

    def log_pmf(self, y: Node) -> Node:
        # The floor makes a dispersion of zero the Poisson distribution.
        mean, dispersion = self["MEAN"], self["DISPERSION"].apply("max", 1e-100)
        size = 1 / dispersion
        constant = f.log_rising(size, y) - f.log_gamma(y + 1)
        return constant + f.times_log(y, mean) - (size + y) * f.log1p(mean * dispersion)

    def recurrence(self) -> tuple[Node, Node]:
        excess = self["MEAN"] * self["DISPERSION"]
        return self["MEAN"] / (1 + excess), excess / (1 + excess)


class Binomial(Count):
    def demands(self) -> Iterator[Demand]:
        yield Demand(f.is_whole(self["N"], 0), self["N"], "the number of trials is {}, not a count")
        yield probability(self["P"], "the probability")

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        complaint = "the observation is {}, not a count up to the number of trials"
        yield Demand(f.is_whole(values[0], 0, self["N"]), values[0], complaint)

    def log_pmf(self, y: Node) -> Node:
        n, p = self["N"], self["P"]
        ways = f.log_gamma(n + 1) - f.log_gamma(y + 1) - f.log_gamma(n - y + 1)
        return ways + f.times_log(y, p) + f.times_log(n - y, 1 - p)

    def recurrence(self) -> tuple[Node, Node]:
        odds = self["P"] / (1 - self["P"])
        return self["N"] * odds, -odds

    def draw(self, noise: Noise) -> list[Node]:
        return [self["P"].equals(1).where(self["N"], super().draw(noise)[0])]


class Levels(Law):
    """One of a few levels, which count from the argument FROM."""

    @abstractmethod
    def probabilities(self) -> list[Node]: ...

    def level(self, y: Node) -> Node:
        return y - self["FROM"] + 1

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        count, first = len(self.probabilities()), self["FROM"].data
        complaint = f"the observation is {{}}, not a level from {first:g} to {first + count - 1:g}"
        yield Demand(f.is_whole(self.level(values[0]), 1, count), values[0], complaint)

    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        logs = [p.log() for p in self.probabilities()]
        return f.pick(self.level(values[0]), logs, -math.inf)

    def draw(self, noise: Noise) -> list[Node]:
        return [f.choose(noise.uniform(), self.probabilities()) + (self["FROM"] - 1)]


class Bernoulli(Levels):
    def __init__(self, graph: Graph, arguments: Mapping[str, Sequence[Node | None]]) -> None:
        super().__init__(graph, {**arguments, "FROM": [graph.lift(0)]})

    def demands(self) -> Iterator[Demand]:
        yield probability(self["P"], "the probability")

    def probabilities(self) -> list[Node]:
        return [1 - self["P"], self["P"]]


class Categorical(Levels):
    def demands(self) -> Iterator[Demand]:
        if given := self.vector("P"):
            for k, p in enumerate(given):
                # A level written as 1 minus the others may round to just below zero.
                demand = probability(p, f"the probability of level {self['FROM'].data + k:g}")
                yield demand._replace(holds=(p >= -1e-12) & (p <= 1 + 1e-12))
            yield sums_to_one(given, "the levels' probabilities")

    def probabilities(self) -> list[Node]:
        if "P" in self.arguments:
            return [p.apply("max", 0) for p in self.vector("P")]
        return [self.graph.lift(0) if p is None else p for p in f.softmax(self.arguments["LOGITS"])]


class Ordinal(Levels):
    def demands(self) -> Iterator[Demand]:
        for k, (low, high) in enumerate(pairwise(self.vector("CUTS")), 2):
            yield Demand(high >= low, high, f"cut {k} is {{}}, which is below the cut before it")

    def probabilities(self) -> list[Node]:
        # A product, where the difference of two cumulative probabilities would cancel.
        cuts = self.vector("CUTS")
        below = [f.expit(cut - self["EFFECT"]) for cut in cuts]
        between = [
            below[k + 1] * (1 - below[k]) * (1 - (low - high).exp())
            for k, (low, high) in enumerate(pairwise(cuts))
        ]
        return [below[0], *between, 1 - below[-1]]


class Exact(Levels):
    """STATES has 1 for the current state and 0 for the others; COVERS says so of each of CODES."""

    def demands(self) -> Iterator[Demand]:
        return iter(())

    def probabilities(self) -> list[Node]:
        return self.vector("STATES")

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        coded = self.graph.sum(values[0].equals(code) for code in self.vector("CODES"))
        return (demand._replace(holds=demand.holds | coded) for demand in super().support(values))

    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        density = super().log_density(values, seen)
        for code, covers in zip(self.vector("CODES"), self.vector("COVERS"), strict=True):
            density = values[0].equals(code).where(covers.log(), density)
        return density


class Written(Law):
    """`LOGLIK`, which cannot be simulated, and `NONE`, whose VALUE is minus infinity."""

    def demands(self) -> Iterator[Demand]:
        yield Demand(self["VALUE"] < math.inf, self["VALUE"], "the log-likelihood is {}")

    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        return self["VALUE"]

    def draw(self, noise: Noise) -> list[Node]:
        return [self.graph.lift(math.nan)]
