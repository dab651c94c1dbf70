from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import design
from pytest import approx
from scipy import stats
from trials import ARMS, NULL, SUBJECTS, arms, differences, simulated, sse, write_arms

import popmodel
from popmodel import InputError
from popmodel.compiler.programs import programs_for
from popmodel.studies import fitting

SAMPLES = 40
SE = np.sqrt(4 / SUBJECTS)

CHAIN = """$PROBLEM Two states
$STATES LOW HIGH
$PMATRIX MOVE
  0.9 0.1
  0.4 0.6
$THETA M = [0, 3]
$INITIAL STATIONARY
$TRANSITION MATRIX=MOVE
$EMISSION
  DV ~ NORMAL(THETA(M[STATE]), SD=1)
$DERIVED
  RISE = THETA(M[2]) - THETA(M[1])
"""


@pytest.fixture(scope="module")
def study():
    return sse(samples=SAMPLES, reduced_fix=NULL, calibrate=True)


def test_each_measure_is_that_of_the_difference_in_means(study):
    found = study.summary.set_index(["scenario", "model", "parameter"]).loc[
        "1", "model", "THETA(DRUG)"
    ]
    estimates = differences(SAMPLES)
    misses = estimates - 0.8
    expected = {
        "true": 0.8,
        "mean": estimates.mean(),
        "bias": misses.mean(),
        "bias_mc_se": stats.sem(estimates),
        "relative_bias": 100 * misses.mean() / 0.8,
        "rmse": np.sqrt(np.mean(misses**2)),
        "rrmse": 100 * np.sqrt(np.mean(misses**2)) / 0.8,
        "empirical_se": estimates.std(ddof=1),
        "model_se": SE,
        "coverage": 100 * np.mean(abs(misses) < 1.96 * SE),
        "corrected_coverage": 100 * np.mean(abs(estimates - estimates.mean()) < 1.96 * SE),
        "width": 2 * 1.96 * SE,
        "fits": SAMPLES,
    }
    assert found[list(expected)].to_dict() == approx(expected, rel=1e-3, abs=1e-4)


def test_power_and_type_1_error_are_those_of_the_z_test(study):
    power, size = study.comparisons.itertuples()
    squares, null = (differences(SAMPLES, set=values) ** 2 / SE**2 for values in ({}, NULL))
    assert (power.measures, size.measures, power.df) == ("power", "type I error", 1)
    assert power.delta_ofv == approx(squares.mean(), abs=1e-4)
    assert power.rate == approx(100 * np.mean(squares > 3.8415))
    assert size.rate == approx(100 * np.mean(null > 3.8415))
    # Of 41 exchangeable values, 2 in 41 exceed the 39th of the other 40.
    assert power.calibrated_critical == approx(np.sort(null)[38], abs=1e-4)
    assert power.calibrated_power == approx(100 * np.mean(squares > np.sort(null)[38]))


def test_the_power_curves_band_holds_the_exact_curve(study):
    curve = study.power
    exact = 100 * stats.ncx2.sf(3.8415, 1, curve.subjects * 0.8**2 / 4)
    assert ((curve.lower < exact) & (exact < curve.upper)).all()
    needed = study.comparisons.subjects_for_target[0]
    assert needed == curve.subjects[curve.power >= 80].min()


def test_parameters_are_matched_by_name_not_position():
    swapped = ARMS.replace("  BASE = 1\n", "").replace("$EMISSION", "  BASE = 3\n$EMISSION")
    summary = sse(samples=3, alternative_models=[swapped]).summary
    own, other = (rows.set_index("parameter").sort_index() for _, rows in summary.groupby("model"))
    assert other[["true", "bias"]].to_numpy() == approx(own[["true", "bias"]].to_numpy(), abs=1e-4)


def test_a_larger_alternative_measures_type_1_error():
    study = sse(samples=2, fix=NULL, alternative_models=ARMS + "; the full model\n")
    assert list(study.comparisons.measures) == ["type I error"]
    assert list(study.summary["true"]) == [1, 1, 0]


def test_failed_fits_are_counted_and_left_out(monkeypatch):
    real, calls = fitting.estimate, iter(range(99))

    def unreliable(*arguments, **options):
        found, call = real(*arguments, **options), next(calls)
        if call == 2:
            raise np.linalg.LinAlgError("Singular matrix")
        return replace(found, steps=(replace(found.final, converged=call != 0),))

    monkeypatch.setattr(fitting, "estimate", unreliable)
    study = sse(samples=5, reduced_fix=NULL)
    assert list(study.fits.loc[0, ["converged", "not_converged", "errors"]]) == [3, 1, 1]
    assert list(study.raw_results.converged[:5]) == [False, False, True, True, True]
    assert study.summary["mean"][1] == approx(differences(5)[2:].mean(), abs=1e-4)
    assert list(study.comparisons.loc[0, ["pairs", "left_out"]]) == [3, 2]
    assert "2 of 5 fits failed" in str(study)
    assert "sample 2, was LinAlgError: Singular matrix" in str(study)


def test_a_study_in_which_nothing_can_be_fitted_says_why():
    other = ARMS.replace("NORMAL(THETA(BASE) +", "NORMAL(LOG(-THETA(BASE)) +")
    study = sse(samples=2, alternative_models=other, out="run", plots=True)
    assert not study.converged
    assert "2 of 2 fits failed" in str(popmodel.load("run"))


def test_estimates_on_a_boundary_count_but_have_no_interval():
    model = ARMS.replace("DRUG = 0.8", "DRUG = (0, 0.1)")
    study, clipped = sse(model, samples=12), differences(12, set={"DRUG": 0.1}).clip(0)
    row = study.summary.iloc[1]
    assert row["mean"] == approx(clipped.mean(), abs=1e-3)
    assert row.no_interval == study.raw_results["THETA(DRUG)_se"].isna().sum() >= sum(clipped == 0)
    assert row.fits == 12
    near = pd.read_csv(study.save("run") / "raw_results_model.csv").estimate_near_boundary
    assert near.sum() == row.no_interval > 0


def test_perturbed_starts_differ_but_reach_the_same_maximum():
    starts = ARMS + "$ESTIMATION METHOD=IMP EONLY=1\n"
    moved = sse(starts, samples=10, perturb=0.5).raw_results["THETA(DRUG)"]
    assert moved.is_unique
    assert moved.between(0.4, 1.2).all()
    fitted = sse(samples=3, perturb=0.5).raw_results["THETA(DRUG)"]
    assert fitted.to_numpy() == approx(differences(3), abs=1e-4)


def test_only_an_alternatives_own_filters_see_the_simulated_values():
    model = ARMS.replace("arms.csv", "arms.csv IGNORE=(DV.GT.1)")
    stricter = ARMS.replace("arms.csv", "arms.csv IGNORE=(DV.GT.1, DV.LT.0)")
    study = sse(model, samples=1, alternative_models=[model + "; a copy\n", stricter])
    placebo = simulated().query("TRT == 0").DV
    expected = [placebo.mean(), placebo.mean(), placebo[placebo >= 0].mean()]
    assert list(study.raw_results["THETA(BASE)"]) == approx(expected, abs=1e-4)
    assert "different observations" in study.warnings[0]


def test_an_alternative_cannot_observe_what_is_not_simulated():
    with pytest.raises(InputError, match=r"observes OTHER, which .* does not simulate"):
        sse(data=arms().assign(OTHER=1), samples=1, alternative_models=ARMS.replace("DV", "OTHER"))


def test_nonmem_models_are_read_by_input():
    model = """$INPUT ID TRT Y1=DV
$DATA arms.csv IGNORE=@
$PRED Y = THETA(1) + THETA(2) * TRT + EPS(1)
$THETA 1 ; base
  0.8 ; drug
$SIGMA 1
"""
    write_arms(model)
    other = model.replace("Y1=DV", "DV").replace("base", "drug").replace("0.8 ; drug", "0 FIX")
    study = popmodel.sse("arms.mod", samples=2, alternative_models=other, threads=1, quiet=True)
    assert study.comparisons.df[0] == 1
    assert study.summary.coverage.isna().all()
    assert "'drug' in model and 'base' in the simulation" in str(study)


def test_states_and_their_parameters_get_the_true_labels():
    swapped = CHAIN.replace("[0, 3]", "[3, 0]").replace("0.9 0.1\n  0.4 0.6", "0.6 0.4\n  0.1 0.9")
    held = swapped.replace("[3, 0]", "[(1, 3), 0]")  # Its bound leaves it no symmetry.
    data = design(6, 40, DV=0)
    study = sse(CHAIN, data, samples=2, alternative_models=[swapped, held])
    raw = study.raw_results
    assert list(raw.labels) == ["", "", "restored", "restored", "switched", "switched"]
    figures = raw[["MOVE(1,2)", "THETA(M[1])", "RISE", "RISE_se"]].to_numpy()
    assert figures[2:4] == approx(figures[:2], abs=1e-3)
    assert "match the true ones best under other labels" in study.warnings[0]

    samples = [rows for _, rows in simulated(CHAIN, data, samples=2).groupby("REP")]
    true = np.array([rows.TRUE_STATE == 2 for rows in samples])
    high = np.array([popmodel.fit(CHAIN, rows, quiet=True).states.STATE == 2 for rows in samples])
    hits = (true & high).sum(axis=1)
    precision, recall = hits / high.sum(axis=1), hits / true.sum(axis=1)
    expected = [true == high, precision, recall, 2 / (1 / precision + 1 / recall)]
    found = study.recovery.query("state == 'HIGH'")[["accuracy", "precision", "recall", "f_score"]]
    assert found.to_numpy() == approx(np.tile([100 * x.mean() for x in expected], (3, 1)))


def test_a_perceiving_members_states_are_scored_too():
    model = CHAIN.replace("$EMISSION", "$PERCEPTION RATER MATRIX=SEES\n$EMISSION RATER")
    model = model.replace(
        "$THETA M = [0, 3]", "$PMATRIX SEES FIX\n.9 .1\n.2 .8\n$THETA M = [0, 30]"
    )
    recovery = sse(model, design(6, 40, DV=0), samples=1).recovery
    assert list(recovery.member) == ["", "", "RATER", "RATER"]
    assert recovery.accuracy[0] < recovery.accuracy[2] == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 0}, "--samples 0"),
        ({"samples": None}, "needs a model and --samples"),
        ({"perturb": 2}, "--perturb 2"),
        ({"significance_level": 100}, "below 100"),
        ({"reduced_fix": {"DRG": 0}}, "--reduced-fix DRG=0: .* no parameter DRG"),
        ({"calibrate": True}, "no test to calibrate"),
        ({"estimate_simulation": False}, "no model is fitted"),
        ({"alternative_models": ["absent.mod"]}, r"absent\.mod"),
        ({"out_filter": "ofv<3"}, "not a condition"),
        ({"out_filter": "significant_digits.gt.3"}, "no values under significant_digits"),
        ({"append_columns": ["CL"]}, "has a CL"),
        ({"in_filter": "ofv.lt.3"}, "needs --rawres-input"),
        ({"add_models": True}, r"study\.json"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, message):
    with pytest.raises(InputError, match=message):
        sse(**{"samples": 1, "out": "run", **options})
    assert not Path("run").exists()


def test_under_gibbs_the_intervals_are_the_posteriors():
    model = ARMS + "$ESTIMATION METHOD=GIBBS NBURN=100 NITER=400 CHAINS=2\n"
    row = sse(model, samples=1).raw_results.iloc[0]
    fit = popmodel.fit(model, simulated(), seed=int(row.seed), quiet=True)
    expected = fit.parameters.loc["THETA(DRUG)", ["estimate", "lower", "upper"]]
    assert list(row[["THETA(DRUG)", "THETA(DRUG)_lower", "THETA(DRUG)_upper"]]) == list(expected)


def test_further_samples_compile_nothing():
    options = {"reduced_fix": NULL, "alternative_models": ARMS + "; a copy\n", "perturb": 0.2}
    sse(samples=1, **options)
    before = programs_for.cache_info().misses
    sse(samples=4, **options)
    assert programs_for.cache_info().misses == before
