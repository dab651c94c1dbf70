"""Small trials with closed forms, which the tests of the studies share."""

from pathlib import Path

import numpy as np
import pandas as pd

import popmodel

# Two arms with a known variance of 1, so the test statistic is exactly noncentral chi-square.
ARMS = """$PROBLEM Two arms
$DATA arms.csv
$THETA
  BASE = 1
  DRUG = 0.8 ; effect
$EMISSION
  DV ~ NORMAL(THETA(BASE) + THETA(DRUG) * TRT, SD=1)
"""
SUBJECTS = 40
NULL = {"DRUG": 0}


def arms(subjects=SUBJECTS):
    ids = np.arange(1, subjects + 1)
    return pd.DataFrame({"ID": ids, "TRT": 1 - ids % 2, "DV": 0.0})


def write_arms(text=ARMS):
    Path("arms.mod").write_text(text)
    arms().to_csv("arms.csv", index=False)


def sse(model=ARMS, data=None, **options):
    options = {"threads": 1, "plots": False, "quiet": True, **options}
    return popmodel.sse(model, arms() if data is None else data, **options)


def mcmp(model=ARMS, data=None, **options):
    defaults = {"reduced_fix": NULL, "n_bootstrap": 500, "threads": 1, "plots": False}
    data = arms(2) if data is None else data
    return popmodel.mcmp(model, data=data, quiet=True, **defaults | options)


def simulated(model=ARMS, data=None, **options):
    """The samples of a study with the same seed, by another road."""
    return popmodel.simulate(model, arms() if data is None else data, quiet=True, **options).data


def differences(samples, **options):
    """Each sample's estimate of DRUG: the difference between the arms' means."""
    means = simulated(samples=samples, **options).groupby(["REP", "TRT"]).DV.mean().unstack()
    return (means[1] - means[0]).to_numpy()


def results(folder):
    """Every file but the tasks, by name."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(x.relative_to(folder)): x.read_bytes() for x in files if x.parent.name != "tasks"}
