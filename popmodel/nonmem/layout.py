"""The layout that NONMEM's result files share: a title, column names and rows of numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from popmodel.model.arrays import Floats

TITLE = "TABLE NO."
_MINIMISING = {
    "FO": "First Order",
    "FOCE": "First Order Conditional Estimation",
    "FOCE-I": "First Order Conditional Estimation with Interaction",
    "LAPLACE": "Laplacian Conditional Estimation",
    "LAPLACE-I": "Laplacian Conditional Estimation with Interaction",
    "ML": "Exact Maximum Likelihood",
}
_METHODS = {
    **_MINIMISING,
    "ITS": "Iterative Two Stage",
    "SAEM": "Stochastic Approximation Expectation-Maximization",
    "IMP": "Importance Sampling",
    "GIBBS": "MCMC Bayesian Analysis",
}
_PROBLEM = "Problem=1 Subproblem=0 Superproblem1=0 Iteration1=0 Superproblem2=0 Iteration2=0"
# Commas separate fields, except in quotes and in a name such as OMEGA(2,1).
_FIELD = re.compile(r'"(?:[^"]|"")*"|(?:[^\s,(]|\([^\s)]*\)|\()+')
# Fortran drops the E before an exponent of three digits.
_BARE_EXPONENT = re.compile(r"(?<=\d)(?=[-+]\d{3}$)")


def title(number: int, method: str, evaluation: bool, with_goal: bool = False) -> str:
    """The first line of an estimation step's table."""
    name = _METHODS.get(method, method)
    if evaluation and method == "IMP":
        name = f"Objective Function Evaluation by {name}"
    elif evaluation:
        name += " (Evaluation)"
    value = "MINIMUM" if method in _MINIMISING else "FINAL"
    goal = f"Goal Function={value} VALUE OF OBJECTIVE FUNCTION: " * with_goal
    return f"{TITLE}{number:6}: {name}: {goal}{_PROBLEM}\n"


def heading(names: Sequence[str]) -> str:
    return "".join(f" {name:<12}" for name in names).rstrip() + "\n"


def numbers(values: Floats) -> str:
    return (" %12.5E" * len(values) % tuple(values.tolist())).replace("NAN", "NaN")


def objective(value: float) -> str:
    """The last field of a row, which has every digit."""
    return f"    {value:#.17G}\n".replace("NAN", "NaN")


def quoted(text: str) -> str:
    """Text as one field."""
    return '"' + text.replace('"', '""') + '"' if re.search(r'[\s,"(]|^$', text) else text


def fields(line: str) -> list[str]:
    found = _FIELD.findall(line)
    return [text[1:-1].replace('""', '"') if text[0] == '"' else text for text in found]


def number(text: str) -> float:
    return float(_BARE_EXPONENT.sub("E", text.upper().replace("D", "E")))


@dataclass(frozen=True)
class Fields:
    names: list[str]
    rows: list[list[str]]


def last_table(text: str) -> Fields:
    """The last table of a file, without any row that was cut short."""
    lines = text[max(text.rfind(TITLE), 0) :].splitlines()
    rows = [fields(line) for line in lines if line.strip() and not line.startswith(TITLE)]
    names = rows[0] if rows else []
    return Fields(names, [row for row in rows[1:] if len(row) == len(names)])
