"""`popmodel translate`."""

from argparse import ArgumentParser, Namespace

import popmodel
from popmodel.cli import options, status


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="the model file")
    add("--output", metavar="FILE", required=True, help="the new model file, which must not exist")
    add("--to", default="popmodel", metavar="LANGUAGE", help="popmodel (the default) or nonmem")
    add("--data", metavar="FILE", help="read this file in place of the one in $DATA")
    add("--quiet", action="store_true", help="print nothing unless something is wrong")


def run(arguments: Namespace) -> int:
    """Translate a model from or to NONMEM, and prove that its likelihoods stay the same."""
    result = popmodel.translate(
        arguments.model, arguments.data, output=arguments.output, to=arguments.to
    )
    if not arguments.quiet:
        options.show(result)
    return status.DONE
