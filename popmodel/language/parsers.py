"""The grammars' parsers, which are kept like bytecode: building them outlasts any parsing."""

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path

import lark

_STARTS = {"code": ["start", "expression"]}


@cache
def parser(grammar: str) -> lark.Lark:
    text = files("popmodel.grammar").joinpath(f"{grammar}.lark").read_text(encoding="utf-8")
    starts = _STARTS.get(grammar, ["start"])
    key = zlib.crc32(f"{lark.__version__} {sys.version} {starts} {text}".encode())
    path = Path(cache_from_source(__file__)).with_name(f"{grammar}.{key:08x}.parser")
    # A file that is missing, or damaged in whatever way, is only built again.
    with suppress(Exception), path.open("rb") as file:
        return lark.Lark.load(file)
    built = lark.Lark(text, parser="lalr", propagate_positions=True, start=starts)
    if not sys.dont_write_bytecode:
        _keep(built, path)
    return built


def _keep(built: lark.Lark, path: Path) -> None:
    partial = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        try:
            with partial.open("wb") as file:
                built.save(file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
