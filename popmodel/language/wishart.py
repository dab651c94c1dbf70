"""`OMEGA ~ INVWISHART(...)` in `$PRIOR`, and the same for SIGMA."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from popmodel.language.domains import is_positive_definite
from popmodel.language.expressions import number
from popmodel.language.observations import bind, vector
from popmodel.language.operators import at_start
from popmodel.language.references import covariance
from popmodel.language.report import counted, mistake
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node
from popmodel.model.diagnostics import Span
from popmodel.model.distributions import Signature
from popmodel.model.expressions import Expression, Number
from popmodel.model.parameters import CovarianceBlock
from popmodel.model.priors import WishartPrior

_SIGNATURE = Signature((), (("DF",), ("SCALE",)))


def owning_block(blocks: Sequence[CovarianceBlock], row: int) -> int:
    """The place of the block that holds the parameters of a row, which SAME only repeats."""
    owner = 0
    for place, block in enumerate(blocks):
        owner = owner if block.same else place
        if (row := row - block.size) <= 0:
            break
    return owner


def wishart_priors(scope: Scope, left: Node, right: Node, span: Span) -> list[WishartPrior]:
    """Without a row, each block that is not fixed has the prior."""
    head = left.parts[0] if left.kind == "call" else left
    kind: Literal["OMEGA", "SIGMA"] = "OMEGA" if head.text == "OMEGA" else "SIGMA"
    blocks = scope.parameters.blocks(kind)
    places = [place for place, block in enumerate(blocks) if not block.same]
    if left.kind == "call":
        places = [owning_block(blocks, covariance(scope, left, number).row)]
    if not blocks:
        raise mistake(left.span, f"the model has no ${kind}", "remove the prior")
    if not (places := [place for place in places if not blocks[place].fixed]):
        hint = "remove FIX, or the prior"
        raise mistake(left.span, f"{left.span.text} is fixed, so it cannot have a prior", hint)
    if right.kind != "call" or right.parts[0].text != "INVWISHART":
        hint = "write INVWISHART(DF=..., SCALE=...)"
        raise mistake(right.span, f"the prior of {kind} is INVWISHART(...)", hint)
    given = bind("INVWISHART", _SIGNATURE, list(right.parts[1:]), right.span)
    return [
        WishartPrior(
            kind,
            place,
            _degrees(scope, given["DF"], blocks[place].size),
            _scale(scope, given["SCALE"], blocks[place].size),
            span=span,
        )
        for place in places
    ]


def _degrees(scope: Scope, node: Node, size: int) -> Expression:
    value = number(scope, node)
    if (start := at_start(value, scope.parameters)) is not None and start <= size - 1:
        hint = f"for a block of {counted(size, 'row')} it must be above {size - 1}"
        raise mistake(node.span, f"DF cannot be {start:g}", hint)
    return value


def _scale(scope: Scope, node: Node, size: int) -> tuple[tuple[Expression, ...], ...]:
    values = list(filter(None, vector(scope, node)))
    lower = [(row, column) for row in range(size) for column in range(row + 1)]
    scope.expand(size * size, node.span)
    if len(values) == len(lower):
        given = dict(zip(lower, values, strict=True))
    elif len(values) in (1, size):
        given = {(k, k): values[k % len(values)] for k in range(size)}
    else:
        message = f"SCALE has {len(values)} values, for a block of {counted(size, 'row')}"
        raise mistake(node.span, message, "give one, the diagonal, or the lower triangle by rows")
    zero = Number(0.0, span=node.span)
    scale = tuple(
        tuple(given.get((max(row, column), min(row, column)), zero) for column in range(size))
        for row in range(size)
    )
    start = np.array([[at_start(x, scope.parameters) for x in row] for row in scale], dtype=float)
    if not np.isnan(start).any() and not is_positive_definite(start):
        hint = "its diagonal must be above 0, and the rest small beside it"
        raise mistake(node.span, "SCALE is not positive definite", hint)
    return scale
