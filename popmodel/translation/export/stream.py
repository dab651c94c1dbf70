"""A whole control stream, with notes on what it does not carry over."""

import re
from collections.abc import Iterator

from popmodel.language.records import PRIOR_RECORDS
from popmodel.language.syntax import visible
from popmodel.model.priors import NormalPrior, WishartPrior
from popmodel.translation.blocks import remark
from popmodel.translation.editing import comments_in, records_of, written
from popmodel.translation.export import steps
from popmodel.translation.export.code import CodeRecords
from popmodel.translation.export.context import Context
from popmodel.translation.export.parameters import NEAR_ZERO
from popmodel.translation.export.refusal import refusal
from popmodel.translation.export.simulation import hindrances
from popmodel.translation.formulas import UnwritableError

_LONGEST_TITLE = 72


class Stream:
    def __init__(self, context: Context) -> None:
        self._context, self._model = context, context.model
        self._records = records_of(self._model)
        self._hindrance = next(hindrances(self._model), "") if self._model.observations else ""
        self.simulates = bool(self._model.observations) and not self._hindrance
        self._nwpri = self._has_nwpri()
        if self._hindrance and self._model.simulation:
            raise refusal(self._model.simulation.span, "this $SIMULATION", self._hindrance)
        try:
            self._code = list(CodeRecords(context, self.simulates).text())
        except UnwritableError as error:
            raise refusal(self._model.source.name, f"the function {error}") from None

    def text(self, data: list[str]) -> str:
        """`data` holds `$INPUT` and `$DATA`."""
        context, model = self._context, self._model
        numerical = any(re.search(r"\b(PHI|INT|MOD)\(", x.partition(";")[0]) for x in self._code)
        lines = [*self._head(), *data, *self._code, *context.parameters.text(), *self._aside(), ""]
        lines += steps.simulation(model, self.simulates)
        lines += steps.estimation(model, steps.planned(model, self._nwpri), numerical)
        lines += (line for table in model.tables for line in steps.table(context, table))
        return "\n".join(lines) + "\n"

    def notes(self) -> Iterator[str]:
        model, context = self._model, self._context
        gibbs = any(step.method == "GIBBS" for step in model.estimation) and not self._nwpri
        if model.priors and not self._nwpri:
            yield "$PRIOR is left out, as NONMEM has no such priors, so its estimates will differ."
        if gibbs:
            yield "Gibbs sampling became maximum likelihood, since NONMEM lacks its priors."
        if model.derived:
            yield "$DERIVED is kept only as a comment."
        if self._hindrance:
            yield f"There is no simulation code: {self._hindrance}."
        if nudged := context.parameters.nudged:
            names = ", ".join(f"THETA({k})" for k in nudged)
            yield f"NONMEM cannot start an estimate at 0, so {NEAR_ZERO} stands in for {names}."
        if renamed := ", ".join(context.renamings()):
            yield f"Some names had to change: {renamed}."

    def _head(self) -> Iterator[str]:
        title = "".join(x if x.isprintable() else " " for x in self._model.title)
        short = title[:_LONGEST_TITLE].rstrip("& ")
        yield f"$PROBLEM {short or 'Translated model'}"
        yield from remark(f" {title}") if short != title else ()
        for name in ("PROBLEM", "INPUT", "DATA"):
            comments = (x for record in self._records[name] for x in comments_in(record.body))
            yield from (line for comment in comments for line in remark(comment.text[1:]))
        yield from (line for note in self.notes() for line in remark(f" Note: {note}"))

    def _has_nwpri(self) -> bool:
        records = self._records["PRIOR"]
        if not any(re.match(r"\s*NWP", visible(record.body)) for record in records):
            return False
        plain = all(isinstance(x, NormalPrior | WishartPrior) for x in self._model.priors)
        if not plain or not any(self._records[name] for name in PRIOR_RECORDS):
            hint = "give its values in $THETAP, $THETAPV, $OMEGAP and $OMEGAPD"
            raise refusal(records[0].span, "NWPRI in this form", hint)
        return True

    def _aside(self) -> Iterator[str]:
        for name in ("PRIOR", *PRIOR_RECORDS, "DERIVED"):
            for text in (written(record).text for record in self._records[name]):
                yield ""
                if self._nwpri and name != "DERIVED":
                    yield text
                else:
                    yield from (x for line in text.splitlines() for x in remark(f" {line}"))
