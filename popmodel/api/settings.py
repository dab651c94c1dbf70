"""The counts that every run takes: checked, and given their defaults."""

import os
from numbers import Integral

from popmodel.model.diagnostics import Diagnostic, InputError

DEFAULT_SEED = 1


def whole(option: str, value: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        message = f"this must be a whole number, {least} or more"
        raise InputError(Diagnostic(f"--{option} {value}", message))
    return int(value)


def chosen_seed(*seeds: int | None) -> int:
    """The first that is given, or a constant, so that every run repeats."""
    return whole("seed", next((seed for seed in seeds if seed is not None), DEFAULT_SEED), 0)


def chosen_threads(threads: int | None) -> int:
    if threads is not None:
        return whole("threads", threads)
    # A cluster's scheduler may allow fewer cores than the machine has.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
