"""`bias`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import TypeAlias

import numpy as np

from popmodel.api.settings import chosen_seed, whole
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.results.bias import BiasStudy
from popmodel.results.folder import Out
from popmodel.studies.bias import GROUPS, Cohort, bias_tables

Numbers: TypeAlias = float | Sequence[float]
Errors: TypeAlias = Mapping[tuple[int, int], Numbers]

_MOST_RATES = 20_000_000  # Samples times the size of a matrix, which bounds the memory.
_ROUNDING = 1e-9


def bias(
    exposed: Numbers,
    unexposed: Numbers,
    *,
    error_range: Numbers = (0, 0.5),
    error: Errors | None = None,
    exposed_error: Errors | None = None,
    differential: bool = False,
    samples: int = 10_000,
    seed: int | None = None,
    out: Out | None = None,
) -> BiasStudy:
    """Draw rates at which an outcome is misclassified, and find what they do to its odds ratios.

    Args:
        exposed: The true prevalence of each state after the first, among the exposed.
        unexposed: The same among the unexposed.
        error_range: The lowest and highest rate at which a state is taken for each neighbour.
        error: Other ranges or fixed rates, by true and observed state: `{(3, 1): (0, 0.05)}`.
        exposed_error: The same for the exposed alone, which implies `differential`.
        differential: Each group draws its own rates.
        samples: How many sets of rates to draw.
        out: A new or empty folder for the result files, or True for the next numbered one.

    Raises:
        InputError: An argument was refused.
    """
    prevalences = _both_prevalences(unexposed, exposed)
    ranges = _ranges(prevalences.shape[1], error_range, error or {}, exposed_error or {})
    cohort = Cohort(prevalences, ranges, bool(differential or exposed_error))
    samples, seed = _samples(samples, prevalences.shape[1]), chosen_seed(seed)
    figures = {
        "stem": "misclassification",
        **dict(zip(GROUPS, prevalences.tolist(), strict=True)),
        "differential": cohort.differential,
        "samples": samples,
        "seed": seed,
    }
    study = BiasStudy(figures, bias_tables(cohort, samples, seed), {})
    return study if out is None else replace(study, folder=study.save(out))


def _numbers(option: str, given: Numbers) -> Floats:
    try:
        return np.array(given, dtype=float).ravel()
    except (TypeError, ValueError):
        raise InputError(Diagnostic(option, f"{given!r} is not a list of numbers")) from None


def _prevalences(option: str, given: Numbers) -> Floats:
    later = _numbers(option, given)
    if not (len(later) and (later > 0).all() and later.sum() < 1 - _ROUNDING):
        message = "each prevalence must be above 0, and together they must be below 1"
        hint = "give proportions, and leave out the first state, which takes the rest"
        raise InputError(Diagnostic(option, message, hint))
    return np.append(1 - later.sum(), later)


def _both_prevalences(unexposed: Numbers, exposed: Numbers) -> Floats:
    groups = _prevalences("--unexposed", unexposed), _prevalences("--exposed", exposed)
    if len(groups[0]) != len(groups[1]):
        message = f"this gives {len(groups[1])} states, and --unexposed gives {len(groups[0])}"
        raise InputError(Diagnostic("--exposed", message))
    return np.array(groups)


def _range(option: str, given: Numbers) -> Floats:
    ends = _numbers(option, given)
    if not (len(ends) in (1, 2) and 0 <= ends[0] <= ends[-1] <= 1):
        message = "this must be a rate from 0 to 1, or a low and then a high one"
        raise InputError(Diagnostic(option, message))
    return ends[[0, -1]]


def _ranges(states: int, usual: Numbers, shared: Errors, exposed: Errors) -> Floats:
    neighbours = np.eye(states, k=1) + np.eye(states, k=-1)
    ranges = np.array([neighbours[..., None] * _range("--error-range", usual)] * len(GROUPS))
    _change(ranges, "--error", shared)
    _change(ranges[1:], "--exposed-error", exposed)
    refuse(dict.fromkeys(_excesses(ranges)))
    return ranges


def _change(ranges: Floats, option: str, errors: Errors) -> None:
    states = ranges.shape[1]
    for pair, given in errors.items():
        where = f"{option} {str(pair).strip('()').replace(' ', '')}"
        if pair not in permutations(range(1, states + 1), 2):
            message = f"name a true state and another that it is taken for, from 1 to {states}"
            raise InputError(Diagnostic(where, message))
        ranges[:, int(pair[0]) - 1, int(pair[1]) - 1] = _range(where, given)


def _excesses(ranges: Floats) -> Iterator[Diagnostic]:
    """Rescaling or redrawing would quietly change the ranges that were asked for."""
    for group in ranges.sum(axis=2):
        for state, (low, high) in enumerate(group, 1):
            if high > 1 + _ROUNDING or low > 1 - _ROUNDING:
                message = f"they can add up to {high:g}, which leaves no chance of being right"
                yield Diagnostic(f"the error rates of state {state}", message, "narrow the ranges")


def _samples(samples: int, states: int) -> int:
    if whole("samples", samples) > (most := _MOST_RATES // states**2):
        message = f"with {states} states there can be at most {most:,} samples"
        raise InputError(Diagnostic(f"--samples {samples}", message))
    return int(samples)
