"""`--inits`: an earlier run's estimates and ETAs as starting points."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isclose, isfinite
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from popmodel.api.adopt import adopt, on_boundary
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.parameters import Entry, Parameters
from popmodel.model.statements import assigned_variables
from popmodel.nonmem.ext import final_estimates
from popmodel.nonmem.phi import final_etas
from popmodel.results.csv_text import read_csv
from popmodel.results.document import document_path, read_document, reading
from popmodel.results.tables import INDIVIDUALS

if TYPE_CHECKING:  # `check` must not load the compiler.
    from popmodel.compiler.engine import Engine

_ROUNDING = 1e-5  # An `.ext` file has six digits.


@dataclass(frozen=True)
class Earlier:
    """One estimate of the earlier run."""

    name: str
    nonmem: str
    value: float


@dataclass(frozen=True)
class Inits:
    path: Path
    estimates: list[Earlier]

    def parameters(self, own: Parameters, estimating: bool) -> tuple[Parameters, list[str]]:
        """The model's parameters with these estimates for the free ones, and notes on the match."""
        found = dict(self._matches(own))
        if not found:
            raise InputError(Diagnostic(str(self.path), "this has none of the model's parameters"))
        values = {place: item.value for place, item in found.items()}
        values |= {**_within_bounds(own, values), **_positive_definite(own, values)}
        notes = list(self._notes(own.entries, found))
        if estimating and (stuck := sorted(on_boundary(own, values))):
            values = {place: values[place] for place in values.keys() - stuck}
            names = ", ".join(own.entries[place].name for place in stuck)
            notes.append(f"--inits has these on a bound, so the model's values are used: {names}.")
        return adopt(own, values, f"--inits {self.path}"), notes

    def etas(self, engine: "Engine") -> Floats | None:
        """The ETAs in the file beside this one, by ID; 0 for a subject or ETA that it lacks."""
        written = self.path.suffix.lower() == ".json"
        path = self.path.with_name(INDIVIDUALS) if written else self.path.with_suffix(".phi")
        if not path.is_file():
            return None
        with reading(path):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            earlier, columns = _individuals(text) if written else final_etas(text)
        rows = {key: row for row, key in enumerate(_subject_keys(earlier))}
        at = [rows.get(key, -1) for key in _subject_keys(engine.dataset.ids)]
        etas = engine.zero_etas()
        mus = _mus(engine) if "PHI(1)" in columns else engine.zero_etas()
        for k, name in enumerate(engine.model.parameters.eta_names):
            if found := [x for x in (name, f"ETA({k + 1})", f"PHI({k + 1})") if x in columns]:
                etas[:, k] = np.append(columns[found[0]], np.nan)[at] - mus[:, k]
        return np.where(np.isfinite(etas), etas, 0.0) if etas.any() else None

    def _matches(self, own: Parameters) -> Iterator[tuple[int, Earlier]]:
        """By name; or by position, where one of the two has no label."""
        usable = [item for item in self.estimates if isfinite(item.value)]
        by_name = {item.name: item for item in usable}
        names = {entry.name for entry in own.entries}
        by_position = {item.nonmem: item for item in usable if item.name not in names}
        for place, entry in enumerate(own.entries):
            item = by_position.get(entry.nonmem)
            if entry.name in by_name:
                yield place, by_name[entry.name]
            elif item and not (_labelled(entry) and _labelled(item)):
                yield place, item

    def _notes(self, entries: Sequence[Entry], found: dict[int, Earlier]) -> Iterator[str]:
        if own := [e.name for k, e in enumerate(entries) if not e.fixed and k not in found]:
            yield f"--inits has no value for {', '.join(own)}."
        used = {item for place, item in found.items() if not entries[place].structural}
        if spare := [item.name for item in self.estimates if item.value and item not in used]:
            yield f"--inits has values that this model has no place for: {', '.join(spare)}."


def read_inits(given: Path) -> Inits:
    path = document_path(given)
    with reading(path):
        if path.suffix.lower() == ".json":
            rows = read_document(path, "fit")["parameters"]
            values = np.array([row["estimate"] for row in rows], dtype=float).tolist()
            names = [(row["name"], row.get("nonmem", row["name"])) for row in rows]
        else:
            estimates = final_estimates(path.read_text(encoding="utf-8-sig", errors="replace"))
            values, names = list(estimates.values()), [(name, name) for name in estimates]
    return Inits(path, [Earlier(*name, value) for name, value in zip(names, values, strict=True)])


def _within_bounds(own: Parameters, values: Mapping[int, float]) -> dict[int, float]:
    """The THETAs that rounding has taken past a bound, put back on it."""
    return {
        place: inside
        for place, theta in enumerate(own.thetas)
        if place in values
        and isclose(
            inside := min(max(values[place], theta.lower), theta.upper),
            values[place],
            rel_tol=_ROUNDING,
        )
    }


def _positive_definite(own: Parameters, values: Mapping[int, float]) -> dict[int, float]:
    """The covariances of each block that rounding has left singular, made slightly smaller."""
    mended: dict[int, float] = {}
    for _, at in (*own.block_places("OMEGA"), *own.block_places("SIGMA")):
        block = np.array([[values.get(place, np.nan) for place in row] for row in at.tolist()])
        if np.isfinite(block).all() and (block.diagonal() > 0).all():
            sd = np.sqrt(block.diagonal())
            least = np.linalg.eigvalsh(block / np.outer(sd, sd))[0]
            if -len(block) * _ROUNDING < least < 1e-12:
                below = at[np.tril_indices(len(at), -1)].tolist()
                mended |= {place: values[place] / (1 + 1e-8 - least) for place in below}
    return mended


def _mus(engine: "Engine") -> Floats:
    """Each subject's MU_n, or 0 where the code has none."""
    assigned, mus = assigned_variables(engine.model.code), engine.zero_etas()
    named = {k: assigned[name] for k in range(mus.shape[1]) if (name := f"MU_{k + 1}") in assigned}
    if named:
        found = engine.tabulate(list(named.values()), engine.model.parameters.values, mus)
        mus[:, list(named)] = found[engine.dataset.starts[:-1]]
    return mus


def _labelled(item: Entry | Earlier) -> bool:
    return item.name not in (item.nonmem, f"THETA({item.nonmem.removeprefix('THETA')})")


def _individuals(text: str) -> tuple[list[str], dict[str, Floats]]:
    frame = read_csv(text)
    etas = {str(name): column.to_numpy() for name, column in frame.items() if name != "ID"}
    return list(map(str, frame["ID"])), etas


def _subject_keys(ids: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each ID without a decimal point, and how often it came before: IDs may reappear."""
    seen: dict[str, int] = {}
    for text in ids:
        whole, _, decimals = text.partition(".")
        key = text if decimals.strip("0") else whole
        seen[key] = seen.get(key, -1) + 1
        yield key, seen[key]
