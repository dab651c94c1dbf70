"""Whether a headed file writes its decimals with a point or a comma."""

import re
from collections.abc import Collection
from itertools import islice

from popmodel.data.sheet import Sheet, TextSheet
from popmodel.model.arrays import Ints

ENOUGH = 1000  # Cells that prove a mark.


def decimal_mark(sheet: Sheet, positions: Collection[int], rows: Ints) -> str:
    """The mark that most cells show beyond doubt, or else the usual one for the separator.

    `1,234` and `1.234` prove nothing, because their mark may separate thousands.
    """
    if not isinstance(sheet, TextSheet) or not _may_have_commas(sheet):
        return "."
    cells = sheet.written(positions).iloc[rows]
    text = "\n".join("\n".join(cells[at].unique()) for at in positions)
    points, commas = (_proofs(text, mark) for mark in ".,")
    return "," if commas > points or (commas == points and sheet.separator == ";") else "."


def _proofs(text: str, mark: str) -> int:
    shown = rf"^ *[-+]?(?![1-9]\d{{0,2}}[{mark}]\d{{3}} *$)\d*[{mark}]\d+(E[-+]?\d+)? *$"
    found = re.finditer(shown, text if mark in text else "", re.MULTILINE | re.IGNORECASE)
    return len(list(islice(found, ENOUGH)))


def _may_have_commas(sheet: TextSheet) -> bool:
    if sheet.separator == ",":
        return re.search(rb'" *[-+]?\d*,\d[-+\dEe ]*"', sheet.body) is not None
    return sheet.separator == ";" or b"," in sheet.body
