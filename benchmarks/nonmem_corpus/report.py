"""The results as Markdown: the count against each target, and then every case."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple, TypeAlias

from nonmem_corpus.cases import Case, Result, cases
from nonmem_corpus.evaluation import OFV_TOLERANCE

Part: TypeAlias = list[tuple[str, Case, Result]]

_SAME_OPTIMUM = 0.1
_TABLE_TOLERANCE = 1e-3
_COLUMNS = ("PRED", "IPRED", "CWRES", "WRES")
_OUT_OF_SCOPE = ("Fortran", "$AES", "delay", "$DESIGN", "$LEVEL", "$NONPARAMETRIC", "$MSFI")


class Section(NamedTuple):
    title: str
    targets: list[tuple[str, str]]
    headings: Sequence[str]
    rows: list[list[str]]


def report(shared: Path, results: Mapping[str, Mapping[str, Result]], sizes: dict[str, int]) -> str:
    def part(name: str, kind: str = "solved") -> Part:
        found = results[name]
        return [(n, case, found[n]) for n, case in cases(shared, kind).items() if n in found]

    sections = [
        _with_ext([x for x in part("evaluate") if x[1].file("ext")]),
        _listings([x for x in part("evaluate") if not x[1].file("ext")]),
        _dosing(part("dosing", "predictions")),
        _sampled(part("imp")),
        _streams(part("streams", "syntax")),
        _fits(part("fit"), results["imp"]),
        _workloads(results["workloads"]),
    ]
    sections = [section for section in sections if section.rows]
    targets = (target for section in sections for target in section.targets)
    blocks = [_grid(["Measure", "Result"], targets)]
    if left := [f"{n} ({k} cases)" for n, size in sizes.items() if (k := size - len(results[n]))]:
        blocks.append(f"Not run: {', '.join(left)}.")
    blocks += [f"### {x.title}\n\n{_grid(x.headings, x.rows)}" for x in sections]
    return "\n\n".join(blocks)


def _with_ext(part: Part) -> Section:
    def within(key: str, chosen: Part) -> str:
        return _count(abs(found.get(key, math.inf)) <= OFV_TOLERANCE for *_, found in chosen)

    targets = [
        ("OFV within 0.05 at the estimates of the `.ext`", within("difference", part)),
        ("Every individual OFV too", within("individuals", [x for x in part if x[1].file("phi")])),
    ]
    tables = [found.get("tables", {}) for *_, found in part]
    for name in _COLUMNS:
        matching = (errors[name] <= _TABLE_TOLERANCE for errors in tables if name in errors)
        targets.append((f"`{name}` within {_TABLE_TOLERANCE:g} on every row", _count(matching)))
    rows = [
        [*_start(*case), _shown(case[2].get("individuals"), ".3f")]
        + [_shown(errors.get(name), ".0e") for name in _COLUMNS]
        for case, errors in zip(part, tables, strict=True)
    ]
    headings = ("Case", "Method", "OFV difference", "Largest individual", *_COLUMNS)
    return Section("At the estimates of the `.ext`", targets, headings, rows)


def _listings(part: Part) -> Section:
    agree = (
        abs(found.get("difference", math.inf)) <= OFV_TOLERANCE + found.get("rounding", 0)
        for *_, found in part
    )
    targets = [("OFV as close as a listing's three-digit estimates allow", _count(agree))]
    rows = [[*_start(*case), _shown(case[2].get("rounding") or None, ".3f")] for case in part]
    headings = ("Case", "Method", "OFV difference", "Effect of rounding")
    return Section("At the estimates of the listing", targets, headings, rows)


def _dosing(part: Part) -> Section:
    whole = _count(found.get("matching") == case["n_records"] for _, case, found in part)
    rows = [[n, str(x["n_records"]), _refusal(y) or str(y["matching"])] for n, x, y in part]
    targets = [("Dosing tables that match on every row", whole)]
    return Section("Dosing", targets, ("Case", "Rows", "Matching"), rows)


def _sampled(part: Part) -> Section:
    agree = (abs(x.get("difference", math.inf)) <= _allowance(x, x) for *_, x in part)
    targets = [("IMP's OFV within 3 Monte Carlo errors at NONMEM's estimates", _count(agree))]
    rows = [[*_start(*x), *(_shown(x[2].get(k), ".2f") for k in ("own", "nonmem"))] for x in part]
    headings = ("Case", "Method", "OFV difference", "Monte Carlo error", "NONMEM's")
    return Section("Importance sampling at NONMEM's estimates", targets, headings, rows)


def _allowance(found: Result, evaluated: Result) -> float:
    return 3 * math.hypot(found.get("own", 0), evaluated.get("nonmem", 0))


def _streams(part: Part) -> Section:
    verdicts = [(name, *_verdict(case, found)) for name, case, found in part]
    targets = [
        (f"Further streams: {kind}", _count(verdict == kind for _, verdict, _ in verdicts))
        for kind in sorted({verdict for _, verdict, _ in verdicts})
    ]
    rows = [list(row) for row in verdicts if row[2]]
    return Section("Streams that are refused", targets, ("Stream", "Kind", "Message"), rows)


def _verdict(case: Case, found: Result) -> tuple[str, str]:
    if not (messages := found.get("refused")):
        return "accepted", ""
    unsupported = [message for message in messages if "not supported" in message]
    if named := [x for x in unsupported if any(feature in x for feature in _OUT_OF_SCOPE)]:
        return "a feature that is out of scope", named[0]
    if unsupported:
        return "another feature that popmodel lacks", unsupported[0]
    wrongly = case["accepted_by_nonmem"] or messages[0].startswith("crashed")
    return "refused wrongly" if wrongly else "a mistake in the stream", messages[0]


def _fits(part: Part, evaluated: Mapping[str, Result]) -> Section:
    speeds = {
        name: case["nonmem_seconds"] / found["seconds"]
        for name, case, found in part
        if case["nonmem_seconds"] and "seconds" in found
    }
    rows = [
        [
            *_start(name, case, found),
            {True: "yes", False: "no", None: ""}[found.get("converged")],
            " to ".join(f"{ratio:.2f}" for ratio in found.get("errors") or ()),
            *(_shown(x, ".3g") for x in (found.get("seconds"), case["nonmem_seconds"])),
            _shown(speeds.get(name), ".1f"),
        ]
        for name, case, found in part
    ]
    targets = list(_fit_targets(part, evaluated))
    if speeds:
        mean = f"{geometric_mean(speeds.values()):.1f} times, over {len(speeds)} cases"
        targets.append(("Speed against NONMEM's listed times, geometric mean", mean))
        targets.append(("No slower than listed", _count(x >= 1 for x in speeds.values())))
    headings = ["Case", "Method", "OFV difference", "Converged", "SE over NONMEM's"]
    headings += ["CPU seconds", "NONMEM's", "Speed"]
    return Section("Fits from the file's initial estimates", targets, headings, rows)


def _fit_targets(part: Part, evaluated: Mapping[str, Result]) -> Iterator[tuple[str, str]]:
    successful = [x for _, case, x in part if case.classical and case["minimization_successful"]]
    reached = (x.get("difference", math.inf) <= _SAME_OPTIMUM for x in successful)
    yield "Successful classical runs that end at NONMEM's OFV + 0.1 or lower", _count(reached)
    errors = [
        x["errors"] for x in successful if x.get("errors") and abs(x["difference"]) <= _SAME_OPTIMUM
    ]
    close = (least >= 0.9 and most <= 1.1 for least, most in errors)
    yield "Every standard error within 10%, where the optimum is the same", _count(close)
    sampled = (
        found.get("difference", math.inf) <= _allowance(found, evaluated.get(name, {}))
        for name, case, found in part
        if case["method"] == "IMP"
    )
    yield "IMP runs that end within 3 Monte Carlo errors, or lower", _count(sampled)


def _workloads(results: Mapping[str, Result]) -> Section:
    rows, faster, quicker = [], [], []
    for name, found in results.items():
        if refusal := _refusal(found):
            rows.append([name, refusal])
            faster.append(False)
            continue
        estimation = found["openpmx"] / found["seconds"]
        process = found["nlmixr2"] and found["nlmixr2"] / found["process"]
        faster.append(estimation >= 10)
        quicker += [process >= 5] if process else []
        figures = [found["seconds"], found["openpmx"], estimation]
        figures += [found["process"], found["nlmixr2"], process]
        rows.append([name, f"{found['ofv']:.3f}", *(_shown(x, ".3g") for x in figures)])
    targets = [
        ("Workloads estimated in a tenth of OpenPMX's recorded time", _count(faster)),
        ("Whole process in a fifth of nlmixr2's recorded time", _count(quicker)),
    ]
    headings = ("Case", "OFV", "Estimation", "OpenPMX", "Speed", "Process", "nlmixr2", "Speed")
    return Section("Workloads, in CPU seconds", targets, headings, rows)


def _start(name: str, case: Case, found: Result) -> list[str]:
    """NONMEM's OFV under SAEM and BAYES is no marginal likelihood."""
    comparable = case["method"] not in ("SAEM", "BAYES")
    difference = _shown(found.get("difference") if comparable else None, "+z.3f")
    return [name, case["method"], _refusal(found) or difference]


def _refusal(found: Result) -> str:
    return str(found.get("refused", [""])[0])


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _count(passes: Iterable[bool]) -> str:
    listed = list(passes)
    return f"{sum(listed)} of {len(listed)}"


def _grid(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
