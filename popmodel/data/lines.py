"""Text as an array of bytes, so that no work is done in Python line by line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from popmodel.model.arrays import Bools, Ints

Bytes = NDArray[np.uint8]


def among(characters: Bytes, wanted: str) -> Bools:
    found = np.zeros(len(characters), dtype=bool)
    for code in wanted.encode():
        found |= characters == code
    return found


@dataclass(frozen=True)
class Lines:
    """UTF-8 text in which every line ends with `\\n`."""

    text: bytes

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, line: int) -> str:
        return self.text[self.bounds[line] : self.bounds[line + 1] - 1].decode(errors="replace")

    @property
    def characters(self) -> Bytes:
        return np.frombuffer(self.text, dtype=np.uint8)

    @cached_property
    def bounds(self) -> Ints:
        """Where each line starts, then the length of the text."""
        return np.append(0, self.find("\n") + 1)

    def find(self, wanted: str) -> Ints:
        """Where any of the wanted characters stands."""
        present = "".join(character for character in wanted if character.encode() in self.text)
        return np.flatnonzero(among(self.characters, present))

    def count(self, wanted: str) -> Ints:
        """How many of the wanted characters each line holds."""
        return np.diff(np.searchsorted(self.find(wanted), self.bounds))

    def line_of(self, places: Ints) -> Ints:
        return np.searchsorted(self.bounds, places, side="right") - 1

    def first(self, skipping: str = "") -> Bytes:
        """Each line's first character that is not skipped; `\\n` if there is none."""
        first = self.characters[self.bounds[:-1]]
        if among(first, skipping).any():
            return Lines(self.text.translate(None, skipping.encode())).first()
        return first

    def only(self, kept: Bools) -> "Lines":
        return Lines(self.characters[np.repeat(kept, np.diff(self.bounds))].tobytes())

    def comments(self, character: str) -> Bools:
        """The lines that `IGNORE=character` leaves out."""
        if character != "@":
            return among(self.first(), character[:1])
        first = self.first(skipping=" \t")
        lower = first | 0x20
        return among(first, "@#") | ((lower >= ord("a")) & (lower <= ord("z")))

    def trimmed(self, separators: str) -> "Lines":
        """With one blank for each run of blanks, and none beside a separator or a line's end."""
        if b" " not in self.text:
            return self
        edges = separators + "\n"
        characters = self.characters
        characters = characters[(characters != 32) | ~among(np.roll(characters, 1), edges + " ")]
        characters = characters[(characters != 32) | ~among(np.roll(characters, -1), edges)]
        return Lines(characters.tobytes())
