"""The result of `simulate`, and how it is saved."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from popmodel.estimation.estimate import Progress, silent
from popmodel.model.model import Model
from popmodel.report.page import Part, count
from popmodel.report.shown import Shown, remarks
from popmodel.results.csv_text import csv_header, csv_rows
from popmodel.results.document import document_text
from popmodel.results.folder import RESULTS, Folder, Out, claim
from popmodel.results.provenance import Provenance
from popmodel.results.tables import SIMULATED, Tables


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SimulatedData(Shown):
    """Simulated replicates of a study.

    A replicate follows from the seed and its number, so it is drawn when it is needed, and saving
    holds one at a time.
    """

    model: Model
    seed: int
    samples: int
    subjects: int
    notes: tuple[str, ...]
    provenance: Provenance
    draw: Callable[[int], pd.DataFrame]  # From a replicate's number, counted from one.
    draw_tables: Callable[[int], Tables]
    folder: Path | None = None

    @cached_property
    def data(self) -> pd.DataFrame:
        """Every replicate's records: the design's columns, then REP, the ETAs and TRUE_STATE."""
        return pd.concat(map(self.draw, self._numbers()), ignore_index=True).apply(_typed)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each `$TABLE` by its file's name, with the replicate's number in the index."""
        drawn: dict[str, dict[int, pd.DataFrame]] = {}
        for number in self._numbers():
            for file, frame in self.draw_tables(number):
                drawn.setdefault(file.name, {})[number] = frame
        return {name: pd.concat(frames, names=["REP", None]) for name, frames in drawn.items()}

    def save(self, out: Out = True) -> Path:
        """Write the result files to a new or empty folder, by default the next numbered one."""
        with claim(out, f"{self.provenance.stem}_simulate") as folder:
            write_simulated(self, folder)
        return folder.path

    def _numbers(self) -> range:
        return range(1, self.samples + 1)

    def _page(self) -> Iterator[Part]:
        sizes = f"{count(self.samples, 'replicate')} of {count(self.subjects, 'subject')}"
        yield [self.model.title] if self.model.title else []
        yield [f"Simulated {sizes}, seed {self.seed}."]
        yield list(remarks(self.notes))


def write_simulated(result: SimulatedData, folder: Folder, progress: Progress = silent) -> None:
    result.provenance.copy_model(folder)
    for number in range(1, result.samples + 1):
        frame = result.draw(number)
        header = _header(result.model, frame) if number == 1 else ""
        folder.append(SIMULATED, header + csv_rows(frame))
        for file, table in result.draw_tables(number):
            folder.append(file.name, file.text(table))
        progress("Simulating", number, None)
    entries = (entry for entry in result.model.parameters.entries if not entry.structural)
    document = {
        "title": result.model.title,
        "seed": result.seed,
        "samples": result.samples,
        "subjects": result.subjects,
        "parameters": [{"name": e.name, "nonmem": e.nonmem, "value": e.value} for e in entries],
        "notes": result.notes,
    }
    folder.append(RESULTS, document_text("simulation", document | result.provenance.document()))


def _header(model: Model, frame: pd.DataFrame) -> str:
    """`$INPUT` reads a header as data, unless it starts with what `$DATA` ignores."""
    header, mark = csv_header(frame), model.data.ignore_character or "#"
    skipped = header[0].isascii() and header[0].isalpha() if mark == "@" else header[0] == mark
    return header if model.data.inputs is None or skipped else mark.replace("@", "#") + header


def _typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Text that the model did not read, and IDs, as numbers if that loses nothing."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    texts = column.mask(column.isin(("", ".", "NA")))
    with suppress(ValueError):
        numbers = pd.to_numeric(texts)
        padded = any(text[:1] == "0" and text[1:2].isdigit() for text in texts.dropna().unique())
        if numbers.nunique() == texts.nunique() and not padded:
            return numbers
    return column
