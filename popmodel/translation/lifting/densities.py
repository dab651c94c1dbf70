"""Names a density by finding arguments at which a known distribution has the same values."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product

import numpy as np

from popmodel.compiler.distributions import Law
from popmodel.compiler.graph import Node, ancestors, dependents
from popmodel.compiler.laws import LAWS
from popmodel.model.arrays import Floats
from popmodel.translation.lifting.code import PROBES
from popmodel.translation.lifting.levels import level_ranges
from popmodel.translation.lifting.lift import Density
from popmodel.translation.numbers import Values, agree
from popmodel.translation.terms import at, bare, factors, leaf, reads, summands, total

Family = tuple[str, int, Callable[..., dict[str, Node]]]  # With how many values it is made from.

_COUNTS: tuple[Family, ...] = (
    ("POISSON", 1, lambda mean: {"MEAN": mean}),
    ("POISSON", 1, lambda log: {"MEAN": log.exp()}),
    ("POISSON", 2, lambda mean, zero: {"MEAN": mean, "ZERO": zero}),
    ("NEGBINOMIAL", 2, lambda mean, d: {"MEAN": mean, "DISPERSION": d}),
    ("NEGBINOMIAL", 2, lambda mean, size: {"MEAN": mean, "DISPERSION": 1 / size}),
    ("NEGBINOMIAL", 2, lambda p, size: {"MEAN": size * (1 - p) / p, "DISPERSION": 1 / size}),
    ("NEGBINOMIAL", 3, lambda mean, d, zero: {"MEAN": mean, "DISPERSION": d, "ZERO": zero}),
    ("BINOMIAL", 2, lambda n, p: {"N": n, "P": p}),
)
_CONTINUOUS: tuple[Family, ...] = (
    ("NORMAL", 2, lambda mean, sd: {"MEAN": mean, "SD": sd}),
    ("NORMAL", 2, lambda mean, variance: {"MEAN": mean, "VAR": variance}),
    ("LOGNORMAL", 2, lambda median, sd: {"MEDIAN": median, "SD": sd}),
    ("LOGNORMAL", 2, lambda median, variance: {"MEDIAN": median, "VAR": variance}),
    ("LOGNORMAL", 2, lambda log, sd: {"MEDIAN": log.exp(), "SD": sd}),
    ("LOGNORMAL", 2, lambda log, variance: {"MEDIAN": log.exp(), "VAR": variance}),
    ("GAMMA", 2, lambda shape, rate: {"SHAPE": shape, "RATE": rate}),
    ("GAMMA", 2, lambda shape, scale: {"SHAPE": shape, "RATE": 1 / scale}),
    ("BETA", 2, lambda mean, precision: {"MEAN": mean, "PRECISION": precision}),
    ("STUDENT", 3, lambda location, sd, df: {"LOCATION": location, "SD": sd, "DF": df}),
)
_MOST_CANDIDATES = {1: 200, 2: 60, 3: 16}
_MOST_JOINT = 4
_LARGEST_LOG = 20  # Of a factor that could be a constant which was left out.


class Recogniser:
    def __init__(self, density: Node, probes: Values, pools: dict[Node, Floats]) -> None:
        """`pools` holds the observed values of each column that may be an outcome."""
        self._density, self._probes, self._pools = density, probes, pools
        self.found: list[Density] = []
        self._rest = density.log()  # What the distributions found so far do not account for.

    def complete(self) -> bool:
        """Takes out one distribution after another, and says whether nothing is left."""
        while not agree(self._probes(self._rest), 0):
            if (density := next(self._next(), None)) is None:
                return False
            self.found.append(density)
            self._rest -= _log_density(density)
        return True

    def constant_factor(self) -> float | None:
        """What the density is a multiple of the distributions found by, if anything."""
        rest = np.broadcast_to(self._probes(self._rest), PROBES)
        middle = np.median(rest[np.isfinite(rest)]) if np.isfinite(rest).any() else np.nan
        close = self.found and abs(middle) < _LARGEST_LOG and agree(rest, middle)
        return float(np.exp(middle)) if close else None

    def _next(self) -> Iterator[Density]:
        done = [column for density in self.found for column in density.columns]
        left = [x for x in self._pools if x not in done and reads(self._density, [x])]
        for size in range(min(len(left), _MOST_JOINT), 1, -1):
            for columns in combinations(left, size):
                yield from self._joint(columns, self._candidates([*columns, *done]))
        for column in left:
            whole = bool((self._pools[column] % 1 == 0).all())
            candidates = self._candidates([column, *done])
            yield from self._single(column, candidates, _COUNTS * whole + _CONTINUOUS)
            yield from self._categorical(column) if whole else ()

    def _candidates(self, columns: Sequence[Node]) -> list[Node]:
        """The parts that do not depend on the columns, nearest first."""
        inside, graph = dependents([self._density], columns), self._density.graph
        order, met = [self._density], {self._density}
        for node in order:
            order += (x for x in dict.fromkeys(node.args) if x not in met)
            met.update(node.args)
        # In `DV - BASE - EFFECT` the mean is no part, but the sum of two.
        sums = (summands(x) for x in order if x in inside and x.op in ("add", "sub"))
        means = [
            total(graph, (-own[0] * sign * x for sign, x in terms if x not in inside))
            for terms in sums
            if len(terms) > 2 and len(own := [sign for sign, x in terms if x in inside]) == 1
        ]
        free = [x for x in order if x not in inside]
        return list(dict.fromkeys([*means, *free, graph.lift(0), graph.lift(1)]))

    def _single(
        self, column: Node, candidates: list[Node], families: Sequence[Family]
    ) -> Iterator[Density]:
        pool = np.unique(self._pools[column])
        tried = np.quantile(pool, np.linspace(0.1, 0.9, 5), method="nearest")
        tried = np.union1d(tried, [0, 1, 2, 3] if len(pool) < 30 and pool[0] < 4 else [])
        moved = self._probes.given({column: tried[:, None]})
        shape = np.broadcast_to(moved(self._rest), (len(tried), PROBES))
        matches: list[Density] = []
        for name, count, make in families:
            if matches and matches[0].name != name:
                break
            for chosen in self._search(column, tried, shape, (name, count, make), candidates):
                density = _made(column, name, make(*chosen))
                if self._is_allowed(density) and _differ_alike(shape, moved(_log_density(density))):
                    matches.append(density)
                    break
        yield from sorted(matches, key=lambda x: len(ancestors(_given(x))))

    def _search(
        self, column: Node, tried: Floats, shape: Floats, family: Family, candidates: list[Node]
    ) -> Iterator[list[Node]]:
        """The choices of arguments that give the right shape at one probe."""
        (name, count, make), probe = family, np.isfinite(shape).sum(axis=0).argmax()
        valid = np.isfinite(shape[:, probe])
        if valid.sum() < 3:
            return
        candidates = candidates[: _MOST_CANDIDATES[count]]
        values = np.array([np.broadcast_to(self._probes(x), PROBES)[probe] for x in candidates])
        blanks = [leaf(column.graph, "argument", k) for k in range(count)]
        grid = dict(zip([column, *blanks], np.ix_(tried[valid], *[values] * count), strict=True))
        theirs = Values(grid.__getitem__)(_log_density(_made(column, name, make(*blanks))))
        with np.errstate(invalid="ignore"):
            gaps = np.moveaxis(theirs, 0, -1) - shape[valid, probe]
            fits = np.ptp(gaps, axis=-1) < 1e-7 * (1 + np.abs(shape[valid, probe]).max())
        for places in sorted(np.argwhere(fits).tolist(), key=sum)[:20]:
            yield [candidates[k] for k in places]

    def _is_allowed(self, density: Density) -> bool:
        return all(np.mean(self._probes(x.holds)) > 0.5 for x in _law(density).demands())

    def _joint(self, columns: Sequence[Node], candidates: list[Node]) -> Iterator[Density]:
        """A normal density's mean and covariance can be read from its logarithm's derivatives."""
        means, covariance = self._moments(columns)
        if self._lookup(means[0], candidates) is None:
            return
        with np.errstate(all="ignore"):
            variances = np.diagonal(covariance, axis1=1, axis2=2).T
            pairs = [(i, j) for i in range(len(columns)) for j in range(i)]
            links = [covariance[:, i, j] / np.sqrt(variances[i] * variances[j]) for i, j in pairs]
            wanted = {"MEAN": means, "VAR": variances, "SD": np.sqrt(variances)}
        wanted["CORR"] = np.array(links)
        found = {key: [self._lookup(x, candidates) for x in rows] for key, rows in wanted.items()}
        arguments = {key: own for key, rows in found.items() if (own := _all_of(rows))}
        if {"VAR", "SD"} <= arguments.keys():
            del arguments[max("VAR", "SD", key=lambda key: len(ancestors(arguments[key])))]
        if len(arguments) == 3 and not agree(wanted["CORR"], 0, 1e-5):
            yield Density(tuple(columns), "MVNORMAL", arguments)

    def _moments(self, columns: Sequence[Node]) -> tuple[Floats, Floats]:
        size, steps = len(columns), np.array([np.std(self._pools[x]) / 4 or 1 for x in columns])
        centre = np.array([self._probes(x) for x in columns])

        def height(shift: Floats) -> Floats:
            moved = dict(zip(columns, centre + (shift * steps)[:, None], strict=True))
            return np.broadcast_to(self._probes.given(moved)(self._rest), PROBES)

        unit, curvature = np.eye(size), np.empty((PROBES, size, size))
        with np.errstate(all="ignore"):
            slopes = np.array([height(x) - height(-x) for x in unit]).T / (2 * steps)
            for i, j in product(range(size), repeat=2):
                corners = product((1, -1), repeat=2)
                mixed = sum(a * b * height(a * unit[i] + b * unit[j]) for a, b in corners)
                curvature[:, i, j] = -mixed / (4 * steps[i] * steps[j])
            valid = np.isfinite(curvature).all(axis=(1, 2))
            covariance = np.full_like(curvature, np.nan)
            covariance[valid] = np.linalg.pinv(curvature[valid])
            return centre + np.einsum("pij,pj->ip", covariance, slopes), covariance

    def _lookup(self, values: Floats, candidates: list[Node]) -> Node | None:
        return next((x for x in candidates if agree(self._probes(x), values, 1e-5)), None)

    def _categorical(self, column: Node) -> Iterator[Density]:
        own = column.graph.lift(1)
        for power, part in factors(self._density, deep=True):
            if reads(part, [column]):
                own = own.apply("mul" if power > 0 else "div", part)
        for part, levels in product((self._density, own), level_ranges(self._pools[column])):
            values = self._probes.given({column: np.array(levels)[:, None]})(part)
            if agree(np.broadcast_to(values, (len(levels), PROBES)).sum(axis=0), 1):
                shares = [at(part, {column: k}) for k in levels]
                yield _levelled(column, [*shares[:-1], self._as_expit(shares[-1], column)], levels)

    def _as_expit(self, share: Node, column: Node) -> Node:
        """Only in this form does 1 minus a probability keep its digits as it nears 0."""
        if bare(share).op != "div" or share.op == "name":
            return share
        logit = self._lookup(self._probes(share.apply("LOGIT")), self._candidates([column]))
        return share if logit is None else logit.apply("expit")


def _levelled(column: Node, shares: list[Node], levels: range) -> Density:
    if levels == range(2):
        return Density((column,), "BERNOULLI", {"P": shares[1:]})
    listed = [None if bare(share).constant == 0 else share for share in shares]
    return Density((column,), "CATEGORICAL", {"P": listed}, levels[0])


def _all_of(nodes: list[Node | None]) -> list[Node]:
    known = [x for x in nodes if x is not None]
    return known if len(known) == len(nodes) else []


def _made(column: Node, name: str, arguments: dict[str, Node]) -> Density:
    return Density((column,), name, {key: [value] for key, value in arguments.items()})


def _given(density: Density) -> list[Node]:
    return [x for values in density.arguments.values() for x in values if x is not None]


def _law(density: Density) -> Law:
    graph = density.columns[0].graph
    return LAWS[density.name](
        graph, {**density.arguments, "FROM": [graph.lift(density.first_level)]}
    )


def _log_density(density: Density) -> Node:
    seen = [density.columns[0].graph.lift(1)] * len(density.columns)
    return _law(density).log_density(density.columns, seen)


def _differ_alike(ours: Floats, theirs: Floats) -> bool:
    """Whether, at each probe, two log densities differ by the same amount at all values."""
    with np.errstate(invalid="ignore"):
        gaps = np.where(np.isfinite(ours), ours - theirs, np.nan)
        return agree(gaps, np.fmax.reduce(gaps, axis=0), 1e-7)
