"""CPU seconds of the alopecia model's maximum-likelihood fit, on one thread, beside the peers'.

    python benchmarks/alopecia.py WORKLOADS [--repeats N] [--peers NAME ...]

WORKLOADS is the folder with the model, its data and `peers.json`. Each of popmodel's times is the
least of the repeats, after a run that compiles. `--peers` runs those through `Rscript`, once.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from popmodel.api.inputs import read_inputs
from popmodel.compiler.engine import Engine
from popmodel.estimation.run import estimate

PEERS = Path(__file__).parent / "peers"
RECORDED_AS = {"msm": "msm", "closed_form": "aggregated_ml"}


def without_prior(workloads: Path, folder: Path) -> Path:
    """With no ETAs, SAEM stands for maximising the exact likelihood."""
    text = (workloads / "alopecia.mod").read_text()
    model = folder / "alopecia.mod"
    model.write_text(re.sub(r"\$PRIOR.*", "$ESTIMATION METHOD=SAEM\n", text, flags=re.DOTALL))
    return model


def whole_process(model: Path, data: Path) -> float:
    """From starting Python to the last result file, with standard errors and decoded states."""
    with TemporaryDirectory() as out:
        options = ["--data", str(data), "--out", out, "--threads", "1", "--quiet"]
        before = os.times()
        subprocess.run([sys.executable, "-m", "popmodel", "fit", str(model), *options], check=True)
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def estimation(model: Path, data: Path, repeats: int) -> tuple[float, float]:
    """The seconds from data in memory to standard errors, as for the closed form, and the -2LL."""
    inputs, seconds = read_inputs(model, data), []
    for _ in range(1 + repeats):
        start = process_time()
        engine = Engine(inputs.model, inputs.dataset)
        found = estimate(engine, inputs.model.estimation, seed=1, decoding=False)
        seconds.append(process_time() - start)
    return min(seconds[1:]), found.final.minus2ll


def peer(name: str, data: Path) -> dict[str, float]:
    command = ["Rscript", str(PEERS / f"alopecia_{name}.R"), str(data)]
    done = subprocess.run(command, capture_output=True, check=True)
    return dict(json.loads(done.stdout.splitlines()[-1]))


def compare(name: str, seconds: float, data: Path, here: bool) -> None:
    recorded = json.loads(data.with_name("peers.json").read_text())["alopecia"]
    runs = {"as recorded": recorded[RECORDED_AS[name]]} | (
        {"here": peer(name, data)} if here else {}
    )
    for where, run in runs.items():
        theirs, minus2ll = run["cpu_seconds"], run["minus2ll"]
        print(f"  {theirs / seconds:.1f} times {name}: {theirs:.2f} s {where}, -2LL {minus2ll:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=list(RECORDED_AS), default=[])
    arguments = parser.parse_args()
    data = arguments.workloads / "alopecia.csv"
    with TemporaryDirectory() as folder:
        model = without_prior(arguments.workloads, Path(folder))
        alone, minus2ll = estimation(model, data, arguments.repeats)
        whole = min([whole_process(model, data) for _ in range(1 + arguments.repeats)][1:])
    print(f"The whole process: {whole:.2f} s, target 50 times msm")
    compare("msm", whole, data, "msm" in arguments.peers)
    print(f"The estimation: {alone:.3f} s, -2LL {minus2ll:.3f}, target 5 times closed_form")
    compare("closed_form", alone, data, "closed_form" in arguments.peers)


if __name__ == "__main__":
    main()
