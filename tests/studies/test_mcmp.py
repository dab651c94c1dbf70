import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import design
from pytest import approx
from scipy import stats
from trials import ARMS, NULL, arms, mcmp, simulated, write_arms

import popmodel
from popmodel import InputError
from popmodel.cli.main import run


def exact_power(subjects, each=0.8**2 / 4, critical=3.8415):
    return 100 * stats.ncx2.sf(critical, 1, subjects * each)


def test_the_curve_is_the_z_tests_and_psns_is_below_it():
    study = mcmp(subjects=4000, stratify_on="trt", n_bootstrap=4000)
    assert study.power.power.to_numpy() == approx(exact_power(study.power.subjects), abs=2)
    assert study.subjects_for_target == approx(50, abs=2)
    assert study.subjects_by_resampling > study.subjects_for_target
    means = simulated(data=arms(2), subjects=4000).groupby("TRT").DV.mean()
    assert study.delta_ofv == approx(1000 * (means[1] - means[0]) ** 2, abs=1e-3)


def test_a_random_intercept_has_the_power_of_its_subjects_means():
    model = ARMS.replace("(BASE) +", "(BASE) + ETA(1) +") + "$OMEGA 0.5\n"
    data = design(2, 4, TRT=np.repeat([0, 1], 4), DV=0)
    power = mcmp(model, data, subjects=1500, stratify_on="TRT").power
    # The variance is estimated, which costs a factor of log(1 + x) / x.
    exact = exact_power(power.subjects, np.log1p(0.8**2 / 4 / (0.5 + 1 / 4)))
    assert power.power.to_numpy() == approx(exact, abs=4)


def test_no_size_is_given_without_an_effect():
    study = mcmp(subjects=300, set=NULL)
    assert study.subjects_for_target is None
    assert study.power.lower.to_numpy() == approx(5, abs=1.5)
    assert "no number of subjects can be given" in str(study)


def test_another_model_may_simulate():
    study = mcmp(simulation_model=ARMS.replace("0.8", "1.6"), subjects=2000)
    assert study.noncentrality_per_subject == approx(1.6**2 / 4, rel=0.15)
    assert list(study.estimates["true"]) == [1, 1.6]


def test_psns_command_writes_psns_table(capsys):
    write_arms()
    Path("null.mod").write_text(ARMS.replace("0.8", "0 FIX"))
    options = "-full=arms.mod -reduced_model=null.mod -stratify_on=TRT -n_boot=2000 -dir=run"
    command = f"mcmp {options} -seed=any_text -threads=1 -rplots=2 --subjects 1000 --no-plots"
    assert run(command.split()) == 0
    assert "-rplots=2 has no effect" in capsys.readouterr().err
    table = pd.read_csv("run/mcmp_results.csv")
    levels = [f"power at {level}%" for level in (20, 15, 10, 5, 1, 0.1)]
    assert list(table) == ["total_X", *levels, "N TRT=0", "N TRT=1"]
    assert list(table.total_X) == list(range(6, table.total_X.max() + 1, 2))
    assert list(table["power at 5%"].tail(4) > 98) == [False, True, True, True]
    assert (np.diff(table[levels]) <= 0).all()
    needed = json.loads(Path("run/results.json").read_text())["subjects_for_target"]
    assert needed == pd.read_csv("run/power.csv").query("power >= 80").subjects.min()

    assert run([*command.split(), "-critical_ofv=-6.63", "-no-curve", "-target_power=70"]) == 0
    table = pd.read_csv("run/mcmp_results.csv")
    assert list(table)[:2] == ["total_X", "power"]
    assert list(table.power >= 70) == [False, True]
    power = popmodel.load("run").power
    assert power.power.to_numpy() == approx(exact_power(power.subjects, critical=6.63), abs=5)


def test_nonmems_tables_may_stand_for_the_fits():
    data = simulated(subjects=200)
    for name, fix in (("full", {}), ("reduced", NULL)):
        popmodel.fit(ARMS, data, fix=fix, out=name, quiet=True)
    page = "TABLE NO.  1\n ID TRT\n"
    rows = [f" {row.ID:.4E} {row.TRT:.4E}\n" for row in data.itertuples()]
    Path("strata.tab").write_text(page + "".join(rows[:150]) + page + "".join(rows[150:]))
    tables = {"table_full": "full/model.phi", "table_reduced": "reduced/model.phi"}
    own = mcmp(simdata=data, stratify_on="TRT")
    both = mcmp(None, reduced_fix=None, stratify_on="TRT", table_strata="strata.tab", **tables)
    one = mcmp(simdata=data, stratify_on="TRT", table_full=tables["table_full"])
    for study in (both, one):
        assert study.power.to_numpy() == approx(own.power.to_numpy(), abs=1e-3, nan_ok=True)
    with pytest.raises(InputError, match="only one model has a table"):
        mcmp(table_full=tables["table_full"])
    with pytest.raises(InputError, match="same subjects"):
        mcmp(simdata=data[1:], table_full=tables["table_full"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduced_fix": None}, "no reduced model"),
        ({"model": None}, "no full model"),
        ({"reduced_fix": None, "reduced_model": ARMS}, "must have fewer"),
        ({"reduced_model": ARMS.replace(".csv", ".csv IGNORE=(TRT.EQ.1)")}, "different obs"),
        ({"stratify_on": "ARM"}, "--stratify-on ARM"),
        ({"stratify_on": "ID"}, "20 strata of 20 subjects"),
        ({"target_power": 100}, "--target-power 100"),
        ({"table_full": "a.phi", "table_reduced": "b.phi"}, r"a\.phi: error: cannot read"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        mcmp(**{"subjects": 20, "out": "run", **options})
    assert not Path("run").exists()
