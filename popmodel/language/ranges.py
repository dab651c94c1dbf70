"""Lists of whole numbers with ranges in them: `1, 3`, `1:LAST` or `9 TO 1 BY 2`."""

import re

from popmodel.language import limits

_END = r"(\d{1,9}|LAST)"
_RANGE = re.compile(rf"{_END}(?:\s*(?::|TO)\s*{_END}(?:\s*BY\s*(-?[1-9]\d{{0,8}}))?)?")


def listed_numbers(text: str, last: int = 0) -> list[int] | None:
    """None if the text is no such list. A negative step runs down from the larger end."""
    numbers: list[int] = []
    for part in text.strip().removeprefix(",").split(","):
        if not (found := _RANGE.fullmatch(part.strip())):
            return None
        start, end = (int(s.replace("LAST", str(last))) for s in (found[1], found[2] or found[1]))
        (low, high), step = sorted((start, end)), int(found[3] or 1)
        run = (
            range(high, low - 1, -abs(step))
            if step < 0 or start > end
            else range(low, high + 1, step)
        )
        if len(numbers) + len(run) > limits.THETAS:
            return None
        numbers += run
    return numbers
