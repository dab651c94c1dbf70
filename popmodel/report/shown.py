"""What makes a result readable at a prompt and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from popmodel.report.page import Part, as_html, as_text


class Shown(ABC):
    @abstractmethod
    def _page(self) -> Iterable[Part]: ...

    def __repr__(self) -> str:
        return as_text(self._page())

    def _repr_html_(self) -> str:
        return as_html(self._page())


def remarks(notes: Sequence[str], unused_options: Sequence[str] = ()) -> Iterator[str]:
    yield from (f"Note: {note}" for note in notes)
    if unused_options:
        yield f"Options that have no effect here: {', '.join(unused_options)}"
