"""Two models' objective functions over the same samples: power, type I error and calibration."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, hypot, inf, nan, sqrt

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.results.uncertainty import Z_95
from popmodel.studies.fits import Fits
from popmodel.studies.performance import mean_and_error
from popmodel.studies.power import SIZES, Curve, critical_value

POWER, TYPE_1 = "power", "type I error"
# A smaller difference is only known to be small: searches and sampling are no more exact.
_RESOLUTION = 0.1


@dataclass(frozen=True)
class Test:
    level: float  # In percent, as is the target.
    target_power: float
    df: int | None = None
    critical_ofv: float | None = None

    def critical(self, df: int) -> float:
        return critical_value(self.level, df) if self.critical_ofv is None else self.critical_ofv


@dataclass(frozen=True)
class Comparison:
    reference: Fits
    other: Fits
    test: Test

    @property
    def nested(self) -> tuple[Fits, Fits]:
        """The model with fewer parameters, or else the other; and then the larger."""
        smaller, larger = sorted((self.other, self.reference), key=lambda x: x.model.dimensions)
        return smaller, larger

    @property
    def df(self) -> int:
        smaller, larger = self.nested
        return self.test.df or larger.model.dimensions - smaller.model.dimensions

    @property
    def same_data(self) -> bool:
        return self.reference.model.observations == self.other.model.observations

    @property
    def measures(self) -> str:
        """What the rate of rejection is; nothing if there is no test."""
        if not (self.df and self.same_data and len(self.deltas)):
            return ""
        smaller, larger = self.nested
        true = smaller.model.holds_truth and smaller.model.dimensions < larger.model.dimensions
        return TYPE_1 if true else POWER

    @cached_property
    def deltas(self) -> Floats:
        """The smaller model's objective function less the larger's, where both fits are usable."""
        smaller, larger = self.nested
        column = "ofv" if smaller.model.y == larger.model.y else "minus2ll"
        return (smaller.numbers(column) - larger.numbers(column))[smaller.used & larger.used]

    @cached_property
    def curve(self) -> Curve | None:
        if self.measures != POWER:
            return None
        best, lower, upper = noncentrality(self.deltas, self.df) / self.other.scenario.subjects
        return Curve((best, lower, upper), self.df, self.test.critical(self.df))

    def row(self, null: "Comparison | None") -> dict[str, object]:
        """`null` is the same comparison on data from the smaller model."""
        smaller, larger = self.nested
        mean, error = mean_and_error(self.deltas)
        return {
            "scenario": smaller.scenario.name,
            "reduced": smaller.model.name,
            "full": larger.model.name,
            "subjects": smaller.scenario.subjects,
            "pairs": len(self.deltas),
            "left_out": len(smaller.used) - len(self.deltas),
            "delta_ofv": mean,
            "delta_ofv_mc_se": error,
            "df": self.df,
            "measures": self.measures,
            "critical": self.test.critical(self.df) if self.measures else nan,
            **_with_interval("rate", self._rate(self.test.critical(self.df or 1))),
            **self._calibrated(self if self.measures == TYPE_1 else null),
            **self._sizes(),
        }

    def doubts(self) -> Iterator[str]:
        smaller, larger = self.nested
        if not self.same_data:
            yield "they are fitted to different observations, so there is no test"
        elif len({smaller.model.likelihood, larger.model.likelihood}) > 1:
            yield "their objective functions come from different methods"
        if not self.measures:
            return
        samples, critical = len(smaller.used), self.test.critical(self.df)
        if lost := samples - len(self.deltas):
            least = 100 * (self.deltas > critical).sum() / samples
            ends = f"{least:.1f}% and {least + 100 * lost / samples:.1f}%"
            yield f"with the {lost} left out, the {self.measures} would lie between {ends}"
        noise = np.hypot(smaller.numbers("ofv_mc_se"), larger.numbers("ofv_mc_se"))
        if worse := (self.deltas < -_RESOLUTION - 4 * noise[smaller.used & larger.used]).sum():
            yield (
                f"the larger model fits worse in {worse} of {len(self.deltas)} samples, so a "
                "search ended at a local optimum or the models are not nested"
            )
        if self.curve and self._misfit(self.curve) < 0.01:
            yield "the differences are not noncentral chi-square, so doubt the power curve"

    def _rate(self, critical: float) -> tuple[float, float, float]:
        if not self.measures or np.isnan(critical):
            return nan, nan, nan
        return proportion(int((self.deltas > critical).sum()), len(self.deltas))

    def _calibrated(self, null: "Comparison | None") -> dict[str, float]:
        critical, least, most = calibrated(null.deltas if null else np.empty(0), self.test.level)
        rate, lower, upper = self._rate(nan if null is self else critical)
        # The critical value's own error widens the interval.
        lower = rate - hypot(rate - lower, rate - self._rate(most)[0])
        upper = rate + hypot(upper - rate, self._rate(least)[0] - rate)
        power = rate, float(np.maximum(lower, 0)), float(np.minimum(upper, 100))
        return {
            **_with_interval("calibrated_critical", (critical, least, most)),
            **_with_interval("calibrated_power", power),
        }

    def _sizes(self) -> dict[str, float]:
        curve, sizes = self.curve, {}
        if curve:
            total = curve.noncentrality[0] * self.other.scenario.subjects
            sizes = {"noncentrality": total, **curve.subjects_for(self.test.target_power)}
        return {name: sizes.get(name) or nan for name in ("noncentrality", *SIZES)}

    def _misfit(self, curve: Curve) -> float:
        """The p-value of Kolmogorov and Smirnov's test."""
        from scipy.stats import kstest, ncx2

        law = ncx2(self.df, curve.noncentrality[0] * self.other.scenario.subjects)
        return float(kstest(self.deltas, law.cdf).pvalue)


def proportion(hits: int, count: int) -> tuple[float, float, float]:
    """In percent, with Wilson's 95% interval."""
    from scipy.stats import binomtest

    interval = binomtest(hits, count).proportion_ci(method="wilson")
    return 100 * hits / count, 100 * interval.low, 100 * interval.high


def calibrated(null: Floats, level: float) -> tuple[float, float, float]:
    """The least of these values that a new one exceeds with a chance of at most `level` percent,
    and a 95% interval for the quantile. NaN if they are too few."""
    from scipy.stats import binom

    count, below = len(null), 1 - level / 100
    if (rank := ceil(round((count + 1) * below, 9))) > count:
        return nan, nan, nan
    ordered = [-inf, *np.sort(null).tolist(), inf]
    lower, upper = map(int, binom.ppf([0.025, 0.975], count, below))
    return ordered[rank], ordered[lower], ordered[upper + 1]


def noncentrality(deltas: Floats, df: int) -> Floats:
    """The maximum-likelihood estimate, and the ends of its 95% likelihood interval.

    Small and negative differences are censored. To drop them would overstate the power.
    """
    from scipy.optimize import brentq, minimize_scalar
    from scipy.stats import ncx2

    exact, censored = deltas[deltas > _RESOLUTION], (deltas <= _RESOLUTION).sum()

    def deviance(root: float) -> float:
        logs = [*ncx2.logpdf(exact, df, root**2), ncx2.logcdf(_RESOLUTION, df, root**2)]
        # An outlier whose density underflows must not leave the search without a slope.
        tails = -((np.sqrt([*exact, _RESOLUTION]) - root) ** 2) / 2
        weights = np.append(np.ones(len(exact)), censored)
        return float(-2 * weights @ np.where(np.isfinite(logs), logs, tails))

    far = sqrt(max(deltas.max(), 0)) + 10
    best = minimize_scalar(deviance, bounds=(0, far), method="bounded").x
    limit = deviance(best) + Z_95**2

    def excess(root: float) -> float:
        return deviance(root) - limit

    lower = brentq(excess, 0, best) if excess(0) > 0 else 0.0
    return np.square(np.array([best, lower, brentq(excess, best, far)], dtype=np.float64))


def _with_interval(name: str, values: tuple[float, float, float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), values, strict=True))
