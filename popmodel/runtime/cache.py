"""The disk cache of machine code. It only ever saves time: any entry may be missing or damaged."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace

from platformdirs import user_cache_path

_listeners: list[Callable[[str], None]] = []
_clock = SimpleNamespace(seconds=0.0)
_CHECKSUM = hashlib.sha256().digest_size


@contextmanager
def announce(callback: Callable[[str], None] | None) -> Iterator[None]:
    """Inside this, `callback` is told once about each kind of compilation that starts."""
    told: set[str] = set()

    def listener(message: str) -> None:
        if callback and message not in told:
            told.add(message)
            callback(message)

    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def tell(message: str) -> None:
    for listener in _listeners:
        listener(message)


@contextmanager
def loading() -> Iterator[None]:
    """Counts the time spent inside this toward `seconds_loading`, once if it is nested."""
    start, counted = perf_counter(), _clock.seconds
    try:
        yield
    finally:
        _clock.seconds = counted + perf_counter() - start


def seconds_loading() -> float:
    """How long this process has spent compiling and loading machine code."""
    return float(_clock.seconds)


def folder() -> Path:
    return Path(os.environ.get("POPMODEL_CACHE") or user_cache_path("popmodel"))


@cache
def source_digest(module: str) -> str:
    """Changes whenever a module does, or any of its own package that it imports in turn."""
    package, _, first = module.rpartition(".")
    folder, names, digest = (
        Path(__file__).parents[2].joinpath(*package.split(".")),
        [first],
        hashlib.sha256(),
    )
    for name in names:
        source = (folder / f"{name}.py").read_text(encoding="utf-8")
        digest.update(source.encode())
        imported = re.findall(rf"from {package}(?:\.| import )(\w+)", source)
        names += [other for other in dict.fromkeys(imported) if other not in names]
    return digest.hexdigest()


def load(key: str) -> bytes | None:
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    payload = stored[_CHECKSUM:]
    return payload if stored[:_CHECKSUM] == _checksum(key, payload) else None


def store(key: str, payload: bytes) -> None:
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder()) as scratch:
            draft = Path(scratch, "entry")
            draft.write_bytes(_checksum(key, payload) + payload)
            draft.replace(_path(key))


def _path(key: str) -> Path:
    return folder() / hashlib.sha256(key.encode()).hexdigest()[:40]


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()
