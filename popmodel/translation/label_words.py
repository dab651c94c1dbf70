"""A parameter's label, from its comment or from the variable that it feeds."""

import re
from collections.abc import Iterator

from popmodel.language import flow
from popmodel.model import statements as s
from popmodel.model.expressions import Call, Eps, Eta, Expression, Theta, Variable
from popmodel.model.model import Model
from popmodel.translation.names import as_name

_INDEX = re.compile(
    r"^\W*?(?:(?:TH|THETA|ETA|EPS|OM|OMEGA|SIGMA)\W*\d+\b|\d+(?![\d.]\d))[^\w\[]*", re.I
)
# A unit or an aside, and whatever explains the name.
_ASIDE = re.compile(r"(?:\s[(\[]|[=:,]|\s-+\s).*")
# These mark the kind of a value, and do not name it.
_NO_NAME = re.compile(r"[PAF]|FIX(ED)?|MU_\d+|SAME|INF")
_MOST_WORDS, _LONGEST = 3, 32


def from_comment(comment: str) -> tuple[str, str]:
    """The label, or "", and what the comment says besides."""
    fields = [_INDEX.sub("", field.strip()) for field in comment.split(";")]
    first, *others = [field for field in fields if field] or [""]
    head = _ASIDE.sub("", first)
    label = as_name(head)
    usable = head.isascii() and label[:1].isalpha() and not _NO_NAME.fullmatch(label)
    if not usable or len(head.split()) > _MOST_WORDS or len(label) > _LONGEST:
        return "", comment
    return label, "; ".join(others) if first.strip("[]").upper() == label else comment


def from_code(model: Model) -> dict[Expression, str]:
    """For each THETA that is a variable's typical value, and each ETA that is its only one."""
    uses: list[Expression] = [x for x in s.walk(model.code) if isinstance(x, Theta | Eta | Eps)]
    labels, assigned = dict[Expression, str](), set[str]()
    for statement in model.code:
        if isinstance(statement, s.Assign) and statement.target.name not in assigned:
            labels |= {x: label for x, label in _fed(statement) if uses.count(x) == 1}
        assigned |= {x.name for x in flow.targets((statement,))}
    return labels


def _fed(statement: s.Assign) -> Iterator[tuple[Expression, str]]:
    name = statement.target.name
    if "(" in name or name == "Y" or name.startswith("MU_"):
        return
    etas = [x for x in s.walk(statement.value) if isinstance(x, Eta)]
    if len(etas) == 1:
        yield etas[0], name
    match _leading(statement.value):
        case Theta() as theta if Variable(name, span=theta.span) not in s.walk(statement.value):
            yield theta, name
        case Call("EXP", (inner,)) if isinstance(_leading(inner), Theta):
            yield _leading(inner), f"LOG_{name}"


def _leading(value: Expression) -> Expression:
    """The first operand of a sum or product in which no other holds a THETA."""
    match value:
        case Call("+" | "*", (first, other)) if not any(
            isinstance(x, Theta) for x in s.walk(other)
        ):
            return _leading(first)
    return value
