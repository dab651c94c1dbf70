"""How far a row of probabilities, as someone wrote it, may be from summing to 1."""

from collections.abc import Iterable


def sums_to_one(total: float, written: Iterable[str]) -> bool:
    """Whether rounding explains the `total` of a row whose nonzero values are `written`."""
    return abs(total - 1) <= max(sum(map(_rounding, written)) * (1 - 1e-9), 1e-12)


def _rounding(number: str) -> float:
    """Half a unit of the last digit. 0.8 counts as 0.80: a row that is 0.1 off is a slip."""
    digits, _, exponent = number.upper().replace("D", "E").partition("E")
    decimals = len(digits.partition(".")[2]) - float(exponent or 0)
    return float(0.5 * 0.1 ** max(decimals, 2))
