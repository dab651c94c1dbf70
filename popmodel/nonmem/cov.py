"""`.cov` and `.cor` files: square matrices in the order of the `.ext` file's columns."""

from collections.abc import Sequence

from popmodel.estimation.estimate import Step
from popmodel.model.arrays import Floats
from popmodel.nonmem import layout


def matrix_table(number: int, step: Step, names: Sequence[str], matrix: Floats) -> str:
    lines = [layout.title(number, step.method, step.evaluation), layout.heading(["NAME", *names])]
    lines += [
        f" {name:<12}{layout.numbers(row)}\n" for name, row in zip(names, matrix, strict=True)
    ]
    return "".join(lines)
