"""What the commands that run studies share."""

import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from popmodel.cli import options, status

if TYPE_CHECKING:
    from popmodel.results.study import Study

_ASSIGNMENTS = ("set", "fix", "reduced_fix")


def add_shared(parser: ArgumentParser) -> None:
    """An option that is not given keeps the default of the Python function."""
    parser.argument_default = SUPPRESS
    options.add_overrides(parser)
    add = parser.add_argument
    add("--reduced-fix", **options.ASSIGNMENTS, help="the reduced model has this value fixed")
    add("--subjects", type=int, metavar="N", help="resample the design to N subjects")
    add("--method", help="replace $ESTIMATION, as in `fit`")
    add("--retries", type=int, metavar="N", help="further starts for a fit that does not converge")
    add("--df", type=int, metavar="N", help="the test's degrees of freedom (default: counted)")
    add("--significance-level", type=float, metavar="PERCENT", help="default: 5")
    add("--critical-ofv", type=float, metavar="X", help="in place of the chi-square's")
    add("--target-power", type=float, metavar="PERCENT", help="default: 80")
    add("--seed", metavar="N", help="a number or any text (default: the model's)")
    add("--threads", type=int, metavar="N", help="cores to use (default: all)")
    add("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add("--out", metavar="DIR", default=True, help="a new folder, or the one to resume")
    add("--plots", action=BooleanOptionalAction, help="write the plots (default: yes)")


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def run_study(function: Callable[..., "Study"], arguments: Namespace) -> int:
    keywords: dict[str, Any] = {
        name: dict(value) if name in _ASSIGNMENTS else value
        for name, value in vars(arguments).items()
        if name != "command"
    }
    study = function(**keywords)
    where = f"Results are in {study.folder}"
    if not keywords.get("quiet"):
        options.show(f"{study}\n\n{where}")
    elif study.warnings:
        options.show("\n".join([*(f"Warning: {x}" for x in study.warnings), where]), sys.stderr)
    return status.DONE if study.converged else status.NOT_CONVERGED
