"""The levels that an outcome with few values may have."""

from collections.abc import Iterator

from popmodel.model.arrays import Floats

_MOST_LEVELS, _MOST_UNSEEN = 20, 4


def level_ranges(seen: Floats) -> Iterator[range]:
    """Narrowest first. The data need not show the lowest and highest levels."""
    low, high = int(seen.min()), int(seen.max())
    if (seen % 1 != 0).any():
        return
    firsts = [low, *(first for first in (1, 0) if first < low)]
    found = (range(first, high + 1 + more) for first in firsts for more in range(_MOST_UNSEEN + 1))
    yield from sorted((x for x in found if 2 <= len(x) <= _MOST_LEVELS), key=len)
