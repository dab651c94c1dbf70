"""`$PRIOR NWPRI`, whose values have records of their own or follow the model's parameters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from popmodel.language.covariances import read_covariances
from popmodel.language.domains import is_positive_definite
from popmodel.language.options import Option, Vocabulary, by_name, read_phrases, sort_phrases
from popmodel.language.records import PRIOR_RECORDS, Records
from popmodel.language.report import Report, counted, mistake
from popmodel.language.syntax import whole
from popmodel.language.thetas import read_thetas
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import Number
from popmodel.model.parameters import CovarianceBlock, Parameters
from popmodel.model.priors import NormalPrior, Prior, WishartPrior

Blocks = tuple[CovarianceBlock, ...]
Kind = Literal["OMEGA", "SIGMA"]

_OPTIONS = Vocabulary(
    "PRIOR",
    used="NWPRI TNPRI NTHETA= NETA= NEPS= NTHP= NETP= NEPP= NPEXP=",
    unused="PLEV= ITYP= NSAM= ISS= IVAR= MODE= IFND= DISPLAY ICMAX=",
    hint="a prior is written parameter ~ DISTRIBUTION(...), or is NWPRI",
)
_AFFECTED: dict[Kind, str] = {"OMEGA": "NETP", "SIGMA": "NEPP"}
_LAYOUT = "docs/language.md shows the layout of NWPRI's records"


def read_nwpri(
    report: Report, records: Records, spans: list[Span], written: Parameters
) -> tuple[Parameters, list[Prior]]:
    """The model's own parameters, and their priors."""
    phrases = read_phrases(report, "PRIOR", spans)
    found, conditions = sort_phrases(report, _OPTIONS, phrases, lambda x: x.key.kind == "group")
    options = by_name(found)
    stray = [option.span for option in found]
    stray += (record.span for name in PRIOR_RECORDS for record in records[name])
    if "TNPRI" in options:
        report.unsupported(
            options["TNPRI"].span, "$PRIOR TNPRI", "it reads a binary file; use NWPRI"
        )
    elif conditions:
        report.unsupported(conditions[0].span, "a condition in $PRIOR")
    elif "NWPRI" not in options:
        if stray and report.intact("PRIOR"):
            report.error(stray[0], f"{stray[0].text} needs $PRIOR NWPRI", "add it")
    elif report.intact("THETA", "OMEGA", "SIGMA", "PRIOR"):
        with report.recover("PRIOR"):
            reader = _Reader(report, records, options, written)
            return reader.own, reader.priors()
    return written, []


class _Reader:
    """Takes each piece from its own record, or else from what follows the model's parameters."""

    def __init__(
        self, report: Report, records: Records, options: dict[str, Option], written: Parameters
    ) -> None:
        self._report, self._records, self._options = report, records, options
        self._span = options["NWPRI"].span
        if self._count("NPEXP") not in (None, 1):
            report.unsupported(options["NPEXP"].span, "a prior from several experiments")
            raise InputError
        thetas = self._count("NTHETA")
        thetas = len(written.thetas) if thetas is None else thetas
        if thetas > len(written.thetas):
            raise self._short("NTHETA", "THETA")
        self._values = [theta.value for theta in written.thetas[thetas:]]
        self._blocks: dict[str, Blocks] = {"OMEGA": written.omega, "SIGMA": written.sigma}
        omega, sigma = self._take("OMEGA", "NETA", None), self._take("SIGMA", "NEPS", None)
        self.own = replace(written, thetas=written.thetas[:thetas], omega=omega, sigma=sigma)

    def priors(self) -> list[Prior]:
        priors = [*self._normal(), *self._wisharts("OMEGA"), *self._wisharts("SIGMA")]
        if self._values or any(self._blocks.values()):
            record = "THETA" if self._values else "OMEGA" if self._blocks["OMEGA"] else "SIGMA"
            message = f"${record} has values that belong neither to the model nor to its prior"
            raise mistake(self._span, message, _LAYOUT)
        if not any(self._records[name] for name in PRIOR_RECORDS) and not any(
            map(self._count, ("NTHP", "NETP", "NEPP"))
        ):
            raise mistake(
                self._span,
                "NWPRI has no values",
                "add $THETAP and $THETAPV, or $OMEGAP and $OMEGAPD",
            )
        return priors

    def _normal(self) -> Iterator[Prior]:
        means = self._numbers("THETAP", self._count("NTHP") or 0)
        covariance = _matrix(self._covariances("THETAPV", "OMEGA", "NTHP"))
        if len(means) != len(covariance) or len(means) > len(self.own.thetas):
            sizes = f"{counted(len(means), 'mean')} and {counted(len(covariance), 'variance')}"
            message = f"NWPRI has {sizes}, for {counted(len(self.own.thetas), 'THETA')}"
            raise mistake(self._span, message, "$THETAP and $THETAPV describe the first THETAs")
        if free := [k for k in range(len(means)) if not self.own.thetas[k].fixed]:
            covariance = covariance[np.ix_(free, free)]
            if not is_positive_definite(covariance):
                raise mistake(self._span, "an estimated THETA has a prior variance of 0", "FIX it")
            numbers, rows = tuple(k + 1 for k in free), tuple(map(tuple, covariance.tolist()))
            yield NormalPrior(numbers, tuple(means[k] for k in free), rows, span=self._span)

    def _wisharts(self, kind: Kind) -> Iterator[Prior]:
        modes = _matrix(self._covariances(f"{kind}P", kind, _AFFECTED[kind]))
        blocks, span = self.own.blocks(kind), self._span
        bounds = np.cumsum([0, *(block.size for block in blocks)]).tolist()
        owners = np.searchsorted(bounds, range(len(modes)), side="right")
        if len(modes) not in bounds or modes[owners[:, None] != owners].any():
            message = f"the prior of {kind} does not have the blocks of ${kind}"
            raise mistake(span, message, f"${kind}P repeats the first blocks of ${kind}")
        places = [k for k in range(bounds.index(len(modes))) if not blocks[k].same]
        degrees = self._numbers(f"{kind}PD", min(len(places), len(self._values)))
        if len(degrees) == 1 and len(places) == len(modes):
            degrees *= len(places)  # To NONMEM a diagonal matrix can be one block.
        if len(degrees) != len(places):
            message = f"${kind}PD needs {counted(len(places), 'value')}, not {len(degrees)}"
            raise mistake(span, message, "give degrees of freedom to each block that is not SAME")
        for place, df in zip(places, degrees, strict=True):
            block, rows = blocks[place], slice(*bounds[place : place + 2])
            if block.fixed or df == -block.size - 1:  # NONMEM's way to write a flat prior.
                continue
            if not is_positive_definite(scale := df * modes[rows, rows]):
                message = f"the prior of {kind}({rows.start + 1}) is no inverse Wishart"
                raise mistake(span, message, "its mode and its degrees of freedom must be above 0")
            numbers = tuple(tuple(Number(x, span=span) for x in row) for row in scale.tolist())
            yield WishartPrior(kind, place, Number(df, span=span), numbers, nonmem=True, span=span)

    def _count(self, name: str) -> int | None:
        return whole(self._options[name].value) if name in self._options else None

    def _numbers(self, record: str, count: int) -> list[float]:
        if self._records[record]:
            thetas = read_thetas(self._report, record, self._records[record])
            self._stop_unless_intact(record)
            return [theta.value for theta in thetas]
        taken, self._values = self._values[:count], self._values[count:]
        return taken

    def _covariances(self, record: str, kind: str, option: str) -> Blocks:
        if not self._records[record]:
            return self._take(kind, option, 0)
        blocks = read_covariances(self._report, record, self._records[record])
        self._stop_unless_intact(record)
        return blocks

    def _take(self, kind: str, option: str, default: int | None) -> Blocks:
        """The next blocks, with as many rows as the option says. A default of None is all."""
        rows, blocks = self._count(option), self._blocks[kind]
        bounds = np.cumsum([0, *(block.size for block in blocks)]).tolist()
        rows = rows if rows is not None else bounds[-1] if default is None else default
        if rows not in bounds:
            raise self._short(option, kind)
        self._blocks[kind] = blocks[bounds.index(rows) :]
        return blocks[: bounds.index(rows)]

    def _short(self, option: str, record: str) -> InputError:
        span = self._options[option].span
        return mistake(span, f"{span.text} does not fit the values of ${record}", _LAYOUT)

    def _stop_unless_intact(self, record: str) -> None:
        if not self._report.intact(record):
            raise InputError


def _matrix(blocks: Blocks) -> Floats:
    parameters = Parameters(omega=blocks)
    return parameters.values[parameters.covariance_places("OMEGA")]
