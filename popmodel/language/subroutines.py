"""`$SUBROUTINES` and `$TOL`: which of PREDPP's models, and how exactly to solve it."""

import re
from typing import NamedTuple

from popmodel.language.advans import CLOSED, LINEAR, NONLINEAR, translators
from popmodel.language.options import (
    Option,
    Phrase,
    Vocabulary,
    by_name,
    count,
    read_phrases,
    sort_phrases,
)
from popmodel.language.records import Records
from popmodel.language.report import Report, mistake
from popmodel.language.syntax import Node, trimmed, visible, within
from popmodel.model.diagnostics import Span

_ROUTINES = (
    *("PRED", "PK", "ERROR", "DES", "AES", "MODEL", "MIX", "INFN", "PRIOR", "CONTR", "CCONTR"),
    *("CRIT", "CONPAR", "USMETA", "SPTWO", "THETAI", "THETAR", "OTHER"),
)
_OPTIONS = Vocabulary(
    "SUBROUTINES",
    used="ADVAN= TRANS= TOL= ATOL= " + " ".join(f"{name}=" for name in _ROUTINES),
    unused="SSTOL= SSATOL= SS= SUBROUTINES= DP DOUBLE LIBRARY",
)
_JOINED = re.compile(r"(ADVAN|TRANS|TOL|ATOL|SS)(\d+)")
_TOLERANCE = re.compile(r"(A?NRD)\s*(?:\(\s*\d+\s*\))?\s*=\s*(\d{1,2})")
_REFUSED = {
    **dict.fromkeys((15, 17), "algebraic equations"),
    **dict.fromkeys((16, 18), "delay equations"),
}


class Subroutines(NamedTuple):
    advan: int
    trans: int
    digits: int | None
    absolute_digits: int | None
    span: Span


def read_subroutines(report: Report, records: Records) -> Subroutines | None:
    """None for a model without compartments."""
    phrases = read_phrases(
        report, "SUBROUTINES", (record.body for record in records["SUBROUTINES"])
    )
    options = by_name(sort_phrases(report, _OPTIONS, map(_parted, phrases))[0])
    for name in options.keys() & _ROUTINES:
        hint = "popmodel compiles abbreviated code only"
        report.unsupported(options[name].span, f"user Fortran ({name}=)", hint)
        report.damage("PRED", "SUBROUTINES", "PRIOR")
    spans = [options["ADVAN"].span] if "ADVAN" in options else []
    spans += (record.span for name in ("PK", "ERROR", "DES", "MODEL") for record in records[name])
    if not spans:
        return None
    for record in records["PRED"][:1]:
        hint = "with compartments, its code goes in $PK and $ERROR"
        report.error(record.span, f"$PRED cannot be combined with {spans[0].text}", hint)
        report.damage("PRED")
    advan = trans = 1
    with report.recover("SUBROUTINES"):
        advan = _advan(report, options.get("ADVAN"))
        trans = _trans(report, options.get("TRANS"), advan)
    listed = _tolerances(report, [record.body for record in records["TOL"]])
    digits = count(report, options.get("TOL"), 1) or listed.get("NRD")
    absolute = count(report, options.get("ATOL"), 1) or listed.get("ANRD")
    return Subroutines(advan, trans, digits, absolute, spans[0])


def _parted(phrase: Phrase) -> Phrase:
    """`ADVAN2` and `ADVAN=ADVAN2` as `ADVAN=2`."""
    last = phrase.value or phrase.key
    if not (found := _JOINED.fullmatch(last.text)):
        return phrase
    key, value = (Node("WORD", (), found[k], within(last.span, *found.span(k))) for k in (1, 2))
    return Phrase(phrase.key if phrase.value else key, value)


def _advan(report: Report, option: Option | None) -> int:
    if option is None:
        return 1
    advan = count(report, option)
    if advan in _REFUSED:
        report.unsupported(option.span, f"ADVAN{advan} ({_REFUSED[advan]})")
    if advan in (*CLOSED, *LINEAR, *NONLINEAR):
        return advan
    if advan is None or advan in _REFUSED:
        report.damage("SUBROUTINES")
        return NONLINEAR[0]
    raise mistake(option.span, f"there is no ADVAN{advan}", "docs/pk.md lists the models")


def _trans(report: Report, option: Option | None, advan: int) -> int:
    trans = count(report, option)
    if option and trans is not None and trans not in translators(advan):
        listed = ", ".join(f"TRANS{number}" for number in translators(advan))
        raise mistake(option.span, f"ADVAN{advan} has no TRANS{trans}", f"it takes {listed}")
    return trans or 1


def _tolerances(report: Report, bodies: list[Span]) -> dict[str, int]:
    """The most digits that `$TOL` asks of any compartment."""
    digits: dict[str, int] = {}
    for body in filter(None, map(trimmed, bodies)):
        text = visible(body)
        for name, value in _TOLERANCE.findall(text):
            digits[name] = max(digits.get(name, 1), int(value))
        if _TOLERANCE.sub("", text).strip():
            report.error(body, "this is no tolerance", "write NRD=6 or ANRD=12")
    return digits
