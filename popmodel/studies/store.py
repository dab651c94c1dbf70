"""A study's folder, which keeps each finished task so that the same command can resume."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.results.document import document_text, read_document, reading
from popmodel.results.folder import RESULTS, UNFINISHED, Out, writing

MANIFEST = "study.json"
TASKS = "tasks"

Task: TypeAlias = tuple[int, ...]
Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    kind: str
    # Everything that a task's record depends on, under the names that a refusal gives them.
    identity: Mapping[str, str]
    # Whatever else the command wants to find in the folder later.
    description: Mapping[str, object]
    growing: bool = False  # The identity may have entries that the folder's lacks.


@dataclass(frozen=True)
class Store:
    path: Path

    def get(self, task: Task) -> Record | None:
        """None if the task is still to do, as it is when its file has been damaged."""
        try:
            record = json.loads((self.path / _name(task)).read_bytes())
        except (OSError, ValueError):
            return None
        return record if isinstance(record, dict) and record.get("kind") == "task" else None

    def __getitem__(self, task: Task) -> Record:
        if (record := self.get(task)) is None:
            hint = "run the study's command again, which computes what is missing"
            where = str(self.path / _name(task))
            raise InputError(Diagnostic(where, "this is missing or damaged", hint))
        return record

    def put(self, task: Task, record: Record) -> None:
        self.write(_name(task), document_text("task", record))

    def write(self, name: str, content: str | bytes) -> None:
        """The file appears whole or not at all, even if the power fails."""
        draft, final = self.path / UNFINISHED / "draft", self.path / name
        try:
            final.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(final)
        except OSError as error:
            hint = "what was finished is kept: make room, and the same command resumes"
            message = f"cannot write here: {error.strerror}"
            raise InputError(Diagnostic(str(self.path), message, hint)) from error


@contextmanager
def opened(out: Out | None, prefix: str, manifest: Manifest) -> Iterator[Store]:
    """Start or resume a study. The body must write `results.json` last.

    With `out=True` the folder is the last numbered one that holds this study, or else the next.
    """
    with ExitStack() as stack:
        if out is None:
            out = stack.enter_context(TemporaryDirectory(prefix="popmodel-"))
        with writing(Path.cwd() if out is True else Path(out)):
            path = _numbered(prefix, manifest) if out is True else Path(out).expanduser().absolute()
            _check_folder(path)
            made = not path.exists()
            stack.enter_context(_locked(path))
            if resumed := (path / MANIFEST).exists():
                refuse(_changes(path, manifest))
            (path / UNFINISHED).mkdir(exist_ok=True)
            (path / RESULTS).unlink(missing_ok=True)
        store, content = Store(path), {"identity": dict(manifest.identity), **manifest.description}
        try:
            store.write(MANIFEST, document_text(manifest.kind, content))
            yield store
        except BaseException:
            if not resumed and not _has_tasks(path):
                _clear(path, made)
            raise
        shutil.rmtree(path / UNFINISHED, ignore_errors=True)


def read_manifest(folder: Path, kind: str) -> Record:
    return read_document(folder / MANIFEST, kind)


def _name(task: Task) -> str:
    return f"{TASKS}/{'-'.join(map(str, task))}.json"


def _has_tasks(path: Path) -> bool:
    return any((path / TASKS).glob("*.json"))


def _clear(path: Path, made: bool) -> None:
    """With nothing to resume, the folder must not refuse the corrected command."""
    with suppress(OSError):
        (path / MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(path / UNFINISHED)
        shutil.rmtree(path / TASKS)
        if made:
            path.rmdir()


def _check_folder(path: Path) -> None:
    if path.is_file():
        raise InputError(Diagnostic(str(path), "this is a file, not a folder", "name a folder"))
    names = {file.name for file in path.iterdir()} if path.exists() else set()
    barely_begun = TASKS in names and names <= {TASKS, UNFINISHED}
    if names and MANIFEST not in names and not barely_begun:
        hint = "name a new or empty folder, or that of the study to resume"
        raise InputError(Diagnostic(str(path), "this folder is not empty", hint))
    if barely_begun and _has_tasks(path):
        message = f"{MANIFEST} is missing, so nothing says which study these tasks belong to"
        raise InputError(Diagnostic(str(path), message, "name a new or empty folder"))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system releases this lock however the process ends."""
    from filelock import FileLock, Timeout

    (path / TASKS).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path / TASKS / "lock").acquire(blocking=False)
    except Timeout:
        hint = "wait for it, or name another folder"
        raise InputError(Diagnostic(str(path), "another run is using this folder", hint)) from None
    with held:
        yield


def _changes(path: Path, manifest: Manifest) -> Iterator[Diagnostic]:
    with reading(path / MANIFEST):
        before, now = dict(read_manifest(path, manifest.kind)["identity"]), manifest.identity
    names = before if manifest.growing else {**before, **now}
    if changed := [name for name in names if before.get(name) != now.get(name)]:
        listed = "; ".join(changed[:4]) + "; ..." * (len(changed) > 4)
        message = f"this study cannot be resumed, because these have changed: {listed}"
        yield Diagnostic(str(path), message, "undo the change, or name a new folder with --out")


def _numbered(prefix: str, manifest: Manifest) -> Path:
    pattern = re.compile(re.escape(prefix) + r"([0-9]+)")
    taken = {int(hit[1]): at for at in Path.cwd().iterdir() if (hit := pattern.fullmatch(at.name))}
    for number in sorted(taken, reverse=True):
        try:
            refuse(_changes(taken[number], manifest))
        except InputError:
            continue
        return taken[number]
    return Path.cwd() / f"{prefix}{max(taken, default=0) + 1}"
