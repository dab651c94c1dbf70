"""Whole fits, from each file's own initial estimates."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import popmodel
from nonmem_corpus.cases import Case, Result


def fitted(case: Case) -> Result:
    fit = case.fit(case.model())
    own = fit.parameters[~fit.parameters["fixed"]].set_index("nonmem")["se"]
    listed = case["standard_errors"] or {}
    ratios = np.array([own[name] / se for name, se in listed.items() if se and name in own.index])
    return {
        "difference": fit.ofv - case["ofv"],
        "own": fit.ofv_mc_se,
        "converged": fit.converged,
        "seconds": fit.seconds,
        # A standard error that only NONMEM gives makes both NaN.
        "errors": [float(ratios.min()), float(ratios.max())] if len(ratios) else None,
    }


def workload(model: Path) -> Result:
    """The whole process is timed second, so it finds the model compiled."""
    fit = popmodel.fit(model, threads=1, quiet=True)
    runs = json.loads(model.with_name("timings.json").read_text())["runs"]
    peers = {x["peer"]: x for x in runs if (x["case"], x["method"]) == (model.stem, "focei")}
    return {
        "ofv": fit.ofv,
        "seconds": fit.seconds,
        "process": _process_seconds(model),
        "openpmx": peers["OpenPMX"]["fit_cpu_s"],
        "nlmixr2": peers["nlmixr2"].get("whole_process_cpu_s"),
    }


def _process_seconds(model: Path) -> float:
    before = os.times()
    with tempfile.TemporaryDirectory() as out:
        options = ["--threads", "1", "--quiet", "--out", out]
        subprocess.run([sys.executable, "-m", "popmodel", "fit", model, *options], check=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
