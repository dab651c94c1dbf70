"""The columns that kernels read, row by row, and the facts about them that shape the code."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from popmodel.compiler.doses import dose_flags
from popmodel.compiler.graph import Graph, Node
from popmodel.data.dataset import Dataset
from popmodel.data.selection import selected
from popmodel.data.timeline import Timeline, timeline
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.model import Model

# Above this many rows in one subject, a full vector of draws would need too much memory.
_LONG_SUBJECT = 100_000


class Pattern(NamedTuple):
    """How the chain runs over the rows."""

    restarts: bool  # It may begin on a row other than a subject's first.
    regular: bool  # It begins on each subject's first row, and moves on every other.
    gaps: bool  # It may begin or move on a row that is not a visit.


@dataclass(frozen=True)
class Shape:
    """All that the compiler knows of the data. Data of one shape share their machine code."""

    # For each column: its one value, or whether it changes between a subject's rows.
    kinds: tuple[tuple[str, float | Literal["covariate", "column"]], ...]
    pattern: Pattern
    long: bool

    def nodes(self, graph: Graph) -> dict[str, Node]:
        nodes = {
            name: graph.node(kind, data=name) if isinstance(kind, str) else graph.lift(kind)
            for name, kind in self.kinds
        }
        return {"closes": nodes["visits"], **nodes}


class Inputs:
    """The data's columns under their own upper-case names, and flags under lower-case ones."""

    def __init__(self, model: Model, dataset: Dataset) -> None:
        self.timeline = rows = timeline(model, dataset)
        self.starts = rows.starts
        data = {name: values[rows.record] for name, values in dataset.columns.items()}
        if "TIME" in data:
            data["TIME"] = rows.time
        first = dataset.starts[:-1]
        newind = np.full(dataset.records, 2.0)
        newind[first] = first > 0
        # An added row counts as a first record only if it stands before the subject's first.
        passed = np.cumsum(rows.real) - rows.real > rows.record
        observable = rows.real & dataset.observable[rows.record]
        flags: dict[str, Any] = {
            "real": rows.real,
            "observable": observable,
            "begins": rows.begins,
            "moves": rows.moves,
            "visits": rows.visits,
            "closes": _closes(model, dataset, rows),
            "first state": rows.first_state,
            **{f"known {name}": ~np.isnan(values) for name, values in data.items()},
        }
        data["newind"] = np.where(passed, 2.0, newind[rows.record])
        if model.chain and model.chain.transition.form == "RATES":
            data |= {"elapsed": _elapsed(rows), "time": np.where(rows.moves, rows.until, rows.time)}
            flags["arrives"] = _arrives(model, dataset, rows)
            flags["restart"] = rows.begins | np.isin(np.arange(len(rows.real)), self.starts)
        if model.kinetics:
            data["time"] = rows.time
            flags |= dose_flags(model.kinetics, dataset, rows)
        if "L2" in data:
            flags["new L2"] = _new_groups(data["L2"], self.starts)
        self._columns: dict[str, Floats] = {**data, **flags}
        kinds = {name: self._kind(values) for name, values in self._columns.items()}
        for name, values in flags.items():
            if (values == values[0]).all():
                kinds[name] = float(values[0])
        if np.array_equal(flags["closes"], rows.visits):
            del kinds["closes"]
        opening = rows.begins[self.starts[:-1]]
        restarts = bool(rows.begins.sum() > opening.sum())
        pattern = Pattern(
            restarts=restarts,
            regular=not restarts and bool(opening.all() and (rows.begins | rows.moves).all()),
            gaps=bool(((rows.begins | rows.moves) & ~rows.visits).any()),
        )
        long = bool(np.diff(self.starts).max() > _LONG_SUBJECT)
        self.shape = Shape(tuple(sorted(kinds.items())), pattern, long)

    def column(self, name: Hashable) -> Floats:
        """A column by name. Any other name is a marker, whose value is zero."""
        return self._columns[name] if isinstance(name, str) else np.zeros(self.starts[-1])

    def _kind(self, values: Floats) -> float | Literal["covariate", "column"]:
        changes = values[1:] != values[:-1]
        changes[self.starts[1:-1] - 1] = False
        return "column" if changes.any() else "covariate"


def _visit_rows(model: Model, dataset: Dataset, rows: Timeline) -> tuple[Ints, Ints]:
    """The rows that belong to visits, and the visit of each, from zero."""
    targets = (target for statement in model.observations for target in statement.targets)
    inside = np.flatnonzero(rows.real & selected(targets, dataset)[rows.record])
    return inside, np.cumsum(rows.visits)[inside] - 1


def _closes(model: Model, dataset: Dataset, rows: Timeline) -> Bools:
    """The last row of each visit."""
    inside, visits = _visit_rows(model, dataset, rows)
    closes = np.zeros_like(rows.visits)
    closes[inside[np.diff(visits, append=-1) != 0]] = True
    return closes


def _elapsed(rows: Timeline) -> Floats:
    """If each subject's intervals are all alike, that length on all its rows, so that it needs
    only one matrix exponential. Otherwise zero where the chain does not move."""
    longest = np.maximum.reduceat(rows.elapsed, rows.starts[:-1])
    even = np.repeat(longest, np.diff(rows.starts))
    return even if (even == rows.elapsed)[rows.moves].all() else rows.elapsed


def _arrives(model: Model, dataset: Dataset, rows: Timeline) -> Bools:
    """The moves that end at a visit with something observed."""
    targets = [target for statement in model.observations for target in statement.targets]
    known = (selected([x], dataset) & ~np.isnan(dataset.columns[x.column.name]) for x in targets)
    inside, visits = _visit_rows(model, dataset, rows)
    seen = np.bincount(visits, np.any(list(known), axis=0)[rows.record[inside]]) > 0
    times = np.append(np.where(seen, rows.time[rows.visits], np.nan), np.nan)
    return rows.moves & (rows.until == times[np.cumsum(rows.visits) - rows.visits])


def _new_groups(items: Floats, starts: Ints) -> Bools:
    """The first row of each run with one L2 value, whose observations share their EPS."""
    new = items != np.roll(items, 1)
    new[starts[:-1]] = True
    return new
