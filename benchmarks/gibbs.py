"""Effective draws a CPU second of the worst parameter, on one thread, beside the peers'.

    python benchmarks/gibbs.py WORKLOADS [NAME ...] [--draws N] [--peers]

WORKLOADS is the folder with the models, their data and `peers.json`. The time includes the starts,
the burn-in and the diagnostics, but not compiling. `--peers` also runs JAGS (through `Rscript`) and
NumPyro where they are installed.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from time import process_time

import numpy as np

from popmodel.api.inputs import read_inputs
from popmodel.compiler.engine import Engine
from popmodel.estimation.estimate import silent
from popmodel.estimation.gibbs.run import sample
from popmodel.model.model import Estimation

RATE = "min_bulk_ess_per_cpu_second"
PEERS = Path(__file__).parent / "peers"
# Each workload's peer, how many times as fast popmodel is to be, and how to run the peer.
TARGETS = {
    "categorical": ("mhmmbayes", 300, []),
    "alopecia": ("jags", 200, ["Rscript", str(PEERS / "alopecia_jags.R"), "{}", "3000", "500"]),
    "family": ("numpyro", 15, [sys.executable, str(PEERS / "family_numpyro.py"), "{}"]),
}


def timed(engine: Engine, options: Estimation) -> tuple[float, float]:
    """The least bulk ESS, and the CPU seconds."""
    start, seed = process_time(), np.random.SeedSequence(1)
    with np.errstate(all="ignore"):
        found = sample(engine, options, engine.model.parameters.values, seed, silent)
    return float(np.min(found.mixing.ess[found.free])), process_time() - start


def peer_rate(command: list[str], data: Path) -> float | None:
    try:
        done = subprocess.run([x.format(data) for x in command], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return float(json.loads(done.stdout.splitlines()[-1])[RATE])


def milliseconds(call: Callable[[], object], calls: int = 2000) -> float:
    start = process_time()
    for _ in range(calls):
        call()
    return (process_time() - start) / calls * 1e3


def forward_pass(recorded: float, rows: int) -> str:
    text = f"hmmlearn's forward pass {recorded * 1e3:.2f} ms as recorded"
    if find_spec("hmmlearn") is None:
        return text
    from hmmlearn import _hmmc

    densities = np.random.default_rng(1).uniform(size=(rows, 3))
    arguments = np.full(3, 1 / 3), 0.1 + 0.7 * np.eye(3), densities
    return f"{text}, {milliseconds(lambda: _hmmc.forward_scaling(*arguments)):.2f} ms here"


def report(folder: Path, name: str, draws: int | None, peers: bool) -> None:
    inputs = read_inputs(folder / f"{name}.mod", None, None, None, None, estimating=True)
    engine, options = Engine(inputs.model, inputs.dataset), inputs.model.estimation[-1]
    options = replace(options, iterations=draws or options.iterations)
    timed(engine, replace(options, burn_in=20, iterations=10, chains=1))
    (ess, seconds), (peer, times, command) = timed(engine, options), TARGETS[name]
    recorded = json.loads((folder / "peers.json").read_text())[name]
    rate, theirs = ess / seconds, recorded[peer][RATE]
    sweeps = (options.chains or 0) * ((options.burn_in or 0) + (options.iterations or 0))
    print(
        f"{name}: {rate:.0f} a second ({ess:.0f} in {seconds:.1f} s), target {times * theirs:.0f}"
    )
    print(f"  {rate / theirs:.0f} times {peer}'s {theirs:.2f} as recorded")
    if peers and command and (here := peer_rate(command, folder / f"{name}.csv")):
        print(f"  {rate / here:.0f} times its {here:.2f} here")
    print(f"  a sweep {seconds / sweeps * 1e3:.2f} ms, with its share of everything else")
    if "hmmlearn" in recorded:
        before = timed(engine, replace(options, iterations=2))[1]
        kept = (seconds - before) / (options.chains or 0) / (options.iterations or 0)
        print(f"  a sweep after burn-in {kept * 1e3:.2f} ms, with trajectories and diagnostics")
        bare = recorded["hmmlearn"]["forward_kernel_cpu_seconds"]
        print(f"  {forward_pass(bare, inputs.dataset.records)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("names", nargs="*", default=list(TARGETS))
    parser.add_argument("--draws", type=int, help="kept from each chain, in place of NITER")
    parser.add_argument("--peers", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.names:
        report(arguments.workloads, name, arguments.draws, arguments.peers)


if __name__ == "__main__":
    main()
