"""`popmodel simulate`."""

from argparse import ArgumentParser, Namespace

import popmodel
from popmodel.cli import options, status


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_running(parser)
    add = parser.add_argument
    add("--samples", type=int, metavar="N", help="replicates (default: SUBPROBLEMS, or 1)")
    add("--subjects", type=int, metavar="N", help="resample the design to N subjects")


def run(arguments: Namespace) -> int:
    """Simulate from a model, on the design of its data file."""
    result = popmodel.simulate(**options.keywords(arguments))
    if not arguments.quiet:
        options.show(f"{result}\n\nResults are in {result.folder}")
    return status.DONE
