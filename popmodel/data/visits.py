"""A dataset's visits, and the number of the chain's steps that lead to each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popmodel.data.dataset import Dataset
from popmodel.data.problems import each
from popmodel.data.selection import selected
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.model.model import Chain, Model

TOLERANCE = 0.002  # Of a step: enough for months written as years with four decimals.
MOST_STEPS = 100_000  # Between two visits.
MOST_MISSED = 10_000_000  # Steps without a visit, in all.


@dataclass(frozen=True)
class Visits:
    record: Ints  # Each visit's first record.
    time: Floats
    opens: Bools  # The first visit of a subject, or the first after a reset.


@dataclass(frozen=True)
class Gaps:
    """What leads up to each visit."""

    start: Floats  # The time of the visit before, or the time at which the chain begins.
    steps: Ints


def record_times(dataset: Dataset) -> Floats:
    if "TIME" in dataset.columns:
        return dataset.columns["TIME"]
    return np.arange(1.0, dataset.records + 1) - dataset.starts[dataset.subject_of]


def find_visits(model: Model, dataset: Dataset) -> Visits:
    targets = (target for statement in model.observations for target in statement.targets)
    records = np.flatnonzero(selected(targets, dataset))
    time = record_times(dataset)[records]
    opens = np.diff(np.cumsum(dataset.restarts)[records], prepend=0) != 0
    first = opens | (time != np.roll(time, 1))
    return Visits(records[first], time[first], opens[first])


def find_gaps(chain: Chain, dataset: Dataset, visits: Visits) -> Gaps:
    step, at = chain.transition.step, chain.initial.at
    if "TIME" not in dataset.columns:
        refuse(_needs_time(chain, dataset))
    if "TIME" not in dataset.columns or chain.transition.form == "RATES":
        step = "VISIT"
    start = np.where(visits.opens, visits.time if at is None else at, np.roll(visits.time, 1))
    with np.errstate(all="ignore"):  # Absurd times overflow, and are refused as too many steps.
        gaps = visits.time - start
        if step == "VISIT" or not (gaps > 0).any():
            steps, off = (gaps > 0).astype(float), np.zeros(len(gaps), dtype=bool)
        else:
            size = step or gaps[gaps > 0][0]
            steps = np.rint(gaps / size) if step else (gaps > 0).astype(float)
            off = (np.abs(gaps / size - steps) > TOLERANCE) | ((steps == 0) & ~visits.opens)
    refuse(_bad_gaps(chain, dataset, visits, start, steps, off))
    if (missed := np.maximum(steps - 1, 0).sum()) > MOST_MISSED:
        message = f"the visits leave {missed:,.0f} steps between them; the limit is {MOST_MISSED:,}"
        raise InputError(Diagnostic(chain.transition.span, message, "use a longer STEP"))
    return Gaps(start, steps.astype(np.int64))


def _needs_time(chain: Chain, dataset: Dataset) -> Iterator[Diagnostic]:
    cause = f"needs a TIME column, and {dataset.name} has none"
    hint = "remove it, or name the column with TIME=name in $DATA"
    if chain.transition.form == "RATES":
        yield Diagnostic(chain.transition.span, f"RATES {cause}", "name it with TIME=name in $DATA")
    if chain.transition.step not in (None, "VISIT"):
        yield Diagnostic(chain.transition.span, f"STEP={chain.transition.step:.15g} {cause}", hint)
    if chain.initial.at is not None:
        yield Diagnostic(chain.initial.span, f"AT={chain.initial.at:.15g} {cause}", hint)


def _bad_gaps(
    chain: Chain, dataset: Dataset, visits: Visits, start: Floats, steps: Floats, off: Bools
) -> Iterator[Diagnostic]:
    def problems(wrong: Bools, cause: str, hint: str) -> Iterator[Diagnostic]:
        def describe(visit: int) -> Diagnostic:
            since = "AT=" if visits.opens[visit] else ""
            gap = f"the gap from {since}{start[visit]:.15g} to {visits.time[visit]:.15g}"
            return dataset.problem(visits.record[visit], "TIME", f"{gap} {cause}", hint)

        return each(wrong, describe)

    step, early = chain.transition.step, visits.time < start
    hint = "no visit can come before the one above it, or before $INITIAL's AT"
    yield from problems(early, "runs backward", hint)
    hint = "use a longer STEP, or correct the time"
    yield from problems(steps > MOST_STEPS, f"is more than {MOST_STEPS:,} steps", hint)
    if not (off := off & ~early).any():
        return
    if step is None:
        first = np.argmax(visits.time > start)
        cause = f"differs from the first gap, {visits.time[first] - start[first]:.12g}"
        hint = "add STEP=number to $TRANSITION for the time that a step takes, or STEP=VISIT"
    else:
        cause = f"is not a multiple of STEP={step:.15g}"
        hint = "correct the time, choose a STEP that divides every gap, or use STEP=VISIT"
    yield from problems(off, cause, hint)
