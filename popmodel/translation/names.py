"""Names for the variables of generated code."""

import re
from collections.abc import Iterable, Sequence
from itertools import count

LONGEST = 20  # In NM-TRAN.
_BRIEF = 4


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def fresh(self, wanted: str) -> str:
        """A legal name that resembles `wanted`, and that nothing else has."""
        stem = as_name(wanted)
        endings = (f"_{k}" if k > 1 else "" for k in count(1))
        names = (_shortened(stem, LONGEST - len(ending)) + ending for ending in endings)
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name


def as_name(text: str) -> str:
    return "_".join(re.findall("[A-Z0-9]+", text.upper()))


def brief(states: Sequence[str]) -> list[str]:
    """Cut as short as keeps them apart, since a name may have to hold two of them."""
    if max(map(len, states)) <= _BRIEF + 2:
        return list(states)
    cuts = ([state[:length] for state in states] for length in count(_BRIEF))
    return next(cut for cut in cuts if len(set(cut)) == len(states))


def is_legal(name: str) -> bool:
    return re.fullmatch("[A-Z][A-Z0-9_]*", name) is not None and len(name) <= LONGEST


def _shortened(name: str, length: int) -> str:
    """The longest words lose letters first, so that every part stays recognisable."""
    words = name.split("_")
    while len("_".join(words)) > length and len(longest := max(words, key=len)) > 1:
        words[words.index(longest)] = longest[:-1]
    return "_".join(words)[:length]
