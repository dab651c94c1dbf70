"""The bundled examples."""

from collections.abc import Iterator
from difflib import get_close_matches
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import overload

from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.report.page import Grid, Part
from popmodel.report.shown import Shown
from popmodel.results.folder import writing

_FOLDER = Path(str(resources.files("popmodel.examples")))


class Examples(Shown, dict[str, str]):
    """Each example's title, by its name."""

    def _page(self) -> Iterator[Part]:
        yield Grid(["Example", "Model"], "<<", list(self.items()))


@overload
def example() -> Examples: ...
@overload
def example(name: str, *, out: str | PathLike[str] | None = None) -> Path: ...
def example(name: str | None = None, *, out: str | PathLike[str] | None = None) -> Examples | Path:
    """List the examples, or give the path of one's model file.

    With `out`, the model and its data are first copied to that folder.
    """
    # An example's own model has its folder's name. Any others there are variants of it.
    models = {x.stem: x for x in sorted(_FOLDER.glob("*/*.mod")) if x.stem == x.parent.name}
    if name is None:
        return Examples({name: _title(path) for name, path in models.items()})
    if not (model := models.get(name.lower())):
        close = get_close_matches(name.lower(), models, n=1)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(models)}"
        raise InputError(Diagnostic(name, "there is no such example", hint))
    if out is None:
        return model
    folder = Path(out).expanduser()
    with writing(folder):
        _copy(model.parent, folder)
    return folder / model.name


def _title(model: Path) -> str:
    return model.read_text(encoding="utf-8").partition("\n")[0].removeprefix("$PROBLEM").strip()


def _copy(source: Path, folder: Path) -> None:
    files = {folder / path.name: path.read_bytes() for path in source.iterdir() if path.is_file()}
    refuse(
        Diagnostic(str(path), "this file differs from the example's", "move it, or use --out DIR")
        for path, content in files.items()
        if path.exists() and path.read_bytes() != content
    )
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        if not path.exists():
            path.write_bytes(content)
