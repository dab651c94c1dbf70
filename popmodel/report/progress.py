"""What is happening, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from popmodel.estimation.estimate import Progress, silent
from popmodel.runtime.cache import announce


@contextmanager
def shown_progress(quiet: bool, total: int | None = None) -> Iterator[Progress]:
    """Say when compiling starts, and give a `Progress` that draws a bar on a terminal."""
    with closing(_Bar(total)) as bar, announce(None if quiet else bar.say):
        yield bar.update if not quiet and sys.stderr.isatty() else silent


class _Bar:
    """One line that follows the current task, and is wiped when the work is done."""

    def __init__(self, total: int | None) -> None:
        self.total = total
        self.task = ""
        self.line: Any = None

    def update(self, task: str, iteration: int, objective: float | None) -> None:
        if self.line is None or task != self.task:
            self.open(task, iteration)
        if objective is not None:
            self.line.set_postfix_str(f"objective function {objective:.2f}", refresh=False)
        self.line.update(iteration - self.line.n)

    def open(self, task: str, iteration: int) -> None:
        from tqdm import tqdm  # It takes longer to import than a small model takes to fit.

        self.close()
        # Estimation stops on a convergence test, so there is no total to count toward.
        shape = None if self.total else "{desc}: iteration {n} [{elapsed}{postfix}]"
        self.line = tqdm(
            desc=task,
            total=self.total,
            initial=iteration,
            bar_format=shape,
            leave=False,
            miniters=0,
        )
        self.task = task

    def say(self, sentence: str) -> None:
        self.close()
        print(sentence, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self.line is not None:
            self.line.close()
            self.line = None
