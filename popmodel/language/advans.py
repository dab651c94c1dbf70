"""PREDPP's library of models, with each TRANS as formulas for the rate constants."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from popmodel.model.expressions import Call, Expression, Number

LINEAR = (5, 7)
NONLINEAR = (6, 8, 9, 13, 14)


@dataclass(frozen=True, slots=True)
class Term:
    """An expression that Python's operators can build on."""

    value: Expression

    def __add__(self, other: "Term") -> "Term":
        return self._with("+", other)

    def __sub__(self, other: "Term") -> "Term":
        return self._with("-", other)

    def __mul__(self, other: "Term") -> "Term":
        return self._with("*", other)

    def __truediv__(self, other: "Term") -> "Term":
        return self._with("/", other)

    def _with(self, operator: str, other: "Term") -> "Term":
        return Term(Call(operator, (self.value, other.value), span=self.value.span))


# Elimination from the central compartment, then the constants to and from each peripheral one.
Constants = tuple[Term, ...]


def _as_given(*constants: Term) -> Constants:
    return constants


def _clearances(clearance: Term, volume: Term, *peripheral: Term) -> Constants:
    pairs = zip(peripheral[::2], peripheral[1::2], strict=True)
    return clearance / volume, *(k for q, own in pairs for k in (q / volume, q / own))


def _steady_volume(clearance: Term, volume: Term, q: Term, steady: Term) -> Constants:
    return _clearances(clearance, volume, q, steady - volume)


def _coefficient_ratio(ratio: Term, alpha: Term, beta: Term) -> Constants:
    one = Term(Number(1.0, span=ratio.value.span))
    return _two_exponents(alpha, beta, (ratio * beta + alpha) / (ratio + one))


def _two_exponents(alpha: Term, beta: Term, k21: Term) -> Constants:
    k = alpha * beta / k21
    return k, alpha + beta - k21 - k, k21


def _three_exponents(alpha: Term, beta: Term, gamma: Term, k21: Term, k31: Term) -> Constants:
    """The exponents are the roots of the characteristic polynomial, which fixes the rest."""
    total, pairs = alpha + beta + gamma, alpha * beta + alpha * gamma + beta * gamma
    k = alpha * beta * gamma / (k21 * k31)
    k13 = (pairs + k31 * k31 - k31 * total - k * k21) / (k21 - k31)
    return k, total - k - k13 - k21 - k31, k21, k13, k31


class Translator(NamedTuple):
    parameters: str  # Without KA. `V|V1` has two names.
    constants: Callable[..., Constants] = _as_given


class Closed(NamedTuple):
    """A model whose compartments are fixed."""

    compartments: tuple[str, ...]
    translators: dict[int, Translator]


_TWO = ("CENTRAL", "PERIPH")
_THREE = ("CENTRAL", "PERIPH1", "PERIPH2")
CLOSED = {
    1: Closed(("CENTRAL",), {1: Translator("K"), 2: Translator("CL V|V1", _clearances)}),
    2: Closed(("DEPOT", "CENTRAL"), {1: Translator("K"), 2: Translator("CL V|V2", _clearances)}),
    3: Closed(
        _TWO,
        {
            1: Translator("K K12 K21"),
            3: Translator("CL V Q VSS", _steady_volume),
            4: Translator("CL V1 Q V2", _clearances),
            5: Translator("AOB ALPHA BETA", _coefficient_ratio),
            6: Translator("ALPHA BETA K21", _two_exponents),
        },
    ),
    4: Closed(
        ("DEPOT", *_TWO),
        {
            1: Translator("K K23 K32"),
            3: Translator("CL V Q VSS", _steady_volume),
            4: Translator("CL V2 Q V3", _clearances),
            5: Translator("AOB ALPHA BETA", _coefficient_ratio),
            6: Translator("ALPHA BETA K32", _two_exponents),
        },
    ),
    10: Closed(("CENTRAL",), {1: Translator("VM KM")}),
    11: Closed(
        _THREE,
        {
            1: Translator("K K12 K21 K13 K31"),
            4: Translator("CL V1 Q2 V2 Q3 V3", _clearances),
            6: Translator("ALPHA BETA GAMMA K21 K31", _three_exponents),
        },
    ),
    12: Closed(
        ("DEPOT", *_THREE),
        {
            1: Translator("K K23 K32 K24 K42"),
            4: Translator("CL V2 Q3 V3 Q4 V4", _clearances),
            6: Translator("ALPHA BETA GAMMA K32 K42", _three_exponents),
        },
    ),
}


BASIC = {
    name
    for closed in CLOSED.values()
    for translator in closed.translators.values()
    for name in translator.parameters.replace("|", " ").split()
}


def translators(advan: int) -> tuple[int, ...]:
    return tuple(CLOSED[advan].translators) if advan in CLOSED else (1,)
