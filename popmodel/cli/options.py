"""The options that commands share, and how they print."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any, TextIO


def add_inputs(parser: ArgumentParser) -> None:
    """The model, and what replaces parts of it."""
    parser.add_argument("model", metavar="MODEL", help="the model file")
    add_overrides(parser)


def add_overrides(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="FILE", help="read this file in place of the one in $DATA")
    add("--inits", metavar="FILE", help="start from a fit's folder, results.json or .ext file")
    add("--set", **ASSIGNMENTS, help="change an initial estimate; may be repeated")
    add("--fix", **ASSIGNMENTS, help="hold a parameter at a value; may be repeated")
    add("--quiet", action="store_true", help="print nothing unless something is wrong")


def add_running(parser: ArgumentParser) -> None:
    """The options of a command that computes, and writes a folder."""
    add = parser.add_argument
    add("--seed", type=int, metavar="N", help="seed of the random numbers (default: the model's)")
    add("--threads", type=int, metavar="N", help="threads to use (default: one for each core)")
    add(
        "--out",
        metavar="DIR",
        default=True,
        help="a new or empty folder for the results (default: the next numbered one)",
    )


def keywords(arguments: Namespace) -> dict[str, Any]:
    """The options as the arguments of the Python function, which has the same names."""
    given = {name: value for name, value in vars(arguments).items() if name != "command"}
    return given | {name: dict(given[name] or ()) for name in ("set", "fix")}


def show(result: object, stream: TextIO | None = None) -> None:
    """Print, without failing if the reader has gone, as `head` does."""
    stream = stream or sys.stdout
    try:
        print(result, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        if name:
            return name, float(value)
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected a name and a number, such as SLP=0.5, not {text!r}")


ASSIGNMENTS: dict[str, Any] = {"type": _assignment, "action": "append", "metavar": "NAME=VALUE"}
