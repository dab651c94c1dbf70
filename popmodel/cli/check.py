"""`popmodel check`."""

from argparse import ArgumentParser, Namespace

import popmodel
from popmodel.cli import options, status


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("--no-data", action="store_true", help="check the model's text alone")


def run(arguments: Namespace) -> int:
    """Check a model and its data, without compiling or fitting."""
    keywords = options.keywords(arguments)
    quiet = keywords.pop("quiet")
    result = popmodel.check(**keywords)
    if not quiet:
        options.show(result)
    return status.DONE
