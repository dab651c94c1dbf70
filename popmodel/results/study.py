"""The results of `sse` and `mcmp`, and how they are saved and opened."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO, StringIO
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.report import study_plots
from popmodel.report.page import Part
from popmodel.report.shown import Shown
from popmodel.report.studies import mcmp_page, sse_page
from popmodel.results.csv_text import csv_text, read_ids
from popmodel.results.document import document_text
from popmodel.results.folder import RESULTS, UNFINISHED, Out, claim, writing
from popmodel.results.tables import SUMMARY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_READERS: dict[str, Callable[[list[str]], object]] = {
    "b": lambda cells: [cell == "True" for cell in cells],
    "i": lambda cells: list(map(int, cells)),
    "f": lambda cells: [float(cell) if cell else nan for cell in cells],
    "O": lambda cells: list(map(str, read_ids(cells))),
}


@dataclass(frozen=True, repr=False, eq=False)
class Study(Shown):
    """Each key of `results.json`, and each table, is also an attribute."""

    KIND: ClassVar[str]
    PLOTS: ClassVar[Mapping[str, study_plots.Plot]]

    figures: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]  # An empty one has no file.
    files: Mapping[str, str]  # The text of PsN's files, and of the models.
    folder: Path | None = None

    def __getattr__(self, name: str) -> Any:
        for found in (vars(self).get("tables", {}), vars(self).get("figures", {})):
            if name in found:
                return found[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables, *self.figures]

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes."""
        return [name for name, plot in self.PLOTS.items() if plot.possible(self.tables)]

    def plot(self, name: str = "") -> "Figure":
        """One of `plots`, by default the first, as a matplotlib figure."""
        if (name := name or next(iter(self.plots), "")) not in self.plots:
            hint = f"it has {', '.join(self.plots) or 'none'}"
            raise InputError(Diagnostic(name or "plot", "this study has no such plot", hint))
        return self.PLOTS[name].draw(self.figures, self.tables)

    def save(self, out: Out = True) -> Path:
        """Write the results to a new or empty folder. Only a study run with `out` can resume."""
        with claim(out, f"{self.figures['stem']}_{self.KIND}") as folder, writing(folder.path):
            for name, content in self.contents(plots=True):
                path = folder.path / UNFINISHED / name
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
        return folder.path

    def contents(self, plots: bool) -> Iterator[tuple[str, bytes]]:
        """Each file of the folder, with `results.json` last."""
        filled = {name: frame for name, frame in self.tables.items() if len(frame)}
        yield from ((f"{name}.csv", csv_text(frame).encode()) for name, frame in filled.items())
        yield from ((name, text.encode()) for name, text in self.files.items())
        yield SUMMARY, f"{self}\n".encode()
        for name in self.plots if plots else ():
            self.plot(name).savefig(image := BytesIO(), format="png")
            yield f"{name}.png", image.getvalue()
        kinds = {name: "".join(map(_kind, frame.dtypes)) for name, frame in self.tables.items()}
        layout = {"tables": kinds, "files": list(self.files)}
        yield RESULTS, document_text(self.KIND, {**self.figures, **layout}).encode()

    @classmethod
    def read(cls, document: Mapping[str, Any], folder: Path) -> Self:
        def text(name: str) -> str:
            # An edited list must not make `save` write outside its folder.
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{name} is not in the folder")
            return (folder / name).read_text(encoding="utf-8-sig")

        tables = {
            name: _table(text(f"{name}.csv"), kinds) if kinds else pd.DataFrame()
            for name, kinds in document["tables"].items()
        }
        skipped = ("format", "kind", "tables", "files")
        figures = {key: value for key, value in document.items() if key not in skipped}
        return cls(figures, tables, {name: text(name) for name in document["files"]}, folder)


class SseStudy(Study):
    """Its tables are `raw_results`, `summary`, `fits`, `comparisons`, `recovery` and `power`."""

    KIND = "sse"
    PLOTS = study_plots.SSE

    def _page(self) -> Iterable[Part]:
        return sse_page(self.figures, self.tables)


class McmpStudy(Study):
    """Its tables are `power`, `individuals` and `estimates`; its answer `subjects_for_target`."""

    KIND = "mcmp"
    PLOTS = study_plots.MCMP

    def _page(self) -> Iterable[Part]:
        return mcmp_page(self.figures, self.tables)


def _kind(dtype: Any) -> str:
    return str(dtype.kind) if dtype.kind in _READERS else "O"


def _table(text: str, kinds: str) -> pd.DataFrame:
    cells = pd.read_csv(StringIO(text), dtype=object, na_filter=False).to_dict("list")
    columns = zip(cells.items(), kinds, strict=True)
    return pd.DataFrame({name: _READERS[kind](column) for (name, column), kind in columns})
