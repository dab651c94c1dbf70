"""`NAME ~ DIRICHLET(...)` in `$PRIOR`."""

from popmodel.language.broadcast import Place, element
from popmodel.language.expressions import number
from popmodel.language.operators import at_start
from popmodel.language.references import named_stratum
from popmodel.language.report import counted, mistake
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, joined
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Expression, Number
from popmodel.model.parameters import ProbabilityMatrix
from popmodel.model.priors import DirichletPrior

_USAGE = "write DIRICHLET(1), DIRICHLET((row), (row), ...) or DIRICHLET(THETA(C) * BASE)"


def dirichlet_priors(scope: Scope, left: Node, right: Node, span: Span) -> list[DirichletPrior]:
    """Without a stratum, each stratum that is not fixed has the prior."""
    matrices = scope.parameters.matrices
    places = [place for place in _places(scope, left) if not matrices[place].fixed]
    if not places:
        hint = "remove FIX, or the prior"
        raise mistake(left.span, f"{left.span.text} is fixed, so it cannot have a prior", hint)
    if right.kind != "call" or right.parts[0].text != "DIRICHLET":
        raise mistake(right.span, "the prior of a $PMATRIX is DIRICHLET(...)", _USAGE)
    return [
        DirichletPrior(place, _concentrations(scope, matrices[place], right), span=span)
        for place in places
    ]


def _places(scope: Scope, node: Node) -> list[int]:
    name, *arguments = node.parts if node.kind == "call" else (node,)
    family, parameters = scope.matrix(name), scope.parameters
    if not arguments:
        return [k for k, matrix in enumerate(parameters.matrices) if matrix.name == name.text]
    if [argument.kind for argument in arguments] != ["named"]:
        hint = f"write {name.text}, or {name.text}(|COLUMN=value) for one stratum"
        raise mistake(node.span, "a prior is for a whole matrix", hint)
    return [parameters.matrix_number(name.text, named_stratum(scope, family, arguments[0], number))]


def _concentrations(
    scope: Scope, matrix: ProbabilityMatrix, call: Node
) -> tuple[tuple[Expression, ...], ...]:
    given, rows, columns = call.parts[1:], len(matrix.rows), len(matrix.rows[0])
    if rows == 1 and len(given) > 1:
        given = (Node("group", given, "", joined(given[0].span, given[-1].span)),)
    if len(given) not in (1, rows):
        message = f"{matrix.name} has {counted(rows, 'row')}, not {len(given)}"
        raise mistake(call.span, message, _USAGE)
    scope.expand(rows * columns, call.span)

    def concentration(row: int, column: int) -> Expression:
        whole = given[row - 1] if len(given) > 1 else given[0]
        place = Place(1, column, 1, columns) if given[1:] else Place(row, column, rows, columns)
        own = element(scope, whole, place)
        if own == whole and len(given) > 1:
            raise mistake(whole.span, "a row needs a value for each column", _USAGE)
        return _checked(scope, matrix, row, column, number(scope, own), shared=own == whole)

    return tuple(
        tuple(concentration(row, column) for column in range(1, columns + 1))
        for row in range(1, rows + 1)
    )


def _checked(
    scope: Scope, matrix: ProbabilityMatrix, row: int, column: int, value: Expression, shared: bool
) -> Expression:
    start, probabilities = at_start(value, scope.parameters), matrix.rows[row - 1]
    name = f"{matrix.name}({row},{column})"
    if probabilities[column - 1] == 0:
        if start and not shared:
            message = f"{name} is a structural zero, but its concentration is {start:g}"
            hint = "make the concentration 0, or start the probability above 0"
            scope.report.error(value.span, message, hint)
        return Number(0.0, span=value.span)
    if start == 0 and probabilities[column - 1] == 1:
        return Number(1.0, span=value.span)  # The row is settled, so any value would do.
    if start is not None and start <= 0:
        hint = "it must be above 0, unless $PMATRIX has a 0 there"
        what = "a concentration" if shared else f"the concentration of {name}"
        scope.report.error(value.span, f"{what} cannot be {start:g}", hint)
    return value
