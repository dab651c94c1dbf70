"""`popmodel fit`."""

import sys
from argparse import ArgumentParser, Namespace

import popmodel
from popmodel.cli import options, status


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_running(parser)
    add = parser.add_argument
    add("--method", help="replace $ESTIMATION: saem, imp, fo, foce, focei, laplace or gibbs")
    add(
        "--evaluate", action="store_true", help="only the objective function, at the initial values"
    )
    add("--starts", type=int, default=1, metavar="N", help="try N starting points; keep the best")


def run(arguments: Namespace) -> int:
    """Estimate a model's parameters, and write the results to a new folder."""
    result = popmodel.fit(**options.keywords(arguments))
    if not arguments.quiet:
        options.show(f"{result}\n\nResults are in {result.folder}")
    elif not result.converged:
        options.show(f"The fit did not converge. Results are in {result.folder}", sys.stderr)
    return status.DONE if result.converged else status.NOT_CONVERGED
