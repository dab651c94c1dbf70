"""`.phi` files: each subject's ETAs, their covariance and the subject's objective function."""

from collections.abc import Sequence

import numpy as np

from popmodel.estimation.estimate import Step
from popmodel.model.arrays import Floats
from popmodel.nonmem import layout


def phi_table(number: int, step: Step, ids: Sequence[str]) -> str:
    """One step's table. It holds ETAs under every method, like NONMEM's with PHITYPE=1."""
    individuals = step.individuals
    count = individuals.means.shape[1]
    rows, columns = np.tril_indices(count)
    names = [f"ETA({k + 1})" for k in range(count)]
    names += [f"ETC({row + 1},{column + 1})" for row, column in zip(rows, columns, strict=True)]
    values = np.hstack([individuals.means, individuals.covariances[:, rows, columns]])
    lines = [
        layout.title(number, step.method, step.evaluation),
        layout.heading(["SUBJECT_NO", "ID", *names, "OBJ"]),
    ]
    for k, (name, row, ofv) in enumerate(zip(ids, values, individuals.ofv, strict=True), 1):
        lines.append(
            f"{k:13} {layout.quoted(name):>12}{layout.numbers(row)}{layout.objective(ofv)}"
        )
    return "".join(lines)


def final_etas(text: str) -> tuple[list[str], dict[str, Floats]]:
    """The last table's IDs and ETA columns, or its PHI columns, which are MU + ETA.

    Raises ValueError if the text is no `.phi` file.
    """
    table = layout.last_table(text)
    if table.names[:2] != ["SUBJECT_NO", "ID"]:
        raise ValueError("it has no SUBJECT_NO and ID columns")
    etas = {
        name: np.array([layout.number(row[k]) for row in table.rows])
        for k, name in enumerate(table.names)
        if name.startswith(("ETA(", "PHI("))
    }
    return [row[1] for row in table.rows], etas
