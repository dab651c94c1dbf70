"""The command's entry point."""

import gc
import io
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

import popmodel
from popmodel.cli import bias, check, example, fit, mcmp, psn, simulate, sse, status, translate
from popmodel.cli.options import show

STUDIES = {"sse": sse, "mcmp": mcmp}  # These also take PsN's spelling of options.
COMMANDS = {
    "check": check,
    "fit": fit,
    "simulate": simulate,
    **STUDIES,
    "translate": translate,
    "bias": bias,
    "example": example,
}
_BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> None:
    """Run as a process of its own, which may change what a library must leave alone."""
    # The matrices are small, and the threads are better spent on subjects.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # Imports make many objects and little garbage, so collecting that often only takes time.
    gc.set_threshold(1_000_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    outcome = run(sys.argv[1:])
    gc.freeze()  # Spares the last collections, at exit.
    sys.exit(outcome)


def run(argv: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    arguments = _parsed(argv)
    try:
        return int(COMMANDS[arguments.command].run(arguments))
    except popmodel.InputError as error:
        show(error, sys.stderr)
        return status.REFUSED
    except KeyboardInterrupt:
        show("Interrupted.", sys.stderr)
        return status.INTERRUPTED
    except Exception:
        sys.excepthook(*sys.exc_info())
        show("This is a fault in popmodel. Please report it, with the model.", sys.stderr)
        return status.BUG


def _parsed(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(prog="popmodel", description=popmodel.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"popmodel {popmodel.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        text = command.run.__doc__
        command.add_arguments(
            commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        )
    if argv and argv[0] in STUDIES:
        argv = list(psn.translated(argv, commands.choices[argv[0]]))
    return parser.parse_args(argv)
