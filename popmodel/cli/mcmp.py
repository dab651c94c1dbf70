"""`popmodel mcmp`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import popmodel
from popmodel.cli import studies


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--full-model", metavar="FILE", help="the model with the effect")
    add("--reduced-model", metavar="FILE", help="the model without it; or use --reduced-fix")
    add("--simulation-model", metavar="FILE", help="default: the full model")
    add("--stratify-on", metavar="COLUMN", help="keep this column's proportions at every size")
    studies.add_shared(parser)
    add = parser.add_argument_group("PsN's other options").add_argument
    add("--n-bootstrap", type=int, metavar="N", help="resamples at each size (default: 10000)")
    add("--increment", type=int, metavar="N", help="between sizes (default: the number of strata)")
    add("--start-size", type=int, metavar="N", help="the first size (default: three increments)")
    add("--max-size", type=int, metavar="N", help="the last size")
    add("--curve", action=BooleanOptionalAction, help="list every size in mcmp_results.csv")
    add("--simdata", metavar="FILE", help="fit these data, and simulate none")
    add("--table-full", metavar="FILE", help="a .phi file in place of the full model's fit")
    add("--table-reduced", metavar="FILE", help="the same for the reduced model")
    add("--table-strata", metavar="FILE", help="a table with each subject's --stratify-on value")


def run(arguments: Namespace) -> int:
    """Find how many subjects a test needs, from one large simulated study."""
    return studies.run_study(popmodel.mcmp, arguments)
