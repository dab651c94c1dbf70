"""A page of paragraphs and tables, which can be shown as text or as HTML."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TypeAlias


@dataclass(frozen=True)
class Grid:
    """A table. `align` has `<` or `>` for each column. A column with no content is left out."""

    headings: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]

    def filled(self) -> list[list[tuple[str, str]]]:
        """The headings and rows, each cell with its alignment."""
        kept = [k for k in range(len(self.headings)) if any(row[k] for row in self.rows)]
        return [[(row[k], self.align[k]) for k in kept] for row in (self.headings, *self.rows)]


# A list of strings is a paragraph, line by line.
Part: TypeAlias = Grid | list[str]


def as_text(parts: Iterable[Part]) -> str:
    texts = (_grid_text(part) if isinstance(part, Grid) else "\n".join(part) for part in parts)
    return "\n\n".join(text for text in texts if text)


def as_html(parts: Iterable[Part]) -> str:
    html = (_grid_html(part) if isinstance(part, Grid) else _lines_html(part) for part in parts)
    # The classes keep notebooks from reading `$THETA ... $OMEGA` as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(html)}</div>'


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _grid_text(grid: Grid) -> str:
    rows = grid.filled()
    widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(f"{text:{side}{width}}" for (text, side), width in zip(row, widths, strict=True))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines) if grid.rows else ""


def _grid_html(grid: Grid) -> str:
    if not grid.rows:
        return ""
    headings, *rows = grid.filled()
    body = "".join(_row_html(row, "td") for row in rows)
    return f"<table><thead>{_row_html(headings, 'th')}</thead><tbody>{body}</tbody></table>"


def _row_html(row: list[tuple[str, str]], tag: str) -> str:
    sides = {"<": "left", ">": "right"}
    cells = (
        f'<{tag} style="text-align:{sides[side]}">{escape(text)}</{tag}>' for text, side in row
    )
    return f"<tr>{''.join(cells)}</tr>"


def _lines_html(lines: list[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>" if lines else ""
