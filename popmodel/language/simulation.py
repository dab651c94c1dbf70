"""`$SIMULATION`."""

from typing import NamedTuple

from popmodel.language.options import (
    Vocabulary,
    by_name,
    choice,
    count,
    last_of,
    read_phrases,
    sort_phrases,
)
from popmodel.language.records import Record, spelled_out
from popmodel.language.report import Report, mistake, suggestion
from popmodel.language.syntax import Node, is_number, whole
from popmodel.model.diagnostics import Span
from popmodel.model.model import Simulation

_OPTIONS = Vocabulary(
    "SIMULATION",
    used="""SUBPROBLEMS|SUBPROBS|NSUBPROBLEMS|NSUBPROBS|NSUBS= ONLYSIMULATION PREDICTION
        NOPREDICTION TRUE=""",
    unused="""REWIND NOREWIND SUPRESET NOSUPRESET REQUESTFIRST REQUESTSECOND RANMETHOD= PARAFILE=
        CLOCKSEED= SOURCE_EPS=""",
    refused="BOOTSTRAP= REPLACE NOREPLACE STRAT= STRATF= TTDF= OMITTED",
)
_KINDS = ("NORMAL", "UNIFORM", "NEW", "NONPARAMETRIC")


class SimulationRecord(NamedTuple):
    step: Simulation | None = None
    sources: tuple[bool, ...] = ()  # Whether each is normal.
    no_prediction: Span | None = None  # Where it says that Y is not the simulated DV.


def read_simulation(report: Report, records: list[Record]) -> SimulationRecord:
    if not records:
        return SimulationRecord()
    phrases = read_phrases(report, "SIMULATION", (record.body for record in records))
    found, groups = sort_phrases(
        report, _OPTIONS, phrases, lambda phrase: phrase.key.kind == "group" and not phrase.value
    )
    options, sources = by_name(found), []
    for group in groups:
        with report.recover("SIMULATION"):
            sources.append(_source(report, group.key))
    truth = "INITIAL"
    with report.recover():
        truths = {name: name for name in ("INITIAL", "FINAL", "PRIOR")}
        if "TRUE" in options and (truth := choice(options["TRUE"], truths)) == "FINAL":
            hint = "it takes the estimates of $MSFI; give --inits run.ext instead"
            report.unsupported(options["TRUE"].span, "$SIMULATION TRUE=FINAL", hint)
    step = Simulation(
        sources[0][0] if sources else None,
        count(report, options.get("SUBPROBLEMS")) or 1,
        "ONLYSIMULATION" in options,
        from_prior=truth == "PRIOR",
        span=records[0].span,
    )
    unpredicted = last_of(options, "PREDICTION", "NOPREDICTION") == "NOPREDICTION"
    return SimulationRecord(
        step,
        tuple(normal for _, normal in sources),
        options["NOPREDICTION"].span if unpredicted else None,
    )


def _source(report: Report, group: Node) -> tuple[int, bool]:
    """The seed of `(seed [seed] [NORMAL|UNIFORM] [NEW])`, and whether its draws are normal."""
    usage = "write (1234) or (1234 UNIFORM)"
    if not group.parts:
        raise mistake(group.span, "a random source needs a seed", usage)
    first, *others = group.parts
    normal = True
    for node in others:
        kind = spelled_out(node.text, _KINDS)
        if kind == "NONPARAMETRIC":
            report.unsupported(node.span, "a NONPARAMETRIC source")
        elif kind is None and not is_number(node.text):
            hint = suggestion(node.text, _KINDS, usage)
            raise mistake(node.span, f"a random source cannot be {node.span.text}", hint)
        normal = normal and kind != "UNIFORM"
    return whole(first), normal
