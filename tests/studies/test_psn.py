import csv
from configparser import ConfigParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from trials import ARMS, SUBJECTS, differences, results, simulated, sse, write_arms

from popmodel import InputError
from popmodel.cli.main import run

COMMAND = "sse arms.mod -samples=8 -directory=run -threads=1 -no-plots -silent"


@pytest.fixture(autouse=True)
def _files(_elsewhere):
    write_arms()
    Path("null.mod").write_text(ARMS.replace("0.8", "0 FIX"))


def command(options=""):
    return run(f"{COMMAND} {options}".split())


def section(title, name="sse_results.csv"):
    """The rows below a title, by their first cell."""
    rows = list(csv.reader(Path("run", name).read_text().splitlines()))
    below = [*rows[rows.index([title]) + 1 :], []]
    return {row[0]: row[1:] for row in below[: below.index([])]}


def test_sse_results_has_psns_figures():
    assert command("-alt=null.mod") == 0
    estimates, found = differences(8), section("Simulation model")
    relative, rse = 100 * (estimates / 0.8 - 1), 100 * stats.sem(estimates) / 0.8
    expected = {
        "mean": estimates.mean(),
        "median": np.median(estimates),
        "sd": estimates.std(ddof=1),
        "max": estimates.max(),
        "skewness": stats.skew(estimates, bias=False),
        "kurtosis": stats.kurtosis(estimates, bias=False),
        "relative_rmse": np.sqrt(np.mean(relative**2)),
        "relative_absolute_bias": abs(relative).mean(),
        "rse": rse,
        "2.5%": relative.mean() - 1.96 * rse,
    }
    assert found[""] == ["ofv", "TH_1", "TH_2"]
    assert {name: float(found[name][2]) for name in expected} == approx(expected, rel=1e-3)
    squares = estimates**2 * SUBJECTS / 4
    powers = [100 * np.mean(squares > cutoff) for cutoff in (0, 3.84, 5.99, 7.81, 9.49)]
    row = section("1 - type II error rate (power)")["simulation - alternative1"]
    assert list(map(float, row)) == approx([-squares.mean(), *powers], abs=1e-3)
    assert section("Type I error rate")["simulation - alternative1"][1:] == ["0"] * 5


def test_the_structure_file_locates_the_raw_results():
    command("-alternative_models=null.mod")
    raw, structure = pd.read_csv("run/raw_results_arms.csv"), ConfigParser(interpolation=None)
    structure.read("run/raw_results_structure")
    start, length = map(int, structure["16"]["theta"].split(","))
    assert list(raw)[start - 1 :][: 2 * length + 1] == [
        *("ofv", "THETA1", "effect", "seTHETA1", "seeffect")
    ]
    assert list(raw.hypothesis) == ["simulation"] * 8 + ["mc-alternative_1"] * 8
    assert list(raw.effect) == approx([*differences(8), *[0] * 8], abs=1e-4)
    assert ",NA," in Path("run/raw_results_arms.csv").read_text()


def test_recompute_filters_without_touching_the_results():
    command()
    before = results("run")
    options = "-recompute=run/raw_results_arms.csv -out_filter=sample.gt.5,ofv.lt.1e9 -ref_ofv=0"
    assert run(["sse", *options.split(), "--quiet"]) == 0
    found = section("Simulation model", "sse_results_recompute1.csv")
    assert "Samples completed: 3" in found
    assert float(found["mean"][2]) == approx(differences(8)[5:].mean(), abs=1e-4)
    assert before.items() < results("run").items()


def test_models_can_be_added_to_a_finished_study():
    Path("other.mod").write_text(ARMS.replace("SD=1", "SD=2"))
    command("-alt=null.mod")
    first = Path("run/tasks/1-1-2.json").stat().st_mtime_ns
    assert command("-alt=other.mod") == 2
    assert command("-alt=other.mod -add_models") == 0
    assert list(pd.read_csv("run/fits.csv").model) == ["arms.mod", "null.mod", "other.mod"]
    assert Path("run/tasks/1-1-2.json").stat().st_mtime_ns == first


def test_without_the_simulation_model_the_first_alternative_is_the_reference():
    command("-no-estimate_simulation -alt=arms.mod,null.mod")
    assert "alternative1 - alternative2" in section("Type I error rate")


def test_kept_tables_hold_the_samples_and_appended_columns():
    write_arms(ARMS.replace("$EMISSION", "$PRED SHIFT = 2 * TRT\n$EMISSION"))
    Path("other.mod").write_text(ARMS.replace("* TRT", "* SHIFT"))
    assert command("-keep_tables -append_columns=SHIFT -alt=other.mod") == 0
    table = pd.read_csv("run/m1/mc-sim-3.dat")
    assert list(table.DV) == approx(list(simulated(samples=3).query("REP == 3").DV))
    assert list(pd.read_csv("run/summary.csv")["mean"][1::2] / differences(8).mean()) == approx(
        [1, 0.5], abs=1e-3
    )


def test_raw_results_give_each_sample_its_truth_or_its_start():
    rows = ["ok,THETA1,effect", "1,9,9", "1,0,2", "0,9,9", "1,NA,NA", "1,5,-3"]
    Path("raw.csv").write_text("\n".join(rows))
    options = {"samples": 2, "rawres_input": "raw.csv", "in_filter": "ok.eq.1"}
    study, noise = sse(**options), differences(2) - 0.8
    assert list(study.raw_results["THETA(DRUG)"]) == approx(np.array([2, -3]) + noise, abs=1e-4)
    assert study.summary.bias[1] == approx(noise.mean(), abs=1e-4)
    evaluating = ARMS + "$ESTIMATION METHOD=IMP EONLY=1\n"
    raw = sse(evaluating, random_estimation_inits=True, **options).raw_results
    assert raw[["THETA(DRUG)", "THETA(DRUG)_true"]].to_numpy().tolist() == [[2, 0.8], [-3, 0.8]]
    with pytest.raises(InputError, match="2 usable rows, too few for 3"):
        sse(**options | {"samples": 3})
    with pytest.raises(InputError, match=r"raw\.csv:6: .* outside its bounds"):
        sse(ARMS.replace("0.8", "(0, 0.8)"), **options)


@pytest.mark.parametrize(("option", "message"), [("-re=3", "could be"), ("-bogus", "unrecognized")])
def test_an_unclear_option_is_refused(option, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        command(option)
    assert message in capsys.readouterr().err
