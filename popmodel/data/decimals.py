"""Whether a headed file writes its decimals with a point or a comma."""

import re
from collections.abc import Collection

from popmodel.data.sheet import Sheet, TextSheet
from popmodel.model.arrays import Ints


def decimal_mark(sheet: Sheet, positions: Collection[int], rows: Ints | slice) -> str:
    """The mark that some cell shows beyond doubt, or else the usual one for the separator.

    `1,234` and `1.234` prove nothing, because their mark may separate thousands.
    """
    if not isinstance(sheet, TextSheet) or not _may_have_commas(sheet):
        return "."
    cells = sheet.written(positions).iloc[rows]
    text = "\n".join("\n".join(cells[at].unique()) for at in positions)
    for mark in ",.":
        shown = rf"^ *[-+]?(?![1-9]\d{{0,2}}[{mark}]\d{{3}} *$)\d*[{mark}]\d+(E[-+]?\d+)? *$"
        if mark in text and re.search(shown, text, re.MULTILINE | re.IGNORECASE):
            return mark
    return "," if sheet.separator == ";" else "."


def _may_have_commas(sheet: TextSheet) -> bool:
    if sheet.separator == ",":
        return re.search(rb'" *[-+]?\d*,\d[-+\dEe ]*"', sheet.body) is not None
    return sheet.separator == ";" or b"," in sheet.body
