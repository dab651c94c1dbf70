"""`.ext` files: each step's iterations, then special rows such as the final estimates."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from popmodel.estimation.estimate import Step
from popmodel.model.arrays import Floats
from popmodel.nonmem import layout

NOT_ESTIMATED = 1e10  # Stands for a standard error that there is not.


class Row(IntEnum):
    """The ITERATION of each special row."""

    ESTIMATES = -1000000000
    STANDARD_ERRORS = -1000000001
    EIGENVALUES = -1000000002
    CONDITION = -1000000003
    STANDARDISED = -1000000004
    STANDARDISED_ERRORS = -1000000005
    FIXED = -1000000006
    TERMINATION = -1000000007


def ext_table(number: int, step: Step, names: Sequence[str], special: Mapping[Row, Floats]) -> str:
    """One step's table. Special rows that are short are filled with zeros."""
    # Pharmpy takes a run for broken unless its last iteration has exactly the final value.
    earlier = step.history[:-1] if (step.history[-1:, :-1] == step.values).all() else step.history
    lines = [
        layout.title(number, step.method, step.evaluation, with_goal=True),
        layout.heading(["ITERATION", *names, "OBJ"]),
        *(_line(iteration, row[:-1], row[-1]) for iteration, row in enumerate(earlier)),
        _line(len(earlier), step.values, step.ofv),
        _line(Row.ESTIMATES, step.values, step.ofv),
    ]
    rows = {**special, Row.TERMINATION: np.array([0.0 if step.converged else 1.0])}
    for row in sorted(rows, reverse=True):
        values = np.nan_to_num(rows[row], nan=NOT_ESTIMATED)
        lines.append(
            _line(row, np.pad(values, (0, max(len(names) - len(values), 0)))[: len(names)])
        )
    return "".join(lines)


def _line(iteration: int, values: Floats, objective: float = 0.0) -> str:
    return f"{iteration:13d}{layout.numbers(values)}{layout.objective(objective)}"


def final_estimates(text: str) -> dict[str, float]:
    """The last table's estimates by column; for a run that was cut short, its last iteration's.

    Raises ValueError if the text is no `.ext` file.
    """
    table = layout.last_table(text)
    if table.names[:1] != ["ITERATION"]:
        raise ValueError("it has no ITERATION column")
    rows = [row for row in table.rows if int(row[0]) >= Row.ESTIMATES]
    if not rows:
        raise ValueError("its last table has no estimates")
    return dict(zip(table.names[1:-1], map(layout.number, rows[-1][1:-1]), strict=True))
