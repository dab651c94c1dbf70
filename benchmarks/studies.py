"""The cost of `sse` and `mcmp` on the COPD example, in CPU seconds and memory on one core.

usage: python benchmarks/studies.py [sse] [mcmp] [memory]
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import popmodel

COPD, GRADES = (str(popmodel.example(name)) for name in ("copd", "grades"))


def cost(*arguments: str) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of one whole command."""
    with TemporaryDirectory() as scratch:
        options = ["--threads=1", "--quiet", f"--out={Path(scratch, 'run')}"]
        child = subprocess.Popen([sys.executable, "-m", "popmodel", *arguments, *options])
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"popmodel {' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def sse() -> None:
    few, many = (cost("sse", COPD, f"--samples={count}", "--no-plots")[0] for count in (1, 11))
    print(f"sse: {(many - few) / 10:.2f} s for each further sample, {few:.1f} s for the first")


def mcmp() -> None:
    fit = cost("fit", COPD)[0]
    options = "--reduced-fix=SLP=0", "--stratify-on=TRT", "--subjects=5000"
    seconds, megabytes = cost("mcmp", f"--full-model={COPD}", *options)
    print(f"mcmp: {seconds:.1f} s, or {seconds / fit:.1f} fits of {fit:.1f} s; {megabytes:.0f} MB")


def memory() -> None:
    for count in (20, 400):
        megabytes = cost("sse", GRADES, f"--samples={count}", "--no-plots")[1]
        print(f"memory: {megabytes:.0f} MB for {count} samples")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sse, mcmp, memory)}
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"there is no part {', '.join(unknown)}\n{__doc__}")
    cost("sse", COPD, "--samples=1", "--no-plots")  # Fills the cache of machine code.
    for name in sys.argv[1:] or parts:
        parts[name]()
