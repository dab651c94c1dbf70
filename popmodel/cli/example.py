"""`popmodel example`."""

from argparse import ArgumentParser, Namespace

import popmodel
from popmodel.cli import options, status


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="the example to copy")
    add("--out", metavar="DIR", default=".", help="where to copy it (default: the current folder)")
    add("--quiet", action="store_true", help="print nothing unless something is wrong")


def run(arguments: Namespace) -> int:
    """List the bundled examples, or copy one into the current folder."""
    if arguments.name is None:
        options.show(f"{popmodel.example()}\n\nCopy one with: popmodel example NAME")
        return status.DONE
    model = popmodel.example(arguments.name, out=arguments.out)
    if not arguments.quiet:
        options.show(f"Copied the model and its data. Fit it with: popmodel fit {model}")
    return status.DONE
