"""Paths in a model, rewritten so that they resolve from another folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.translation.editing import Edit, replacing

_INCLUDE = re.compile(r"""^[ \t]*\$?INCLUDE[ \t]+("[^"\n]+"|'[^'\n]+'|[^\s;]+)""", re.I | re.M)


def relocation(model: Model, data: Path | None, folder: Path) -> Iterator[Edit]:
    """For the data file and each included file. `data` replaces the file of `$DATA`."""
    home = model.path.parent if model.path else Path()
    moved = home.resolve() != folder.resolve()
    if (span := model.data.span) and model.data.path:
        own = Path(model.data.path.replace("\\", "/"))
        if data and data.resolve() != (home / own).resolve():
            yield replacing(span, path_text(data, folder))
        elif moved and not own.is_absolute():
            yield replacing(span, path_text(home / own, folder))
    for found in _INCLUDE.finditer(model.source.text):
        included = home / found[1].strip("\"'").replace("\\", "/")
        if moved and included.is_file():
            yield Edit(*found.span(1), path_text(included, folder))


def path_text(path: Path, folder: Path) -> str:
    """Relative where possible, and in quotes where the path would read as anything else."""
    path = path.parent.resolve() / path.name
    try:
        text = Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # On another drive.
        text = path.as_posix()
    if re.fullmatch(r"[\w/-]*\.[\w./-]+", text):
        return text
    quote = "'" if '"' in text else '"'
    if quote in text or not text.isprintable():
        raise InputError(Diagnostic(repr(text), "a model cannot hold this path", "rename the file"))
    return quote + text + quote
