"""Threads over subjects. A subject's results never depend on which thread computed them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from os import getpid
from typing import Any

import numpy as np

from popmodel.model.arrays import Floats, Ints

# In rows times draws. Less is not worth waking a thread for; more keeps Ctrl-C waiting.
_LEAST_WORK, _MOST_WORK = 2e4, 2e7


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(threads)


def spread(
    driver: Callable[..., None], subjects: Ints, work: Floats | Ints, threads: int, *arguments: Any
) -> None:
    """Call `driver(part, *arguments)` on parts of `subjects` that take about equal `work`."""
    total = float(work.sum())
    count = max(min(threads, total // _LEAST_WORK), -(total // -(_MOST_WORK * threads)), 1)
    count = int(min(len(subjects), count * threads if total > _MOST_WORK * threads else count))
    # Dealing the subjects out in turn also evens out differences that `work` does not show.
    parts = [np.ascontiguousarray(subjects[k::count]) for k in range(count)]
    if threads == 1 or count <= 1:
        for part in parts:
            driver(part, *arguments)
        return
    pool = _pool(threads - 1, getpid())
    futures = [pool.submit(driver, part, *arguments) for part in parts[1:]]
    try:
        driver(parts[0], *arguments)
        for part, future in reversed(list(zip(parts[1:], futures, strict=True))):
            if future.cancel():
                driver(part, *arguments)
        for future in futures:
            if not future.cancelled():
                future.result()
    finally:
        for future in futures:
            future.cancel()
