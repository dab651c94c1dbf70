"""`$THETA`: initial estimates and their bounds."""

from math import copysign, inf, isfinite

from popmodel.language import limits
from popmodel.language.options import Vocabulary
from popmodel.language.records import Record
from popmodel.language.report import Report, mistake
from popmodel.language.syntax import Node, real
from popmodel.language.values import Labels, Value, ValueReader
from popmodel.model.parameters import ThetaSpec

_UNUSED = "UNINT ABORT NOABORT NOABORTFIRST NUMBERPOINTS|NUMBERPTS|NUMPOINTS|NUMPTS="
_NONMEM_INFINITY = 1_000_000


def read_thetas(report: Report, kind: str, records: list[Record]) -> tuple[ThetaSpec, ...]:
    words = Vocabulary(kind, used="FIXED NAMES=", unused=_UNUSED)
    reader, labels = ValueReader(report, words, limits.THETAS), Labels(report, kind)
    thetas = []
    for record in records:
        with report.recover(kind):
            values = reader.read(record)
            if stray := values.options.get("FIXED"):
                report.error(stray.span, "FIX follows no value", "write it after the value")
            for value in values.named_items():
                label = labels.give(value.label, value.in_vector)
                thetas.append(ThetaSpec(1.0, label=label))  # Keeps the numbering if this one fails.
                with report.recover():
                    thetas[-1] = _theta(value, label)
    return tuple(thetas)


def _theta(value: Value, label: str) -> ThetaSpec:
    lower, initial, upper = _numbers(value)
    fixed = "FIXED" in value.flags
    if lower == initial == upper or (fixed and lower == initial and upper == inf):
        # These bounds only spell FIX, and must not bind a value that is set later.
        return ThetaSpec(initial, fixed=True, label=label, comment=value.comment)
    order = "the order is (lower, initial, upper)"
    if lower >= upper:
        raise mistake(value.span, "the lower bound is not below the upper bound", order)
    if not lower <= initial <= upper:
        raise mistake(value.span, f"the initial estimate {initial:g} is outside its bounds", order)
    if not fixed and initial in (lower, upper):
        hint = "start inside the bounds, or FIX it"
        raise mistake(value.span, f"the initial estimate {initial:g} is on its bound", hint)
    return ThetaSpec(initial, lower, upper, fixed, label, value.comment)


def _numbers(value: Value) -> tuple[float, float, float]:
    match value.numbers:
        case (Node() as initial,):
            return -inf, real(initial), inf
        case (lower, Node() as initial):
            return _bound(lower, -inf), real(initial), inf
        case (lower, Node() as initial, upper):
            return _bound(lower, -inf), real(initial), _bound(upper, inf)
        case (lower, None, upper) if "FIXED" not in value.flags:
            low, high = _bound(lower, -inf), _bound(upper, inf)
            if isfinite(low) and isfinite(high):
                return low, low / 2 + high / 2, high
    hint = "write initial, (lower, initial), (lower, initial, upper) or finite (lower,,upper)"
    raise mistake(value.span, "this gives no single initial estimate", hint)


def _bound(node: Node | None, default: float) -> float:
    if node is None:
        return default
    value = float(node.text) if "INF" in node.text else real(node)
    return default if value == copysign(_NONMEM_INFINITY, default) else value
