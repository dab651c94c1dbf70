"""`popmodel bias`."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

import popmodel
from popmodel.cli import options, status


def add_arguments(parser: ArgumentParser) -> None:
    parser.argument_default = SUPPRESS
    add = parser.add_argument
    group: dict[str, Any] = {"type": _prevalences, "required": True, "metavar": "P2[,P3...]"}
    pair: dict[str, Any] = {"type": _error, "action": "append", "metavar": "TRUE,SEEN=LOW:HIGH"}
    add("--exposed", **group, help="true prevalence of each state after the first, if exposed")
    add("--unexposed", **group, help="the same if not exposed")
    add(
        "--error-range",
        type=_range,
        metavar="LOW:HIGH",
        help="rates at which a state is taken for each of its neighbours (default: 0:0.5)",
    )
    add("--error", **pair, help="the range or rate of one error; may be repeated")
    add("--exposed-error", **pair, help="the same for the exposed alone; implies --differential")
    add("--differential", action="store_true", help="each group draws its own rates")
    add("--samples", type=int, metavar="N", help="sets of rates to draw (default: 10000)")
    add("--seed", type=int, metavar="N", help="seed of the random numbers (default: 1)")
    add("--out", metavar="DIR", default=True, help="a new or empty folder for the results")
    add("--quiet", action="store_true", default=False, help="print nothing")


def run(arguments: Namespace) -> int:
    """Find what misclassifying an outcome does to its odds ratios."""
    keywords: dict[str, Any] = {
        name: dict(value) if name in ("error", "exposed_error") else value
        for name, value in vars(arguments).items()
        if name not in ("command", "quiet")
    }
    study = popmodel.bias(**keywords)
    if not arguments.quiet:
        options.show(f"{study}\n\nResults are in {study.folder}")
    return status.DONE


def _numbers(text: str, separator: str, example: str) -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise ArgumentTypeError(f"expected {example}, not {text!r}") from None


def _prevalences(text: str) -> list[float]:
    return _numbers(text, ",", "proportions, such as 0.2,0.1")


def _range(text: str) -> list[float]:
    return _numbers(text, ":", "a rate or a range, such as 0.05:0.2")


def _error(text: str) -> tuple[tuple[int, ...], list[float]]:
    states, _, rates = text.partition("=")
    try:
        return tuple(map(int, states.split(","))), _range(rates)
    except (ValueError, ArgumentTypeError):
        message = f"expected two states and a range, such as 2,1=0.05:0.2, not {text!r}"
        raise ArgumentTypeError(message) from None
