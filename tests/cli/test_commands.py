import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import popmodel
from popmodel.api import fit as fit_module
from popmodel.cli.main import run

MODEL = """$PROBLEM Counts
$DATA a.csv
$THETA MEAN = (0, 1) ; a week
$EMISSION
  N ~ POISSON(THETA(MEAN))
"""


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.mod").write_text(MODEL)
    Path("a.csv").write_text("ID,N\n1,2\n1,3\n2,7\n2,4\n")


def folders():
    return sorted(path.name for path in Path().iterdir() if path.is_dir())


def estimating(monkeypatch, change):
    """Pass what estimation returns through `change`."""
    real = fit_module.estimate
    monkeypatch.setattr(fit_module, "estimate", lambda *a, **k: change(real(*a, **k)))


def test_fit_prints_the_estimates_and_numbers_its_folders(capsys):
    assert run(["fit", "a.mod"]) == 0
    # A Poisson mean is the average, with standard error sqrt(mean / n).
    assert "THETA(MEAN) 4.000 1.00 25.0%" in " ".join(capsys.readouterr().out.split())
    assert run(["fit", "a.mod", "--quiet", "--evaluate", "--set", "THETA(MEAN)=3", "--seed=9"]) == 0
    assert capsys.readouterr() == ("", "")
    assert folders() == ["a_fit1", "a_fit2"]
    results = json.loads(Path("a_fit2/results.json").read_text())
    assert (results["seed"], results["parameters"][0]["estimate"]) == (9, 3)
    assert Path("a_fit2/a.mod").read_text() == MODEL


def test_simulate_writes_every_replicate():
    assert run(["simulate", "a.mod", "--samples", "3", "--subjects", "5", "--fix", "MEAN=900"]) == 0
    drawn = pd.read_csv("a_simulate1/simulated.csv")
    assert drawn.groupby("REP").ID.nunique().to_dict() == {1: 5, 2: 5, 3: 5}
    assert drawn.N.between(700, 1100).all()


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run(["simulate", "a.mod", "--samples", "3"])
    assert "1/3" in capsys.readouterr().err


def test_example_lists_and_copies(capsys):
    assert run(["example"]) == run(["example", "counts"]) == run(["check", "counts.mod"]) == 0
    assert "copd" in capsys.readouterr().out


def test_a_fit_that_does_not_converge_is_written_and_says_so(monkeypatch, capsys):
    estimating(monkeypatch, lambda e: replace(e, steps=(replace(e.final, converged=False),)))
    assert run(["fit", "a.mod", "--quiet"]) == 1
    assert "did not converge" in capsys.readouterr().err
    assert not popmodel.load("a_fit1").converged


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 70)])
def test_a_fit_that_stops_leaves_no_folder(monkeypatch, error, status):
    def stop(_):
        raise error

    estimating(monkeypatch, stop)
    assert run(["fit", "a.mod"]) == status
    assert folders() == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check b.mod", "b.mod"),
        ("check a.csv", "a.csv:1"),
        ("fit a.mod --data b.csv", "b.csv"),
        ("fit a.mod --out .", "not empty"),
        ("fit a.mod --out a.csv/run", "cannot write"),
        ("fit a.mod --set MAEN=2", "did you mean MEAN?"),
        ("fit a.mod --inits a.csv", "no ITERATION column"),
        ("fit a.mod --inits .", "results.json"),
        ("simulate a.mod --samples 0", "1 or more"),
        ("example cpod", "did you mean copd?"),
    ],
)
def test_bad_input_is_refused_before_any_work(monkeypatch, capsys, command, message):
    monkeypatch.setattr(fit_module, "Engine", None)
    assert run(command.split()) == 2
    assert message in capsys.readouterr().err
    assert folders() == []


@pytest.mark.parametrize("command", ["", "fit", "fit a.mod --set MEAN", "fit a.mod --seed x"])
def test_bad_options_exit_with_2(command):
    with pytest.raises(SystemExit, match="2"):
        run(command.split())


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", {"numpy", "lark"}),
        ("example", {"numpy", "lark"}),
        ("check a.mod", {"numba", "scipy"}),
        ("fit a.mod", {"scipy.stats", "scipy.optimize", "statsmodels", "matplotlib", "tqdm"}),
    ],
)
def test_a_command_imports_only_what_it_needs(command, unwanted):
    python = [sys.executable, "-v", "-m", "popmodel"]
    log = subprocess.run([*python, *command.split()], capture_output=True, text=True, check=True)
    loaded = {line.split("'")[1] for line in log.stderr.splitlines() if line.startswith("import '")}
    assert "popmodel.cli.main" in loaded
    assert not loaded & unwanted
