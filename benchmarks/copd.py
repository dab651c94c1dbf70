"""The COPD example's speed and memory, beside TMB's. Run it on an idle machine.

    python benchmarks/copd.py [--tmb BUILD_FOLDER] [--seeds N]

`--tmb` needs `Rscript` with the packages TMB, RcppEigen and jsonlite. The template is compiled into
the folder the first time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

import popmodel
from popmodel.api.inputs import read_inputs
from popmodel.compiler.engine import Engine

HERE = Path(__file__).parent
MODEL = HERE.parent / "examples" / "copd" / "copd.mod"


class Run(NamedTuple):
    whole: float
    estimation: float
    megabytes: float
    minus2ll: float


def command(model: Path, *options: object) -> Run:
    """`popmodel fit` as a process of its own."""
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "popmodel", "fit", model, "--quiet", "--out", out, *options]
        start = perf_counter()
        _, _, usage = os.wait4(subprocess.Popen(list(map(str, words))).pid, 0)
        whole, results = perf_counter() - start, json.loads(Path(out, "results.json").read_text())
    return Run(whole, results["seconds"], usage.ru_maxrss / 1024, results["minus2ll"])


def best(*arguments: object, repeats: int = 3) -> Run:
    return min(command(*arguments) for _ in range(repeats))  # type: ignore[arg-type]


def kernel_nanoseconds() -> float:
    inputs = read_inputs(MODEL)
    engine, times = Engine(inputs.model, inputs.dataset), []
    etas = 0.2 * np.random.default_rng(1).normal(size=(inputs.dataset.subjects, 5, 512))
    for _ in range(8):
        start = perf_counter()
        engine.value.run(inputs.model.parameters.values, etas)
        times.append(perf_counter() - start)
    return min(times) / (inputs.dataset.records * 512) * 1e9


def tmb_seconds(build: Path) -> float:
    words = ["Rscript", HERE / "peers" / "copd_tmb.R", MODEL.with_suffix(".csv"), "true", build]
    done = subprocess.run(words, capture_output=True, check=True)
    found = json.loads(done.stdout)
    return found["cpu_seconds"] + found["standard_error_seconds"]["cpu"]


def rows(scratch: Path, tmb: Path | None, seeds: int) -> Iterator[tuple[str, str]]:
    os.environ["POPMODEL_CACHE"] = str(scratch / "cache")
    first, one = command(MODEL, "--threads", 1), best(MODEL, "--threads", 1)
    yield "Warm-up after installing", f"{first.whole - one.whole:.0f} s"
    yield "Whole process, one thread", f"{one.whole:.2f} s, {one.megabytes:.0f} MB"
    if tmb:
        peer = tmb_seconds(tmb)
        yield "TMB's fit and standard errors", f"{peer:.0f} s, {peer / one.whole:.0f} times as long"
    two = best(MODEL, "--threads", 2)
    same = "identical" if two.minus2ll == one.minus2ll else "different"
    ratio = one.estimation / two.estimation
    yield "Estimation on two threads", f"{ratio:.2f} times as fast, with {same} results"
    edited = scratch / "edited.mod"
    edited.write_text(MODEL.read_text().replace("LOG(2)", "0.69315"))
    after = command(edited, "--threads", 1, "--data", MODEL.with_suffix(".csv"))
    waiting = after.whole - after.estimation - (one.whole - one.estimation)
    yield "Compiling after an edit", f"{waiting:.2f} s"
    yield "Kernel, for a record and a draw", f"{kernel_nanoseconds():.2f} ns"
    data = popmodel.simulate(MODEL, subjects=5000, out=scratch / "large", quiet=True).folder
    large = command(MODEL, "--threads", 1, "--data", data / "simulated.csv")
    ratios = large.whole / one.whole, large.estimation / one.estimation
    text = "{:.1f} times the time ({:.1f} times the estimation)".format(*ratios)
    yield "5,000 subjects", f"{text}, {large.megabytes:.0f} MB"
    fits = [popmodel.fit(MODEL, seed=seed, quiet=True) for seed in range(seeds)]
    found, claimed = [x.minus2ll for x in fits], np.mean([x.ofv_mc_se for x in fits])
    spread = f"mean {np.mean(found):.2f}, SD {np.std(found, ddof=1):.2f} (reported {claimed:.2f})"
    yield f"-2 log-likelihood over {seeds} seeds", spread


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tmb", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), options.tmb, options.seeds):
            print("| {} | {} |".format(*row), flush=True)
