"""Result folders, which are claimed before the work and never overwritten."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias

from popmodel.model.diagnostics import Diagnostic, InputError

# A folder, or True for the next numbered one in the current folder.
Out: TypeAlias = str | PathLike[str] | Literal[True]

RESULTS = "results.json"
UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Folder:
    """A claimed folder. Its files wait in a subfolder until every one is whole."""

    path: Path

    def append(self, name: str, text: str) -> None:
        waiting = self.path / UNFINISHED / name
        with writing(self.path), waiting.open("a", encoding="utf-8", newline="") as file:
            file.write(text)


@contextmanager
def claim(out: Out, prefix: str) -> Iterator[Folder]:
    """Take a new or empty folder. If the body fails, leave things as they were."""
    with writing(Path.cwd() if out is True else Path(out)):
        path = _numbered(prefix) if out is True else Path(out).expanduser().absolute()
        made = out is True or not path.exists()
        _take(path)
    try:
        yield Folder(path)
        with writing(path):
            _publish(path)
    except BaseException:
        shutil.rmtree(path / UNFINISHED, ignore_errors=True)
        if made:
            with suppress(OSError):
                path.rmdir()
        raise


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write as a refusal."""
    try:
        yield
    except OSError as error:
        message = f"cannot write here: {error.strerror or error}"
        hint = "choose a folder that you may write to, on a disk with room"
        raise InputError(Diagnostic(str(path), message, hint)) from error


def _numbered(prefix: str) -> Path:
    """Make the folder after the highest numbered one, so that the newest is always the last."""
    pattern = re.compile(re.escape(prefix) + r"([0-9]+)")
    taken = (pattern.fullmatch(path.name) for path in Path.cwd().iterdir())
    numbers = count(max((int(match[1]) for match in taken if match), default=0) + 1)
    while True:
        path = Path.cwd() / f"{prefix}{next(numbers)}"
        with suppress(FileExistsError):
            path.mkdir()
            return path


def _take(path: Path) -> None:
    """Of two runs that find the folder empty, only one can make the subfolder."""
    with suppress(FileExistsError):
        path.mkdir(parents=True, exist_ok=True)
        if not any(path.iterdir()):
            (path / UNFINISHED).mkdir()
            return
    message = "this folder is not empty" if path.is_dir() else "this is a file, not a folder"
    hint = "results never overwrite anything: name a new or empty folder"
    raise InputError(Diagnostic(str(path), message, hint))


def _publish(path: Path) -> None:
    """`results.json` comes last, so a folder that has it is complete."""
    waiting = path / UNFINISHED
    for file in sorted(waiting.iterdir(), key=lambda file: file.name == RESULTS):
        file.rename(path / file.name)
    waiting.rmdir()
