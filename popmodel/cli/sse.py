"""`popmodel sse`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

import popmodel
from popmodel.cli import studies


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="the model to simulate from")
    studies.add_shared(parser)
    several: dict[str, Any] = {"type": studies.listed, "action": "extend", "metavar": "A,B"}
    add("--samples", type=int, metavar="N", help="trials in each scenario (required)")
    add("--alternative-models", **several, help="further models to fit to each trial")
    add("--scenarios", metavar="FILE", help="a table with a row of true values for each scenario")
    add("--perturb", type=float, metavar="FRACTION", help="move the starting values by up to this")
    add("--calibrate", action="store_true", help="simulate the null too, for a critical value")
    add = parser.add_argument_group("PsN's other options").add_argument
    switch = BooleanOptionalAction
    add("--estimate-simulation", action=switch, help="fit the simulation model (default: yes)")
    add("--ref-ofv", type=float, metavar="X", help="the reference in sse_results.csv")
    add("--out-filter", metavar="CONDITIONS", help="which fits count, such as ofv.lt.100")
    add("--recompute", metavar="FILE", help="summarise the study of these raw results again")
    add("--add-models", action=switch, help="add the alternative models to the study in --out")
    add("--keep-tables", action=switch, help="write each simulated data set")
    add("--append-columns", **several, help="variables to add to the simulated data")
    add("--rawres-input", metavar="FILE", help="raw results with true values for each sample")
    add("--offset-rawres", type=int, metavar="N", help="rows of that file to skip (default: 1)")
    add("--in-filter", metavar="CONDITIONS", help="which rows of that file to use")
    add("--random-estimation-inits", action=switch, help="they are starting values instead")


def run(arguments: Namespace) -> int:
    """Simulate many trials and fit each: bias, precision, coverage and power."""
    return studies.run_study(popmodel.sse, arguments)
