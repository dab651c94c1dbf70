"""The statements of `$PRIOR`, and what must hold between them."""

import re
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from popmodel.language.dirichlet import dirichlet_priors
from popmodel.language.expressions import number
from popmodel.language.lines import Line, statement_spans
from popmodel.language.records import Record
from popmodel.language.references import whole_vector
from popmodel.language.report import mistake, suggestion
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, elements, visible
from popmodel.language.theta_priors import theta_priors
from popmodel.language.wishart import owning_block, wishart_priors
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import Covariance, Probability, Theta
from popmodel.model.parameters import Parameters
from popmodel.model.priors import (
    DirichletPrior,
    NormalPrior,
    Order,
    Prior,
    ThetaPrior,
    WishartPrior,
)
from popmodel.model.statements import walk

# A THETA by its number, or a block or a matrix by its place.
Key = tuple[str, int]

_STATEMENT = re.compile(r"~|^ORDER\b")
_TARGETS = "a prior is for THETA(...), OMEGA, SIGMA or a $PMATRIX"


def split_priors(records: list[Record]) -> tuple[list[Span], list[Span]]:
    """The lines that are statements, and those that hold NONMEM's options."""
    statements: list[Span] = []
    options: list[Span] = []
    for record in records:
        for span in statement_spans(record.body):
            (statements if _STATEMENT.search(visible(span)) else options).append(span)
    return statements, options


def read_priors(scope: Scope, lines: list[Line], nonmem: Sequence[Prior]) -> tuple[Prior, ...]:
    scope.record = "PRIOR"
    priors = list(nonmem)
    if not lines:
        return tuple(nonmem)
    if not scope.report.intact("THETA", "OMEGA", "SIGMA", "PMATRIX", "ABBREVIATED"):
        return ()
    for line in lines:
        with scope.report.recover("PRIOR"):
            priors += _statement(scope, line.node)
    _check_hierarchy(scope, _one_each(scope, priors))
    return tuple(priors)


def _statement(scope: Scope, node: Node) -> Sequence[Prior]:
    match node:
        case Node("order" | "call"):
            return [_order(scope, node)]
        case Node("observe", (left, right)):
            first = elements(left)[0]
            head = first.parts[0] if first.kind == "call" else first
            if head.text == "THETA":
                return theta_priors(scope, left, right, node.span)
            if head.text in ("OMEGA", "SIGMA") and left is first:
                return wishart_priors(scope, left, right, node.span)
            if head.text in scope.matrices and left is first:
                return dirichlet_priors(scope, left, right, node.span)
            thetas = scope.numberings["THETA"]
            hint = suggestion(head.text, scope.matrices, _TARGETS)
            if head.text in thetas.scalars or head.text in thetas.vectors:
                hint = f"write THETA({head.text})"
            raise mistake(left.span, f"{left.span.text} cannot have a prior", hint)
        case Node("BROKEN"):
            raise InputError
    hint = "write parameter ~ DISTRIBUTION(...), or ORDER(a < b)"
    raise mistake(node.span, "this is no statement of $PRIOR", hint)


def _order(scope: Scope, node: Node) -> Order:
    hint = "write ORDER(a < b < c), or ORDER(THETA(B)) for a vector"
    if node.kind == "call":
        terms = whole_vector(scope, node.parts[1]) or []
        if len(node.parts) != 2 or len(terms) < 2:
            raise mistake(node.span, "ORDER needs two or more terms", hint)
    else:
        signs = {sign.text for sign in node.parts[1::2]}
        if not (signs <= {"<", ".LT."} or signs <= {">", ".GT."}):
            raise mistake(node.span, "ORDER takes < throughout, or > throughout", hint)
        terms = [number(scope, term) for term in node.parts[::2]]
        terms = terms if signs <= {"<", ".LT."} else terms[::-1]
    if len(set(terms)) < len(terms):
        raise mistake(node.span, "no values can be in this order", "list each term once")
    return Order(tuple(terms), span=node.span)


def _one_each(scope: Scope, priors: list[Prior]) -> dict[Key, Prior]:
    owners: dict[Key, Prior] = {}
    for prior in priors:
        for key in _targets(prior):
            if (first := owners.setdefault(key, prior)) is not prior:
                message = f"{_title(scope.parameters, key)} has two priors"
                scope.report.error(prior.span, message, f"line {first.span.line} has the other")
    return owners


def _check_hierarchy(scope: Scope, owners: dict[Key, Prior]) -> None:
    parameters = scope.parameters
    graph = {key: list(_arguments(parameters, prior)) for key, prior in owners.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the prior of {_title(parameters, cycle[0])} depends on itself"
        path = ", which needs ".join(_title(parameters, key) for key in cycle[1:])
        scope.report.error(owners[cycle[0]].span, message, f"it needs {path}")


def _targets(prior: Prior) -> list[Key]:
    match prior:
        case ThetaPrior(theta):
            return [("THETA", theta)]
        case NormalPrior(thetas):
            return [("THETA", theta) for theta in thetas]
        case DirichletPrior(matrix):
            return [("PMATRIX", matrix)]
        case WishartPrior(kind, block):
            return [(kind, block)]
    return []


def _arguments(parameters: Parameters, prior: Prior) -> Iterator[Key]:
    for node in walk(prior):
        match node:
            case Theta(theta):
                yield "THETA", theta
            case Covariance(kind, row):
                yield kind, owning_block(parameters.blocks(kind), row)
            case Probability(name, stratum=stratum):
                yield "PMATRIX", parameters.matrix_number(name, stratum)


def _title(parameters: Parameters, key: Key) -> str:
    kind, place = key
    if kind == "THETA":
        return parameters.entries[place - 1].name
    if kind == "PMATRIX":
        matrix = parameters.matrices[place]
        return matrix.name + ("(|{}={:g})".format(*matrix.stratum) if matrix.stratum else "")
    return f"{kind}({1 + sum(block.size for block in parameters.blocks(kind)[:place])})"
