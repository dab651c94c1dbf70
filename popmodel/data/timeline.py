"""The rows that a kernel runs through: the records, and the chain's steps between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from popmodel.data.dataset import Dataset
from popmodel.data.first_states import first_states
from popmodel.data.visits import Gaps, Visits, find_gaps, find_visits, record_times
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.diagnostics import refuse
from popmodel.model.model import Model


@dataclass(frozen=True)
class Timeline:
    """One row for each record, and an added row for each step that no record can carry.

    On a row the chain first begins or moves (never both), and then the record is observed.
    """

    starts: Ints  # Each subject's first row, then the number of rows.
    record: Ints  # The record whose columns the row takes.
    real: Bools  # False on an added row.
    time: Floats  # The row's TIME. Without a TIME column, the subject's records count from 1.
    begins: Bools  # The chain starts, or starts again, from its initial probabilities.
    moves: Bools  # The chain takes one step or, under RATES, runs through one interval.
    visits: Bools  # The first record of a visit.
    first_state: Floats  # Under `$INITIAL OBSERVED`, the state (from 1) where `begins`; else 0.
    elapsed: Floats  # On a row that moves, the length of the step or interval; else 0.
    until: Floats  # On a row that moves, the time at which that ends; else the row's time.


class _Added(NamedTuple):
    """The added rows. Those that stand before one record are in order."""

    before: Ints  # The record that the row stands before.
    record: Ints
    time: Floats
    begins: Bools  # Every other added row moves.
    elapsed: Floats
    until: Floats


class _Moves(NamedTuple):
    """The records that carry a move of their own."""

    record: Ints
    elapsed: Floats


_NONE, _EMPTY = np.zeros(0, dtype=np.int64), np.zeros(0)
_NO_MOVES = _Moves(_NONE, _EMPTY)
_NOT_ADDED = _Added(_NONE, _NONE, _EMPTY, _EMPTY > 0, _EMPTY, _EMPTY)


def timeline(model: Model, dataset: Dataset) -> Timeline:
    visits, chain = find_visits(model, dataset), model.chain
    if chain is None:
        return _merged(dataset, visits, dataset.starts[:-1], _NO_MOVES, _NOT_ADDED)
    gaps, at_start = find_gaps(chain, dataset, visits), chain.transition.covariates == "START"
    lay_out = _intervals if chain.transition.form == "RATES" else _steps
    moves, added = lay_out(dataset, visits, gaps, at_start)
    if model.kinetics:
        added = _within_kinetics(dataset, added)
    rows = _merged(dataset, visits, visits.record[gaps.steps == 0], moves, added)
    if chain.initial.form == "OBSERVED":
        rows.first_state[rows.begins] = first_states(model, chain, dataset, visits)
    return rows


def _within_kinetics(dataset: Dataset, added: _Added) -> _Added:
    """Compartments exist only from a subject's first record or reset on, so no row precedes it."""
    opening = dataset.restarts[added.before]
    early = np.zeros(dataset.records, dtype=bool)
    early[added.before[opening & (added.time < record_times(dataset)[added.before])]] = True
    hint = "add a record with EVID=2 at that time, where the compartments start too"
    refuse(
        dataset.problems(early, "TIME", lambda time: f"{time:.15g} is after $INITIAL's AT", hint)
    )
    return added._replace(before=added.before + opening)


def _intervals(
    dataset: Dataset, visits: Visits, gaps: Gaps, at_start: bool
) -> tuple[_Moves, _Added]:
    """In continuous time, an interval ends at every record whose time is new."""
    early = visits.opens & (gaps.steps > 0)
    beginnings = _beginnings(dataset, visits.record[early], gaps.start[early], at_start)
    time, restarts = record_times(dataset), dataset.restarts
    run = np.cumsum(restarts) - 1
    # The times between which the chain runs. A run without visits has none.
    first, last = np.full((2, run[-1] + 1), np.inf)
    first[run[visits.record[visits.opens]]] = gaps.start[visits.opens]
    closes = np.roll(visits.opens, -1)
    last[run[visits.record[closes]]] = visits.time[closes]
    since = np.maximum(np.where(restarts, -np.inf, np.roll(time, 1)), first[run])
    ends = np.flatnonzero((time > since) & (time <= last[run]))
    elapsed = time[ends] - since[ends]
    if not at_start:
        return _Moves(ends, elapsed), beginnings
    never = np.zeros(len(ends), dtype=bool)
    moves = _Added(ends, ends - ~restarts[ends], since[ends], never, elapsed, time[ends])
    return _NO_MOVES, _Added._make(map(np.concatenate, zip(beginnings, moves, strict=True)))


def _beginnings(dataset: Dataset, visit: Ints, at: Floats, at_start: bool) -> _Added:
    zeros = np.zeros(len(visit))
    before, record = _neighbours(dataset, visit, at, zeros, at_start)
    return _Added(before, record, at, zeros == 0, zeros, at)


def _steps(dataset: Dataset, visits: Visits, gaps: Gaps, at_start: bool) -> tuple[_Moves, _Added]:
    """In discrete time, a visit carries the step that reaches it, unless that reads its start."""
    own = (gaps.steps > 0) & (not at_start)
    lengths = (visits.time - gaps.start) / np.maximum(gaps.steps, 1)
    moves = _Moves(visits.record[own], lengths[own])
    early = visits.opens & (gaps.steps > 0)  # The chain begins before the visit.
    counts = early + np.maximum(gaps.steps - (not at_start), 0)
    visit = np.repeat(np.arange(len(counts)), counts)
    # Each row's step within its gap, from 1; 0 for the row that begins the chain.
    step = np.arange(len(visit)) - (np.cumsum(counts) - counts)[visit] + ~early[visit]
    start, end = gaps.start[visit], visits.time[visit]
    time = start + np.maximum(step - at_start, 0) * lengths[visit]
    # Three steps of 0.1 must end at 0.3, both for the code and beside a record at that time.
    size = np.maximum(np.abs(start), np.abs(end))
    scale = 10.0 ** np.clip(13 - np.floor(np.log10(size)), 0, 22)
    time = np.where(time == start, start, np.rint(time * scale) / scale)
    slack = np.minimum(1e-13 * size, lengths[visit] / 4)
    before, record = _neighbours(dataset, visits.record[visit], time, slack, at_start)
    nearest = record_times(dataset)[record]
    time = np.where(abs(nearest - time) <= slack, nearest, time)
    elapsed = np.where(step == 0, 0.0, lengths[visit])
    return moves, _Added(before, record, time, step == 0, elapsed, time + at_start * elapsed)


def _neighbours(
    dataset: Dataset, visit: Ints, time: Floats, slack: Floats, at_start: bool
) -> tuple[Ints, Ints]:
    """The record that each added row stands before, and the one whose columns it takes."""
    restarts = dataset.restarts
    run = np.cumsum(restarts) - 1
    # Complex numbers sort by their real part first, so one search stays within each run.
    keys = run + 1j * record_times(dataset)
    if not at_start:
        before = np.searchsorted(keys, run[visit] + 1j * (time - slack))
        return before, before
    before = np.searchsorted(keys, run[visit] + 1j * (time + slack), side="right")
    before = np.minimum(before, visit)
    return before, np.maximum(before - 1, np.flatnonzero(restarts)[run[visit]])


def _merged(
    dataset: Dataset, visits: Visits, begins: Ints, moves: _Moves, added: _Added
) -> Timeline:
    def flags(records: Ints, on_added: Bools | bool) -> Bools:
        flagged = np.zeros(dataset.records, dtype=bool)
        flagged[records] = True
        return np.insert(flagged, added.before, on_added)

    records = np.arange(dataset.records)
    owners = np.sort(dataset.subject_of[added.record])
    elapsed = np.zeros(dataset.records)
    elapsed[moves.record] = moves.elapsed
    return Timeline(
        starts=dataset.starts + np.searchsorted(owners, np.arange(dataset.subjects + 1)),
        record=np.insert(records, added.before, added.record),
        real=flags(records, False),
        time=np.insert(record_times(dataset), added.before, added.time),
        begins=flags(begins, added.begins),
        moves=flags(moves.record, ~added.begins),
        visits=flags(visits.record, False),
        first_state=np.zeros(dataset.records + len(added.time)),
        elapsed=np.insert(elapsed, added.before, added.elapsed),
        until=np.insert(record_times(dataset), added.before, added.until),
    )
