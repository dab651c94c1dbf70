import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import popmodel
from popmodel.api.starts import perturbed
from popmodel.studies.comparison import calibrated, noncentrality, proportion
from popmodel.studies.mapped import mapped_curve, resampled_power
from popmodel.studies.performance import performance
from popmodel.studies.power import Curve, critical_value, power
from popmodel.studies.recovery import matching
from popmodel.studies.strata import Strata

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@quick
@given(st.floats(0, 200), st.integers(1, 20), st.floats(0.1, 30))
def test_power_with_unit_spread_is_the_noncentral_chi_square(shift, df, level):
    expected = 100 * stats.ncx2.sf(stats.chi2.isf(level / 100, df), df, shift + 1e-9)
    assert power(np.array(shift), df, critical_value(level, df)) == approx(expected, abs=0.01)


def test_the_size_is_the_textbooks():
    """A standardised difference of 0.5 needs 63 subjects an arm for 80% power."""
    each = 0.5**2 / 4
    assert Curve((each,) * 3, 1, 3.8415).subjects_for(80, 2)["subjects_for_target"] == 126
    assert Curve((each, 0, each), 1, 3.8415).subjects_for(80)["subjects_for_target"] is None


def test_each_monte_carlo_error_is_the_spread_over_repeated_studies():
    random = np.random.default_rng(1)
    estimates = random.gamma(4, 0.5, (400, 200))
    errors = random.uniform(0.5, 1.2, estimates.shape)
    parts = [
        estimates,
        errors,
        estimates - 1.5 * errors,
        estimates + 1.5 * errors,
        0 * errors + 1.8,
    ]
    rows = [performance(study) for study in np.stack(parts, axis=-1)]
    for name in (key.removesuffix("_mc_se") for key in rows[0] if key.endswith("_mc_se")):
        claimed = np.mean([row[f"{name}_mc_se"] for row in rows])
        assert np.std([row[name] for row in rows]) == approx(claimed, rel=0.13), name


@quick
@given(st.integers(0, 50), st.integers(1, 50))
def test_rates_have_wilsons_interval(hits, misses):
    expected = proportion_confint(hits, hits + misses, method="wilson")
    assert proportion(hits, hits + misses)[1:] == approx(100 * np.array(expected), abs=1e-9)


@pytest.mark.parametrize(("df", "shift"), [(1, 0.7), (3, 8), (2, 3000)])
def test_the_noncentrality_is_recovered(df, shift):
    count = 2000
    deltas = stats.ncx2.ppf((np.arange(count) + 0.5) / count, df, shift)
    deltas[deltas < 0.02] = -0.01  # As the noise of an objective function would have it.
    best, lower, upper = noncentrality(deltas, df)
    assert best == approx(shift, rel=0.01)
    assert (upper - lower) / 3.92 == approx(np.sqrt((4 * shift + 2 * df) / count), rel=0.12)


def test_a_calibrated_critical_value_holds_its_level():
    null = np.random.default_rng(2).uniform(size=(300, 59))
    critical, lower, upper = np.array([calibrated(values, 5) for values in null]).T
    assert 1 - critical.mean() == approx(0.05, abs=0.005)
    assert np.mean((lower < 0.95) & (upper > 0.95)) > 0.94
    assert np.isnan(calibrated(null[0, :18], 5)[0])


def normal_study(random, effects, count=2000):
    """The individual objective functions when a normal mean is tested against zero."""
    values = effects + random.standard_normal((count, len(effects)))
    full = ((values - values.mean(axis=0)) ** 2).sum(axis=1)
    return (values**2).sum(axis=1) - full, ((values - effects) ** 2).sum(axis=1) - full


@pytest.mark.parametrize("effects", [[0.2], [0.1, 0.2, 0.1]])
def test_the_mapped_band_covers_and_the_truth_sharpens_it(effects):
    random, effects, df = np.random.default_rng(3), np.array(effects), len(effects)
    everyone, true = Strata(np.zeros(2000, dtype=int), ()), effects @ effects
    studies = [normal_study(random, effects) for _ in range(200)]
    spreads = []
    for known in (False, True):
        curves = [mapped_curve(x, y if known else None, everyone, df, 1) for x, y in studies]
        best, lower, upper = np.array([curve.noncentrality for curve in curves]).T
        assert best.mean() == approx(true, abs=3 * stats.sem(best))
        assert np.mean((lower < true) & (true < upper)) == approx(0.95, abs=0.045)
        spreads.append(best.std())
    assert spreads[1] < spreads[0] / 4


def test_mapped_power_is_right_far_from_the_null():
    """A Poisson rate of 0.4 is tested against 1, where one subject already tells much."""
    counts = np.random.default_rng(4).poisson(0.4, 50_000)
    full, null, true = (-2 * stats.poisson.logpmf(counts, x) for x in (counts.mean(), 1, 0.4))
    curve = mapped_curve(null - full, true - full, Strata(0 * counts, ()), 1, 3.8415)
    sizes, totals = np.arange(8, 30), np.arange(100)[:, None]
    logs = [stats.poisson.logpmf(totals, mean) for mean in (totals + 1e-9, sizes)]
    exact = 100 * (stats.poisson.pmf(totals, 0.4 * sizes) * (logs[0] - logs[1] > 1.9207)).sum(
        axis=0
    )
    # The exact power is a saw-tooth, since the total is whole.
    assert abs((curve.at(sizes)[:, 0] - exact).mean()) < 2


def test_resampling_keeps_the_strata_and_is_psns_normal_curve():
    deltas, _ = normal_study(np.random.default_rng(5), np.array([0.3]), 4000)
    strata = Strata(np.arange(4000) % 4 // 3, ("A", "B"))
    random = np.random.default_rng(6)
    found = list(resampled_power(deltas, strata, [2, 6, 90], np.array([3.84]), 5000, random))
    assert [list(shares) for shares, _ in found] == [[2, 1], [5, 2], [68, 23]]
    total = 91 * deltas.mean()
    assert found[-1][1] == approx(100 * stats.norm.cdf((total - 3.84) / (2 * total**0.5)), abs=2)


@quick
@given(st.permutations(range(4)))
def test_any_relabelling_of_a_good_decoding_is_undone(order):
    counts = np.ones((4, 4), dtype=int)
    counts[range(4), order] = 9
    assert list(matching(counts)) == order
    assert list(matching(0 * counts)) == [0, 1, 2, 3]


@quick
@given(st.integers(0, 1000), st.floats(0.01, 0.99))
def test_a_perturbed_start_keeps_the_models_structure(seed, fraction):
    own = popmodel.parse("""$PRED Y = THETA(1) + THETA(2) + THETA(3) + ETA(1) + ETA(2) + ETA(3)
        $THETA (0, 0.99, 1) 0 (2 FIX)
        $OMEGA BLOCK(2) 1 0.99 1
        $OMEGA 0 FIX
    """).parameters
    moved = perturbed(own, fraction, np.random.default_rng(seed))
    first, second, fixed, one, both, other, *rest = moved.values
    assert 0.98 < first < 1
    assert 0 < abs(second) <= fraction
    assert (fixed, both / np.sqrt(one * other), *rest) == approx((2, 0.99, 0, 0, 0))
    assert [x.fixed for x in moved.entries] == [x.fixed for x in own.entries]
