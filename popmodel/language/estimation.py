"""`$ESTIMATION` and `$COVARIANCE`."""

from typing import Literal

from popmodel.language.options import Option, Vocabulary, choice, count, last_of, read_options
from popmodel.language.records import Record, spelled_out
from popmodel.language.report import Report
from popmodel.model.model import CovarianceStep, Estimation, Method

Meaning = Literal["PREDICTION", "LIKELIHOOD", "-2LL"]

_ESTIMATION = Vocabulary(
    "ESTIMATION",
    used="""METHOD= MAXEVALS= INTERACTION NOINTERACTION LAPLACIAN|LAPLACE|LAPLACEAN
        NOLAPLACIAN|NOLAPLACE LIKELIHOOD -2LL|-2LOGLIKELIHOOD|-2LLIKELIHOOD PREDICTION POSTHOC
        NOPOSTHOC EONLY= NBURN= NITER|NSAMPLE= ISAMPLE= SEED= CHAINS= THIN= ETASTYPE= FNLETA=
        NOPRIOR= AUTO= MCETA= LNTWOPI""",
    unused="""PRINT= SIGDIGITS|NSIGDIGITS= SIGL= SIGLO= ABORT NOABORT NOHABORT MSFO= FILE=
        FORMAT|DELIM= NUMERICAL NONUMERICAL SLOW NOSLOW FAST SORT NOSORT NOCENTERING NOFO
        REPEAT NOREPEAT REPEAT1 NOREPEAT1 REPEAT2 NOREPEAT2 ETABARCHECK NOETABARCHECK
        THETABOUNDTEST NOTHETABOUNDTEST|NOTBT OMEGABOUNDTEST NOOMEGABOUNDTEST|NOOBT
        SIGMABOUNDTEST NOSIGMABOUNDTEST|NOSBT ATOL= BAYES_PHI_STORE= CALPHA= CINTERVAL=
        CITER|CNSAMP= CLOCKSEED= CONSTRAIN= CTYPE= DERCONT= DF= DFS= ETADER= ETASAMPLES= FPARAFILE=
        GRD= GRDQ= IACCEPT= IACCEPTL= IKAPPA= ISAMPEND= ISAMPLE_M1= ISAMPLE_M1A= ISAMPLE_M1B=
        ISAMPLE_M2= ISAMPLE_M3= ISCALE_MAX= ISCALE_MIN= KAPPA= KNUTHSUMOFF= MADAPT= MAPCOV=
        MAPINTER= MAPITER= MAPITERS= MASSRESET= MUM= NOCOV= NOLABEL= NONINFETA=
        NOSUB= NOTITLE= NUMDER= NUTS_BASE= NUTS_DELTA= NUTS_EPARAM= NUTS_GAMMA= NUTS_INIT=
        NUTS_MASS= NUTS_MAXDEPTH= NUTS_OPARAM= NUTS_REG= NUTS_SPARAM= NUTS_STEPINTER=
        NUTS_STEPITER= NUTS_TERM= NUTS_TEST= NUTS_TRANSFORM= OACCEPT= OPTMAP= ORDER= OSAMPLE_M1=
        OSAMPLE_M2= OSAMPLE_M3= PACCEPT= PARAFILE= PARAFPRINT= PHITYPE= PSAMPLE_M1=
        PSAMPLE_M2= PSAMPLE_M3= PSCALE_MAX= PSCALE_MIN= RANMETHOD= SADDLE_HESS= SADDLE_RESET=
        SELECT= STDOBJ= TBLN=""",
    refused="""CENTERING FO ZERO= STIELTJES GRID= PRIORC OLNTWOPI OMITTED BIONLY= BOOTDATA=
        LEVCENTER= LEVWT= OLKJDF= SLKJDF= OVARF= SVARF= TTDF= TPU=""",
)
_COVARIANCE = Vocabulary(
    "COVARIANCE",
    used="MATRIX= OMITTED",
    unused="""PRINT= UNCONDITIONAL CONDITIONAL COMPRESS SLOW NOSLOW FAST SPECIAL SIGL= SIGLO= TOL=
        ATOL= NOFCOV RESUME FILE= FORMAT= PARAFILE= PARAFPRINT= PRECOND= PRECONDS= PFCOND= PRETYPE=
        FPOSDEF= POSDEF= CHOLROFF= THBND= KNUTHSUMOFF=""",
    refused="SIRSAMPLE= SIRNITER= SIRCENTER= SIRDF= SIRPRINT= SIRTHBND= SIRMINWT= SIRMAXWT=",
)
_METHODS: dict[str, Method] = {
    **dict.fromkeys(("0", "ZERO", "FO"), "FO"),
    **dict.fromkeys(("1", "CONDITIONAL", "FOCE", "FOCEI", "INTERACTION"), "FOCE"),
    **dict.fromkeys(("LAPLACE", "LAPLACIAN", "LAPLACEAN"), "LAPLACE"),
    **dict.fromkeys(("IMP", "IMPMAP"), "IMP"),
    **dict.fromkeys(("GIBBS", "BAYES", "NUTS"), "GIBBS"),
    "SAEM": "SAEM",
    "ITS": "ITS",
}
_CLASSICAL = ("FO", "FOCE", "LAPLACE")
_MEANINGS: dict[str, Meaning] = {
    "PREDICTION": "PREDICTION",
    "LIKELIHOOD": "LIKELIHOOD",
    "-2LL": "-2LL",
}
_MATRICES: dict[str, Literal["R", "S", "RSR"]] = {"R": "R", "S": "S", "RSR": "RSR"}


def read_estimation(report: Report, records: list[Record]) -> tuple[list[Estimation], Meaning]:
    """The steps, and what they take Y to be."""
    steps, meanings = [], []
    options: dict[str, Option] = {}
    starts = None
    for record in records:
        own = read_options(report, _ESTIMATION, [record.body])
        if "METHOD" in own and spelled_out(own["METHOD"].value.text, ["CHAIN"]):
            starts = own["METHOD"]
            continue
        options = {name: option for name, option in options.items() if name not in own} | own
        _check_final_etas(report, own)
        steps.append(_step(report, record, options, own))
        if steps[-1].method != "IMP" and "ISAMPLE" in options:
            # It counts chains there, which would be far too few draws for a later IMP.
            del options["ISAMPLE"]
            report.note_unused("$ESTIMATION ISAMPLE")
        meanings.append(_MEANINGS[last_of(options, *_MEANINGS) or "PREDICTION"])
        if meanings[-1] != meanings[0] and report.intact("ESTIMATION"):
            hint = f"the first step takes Y as {meanings[0]}, and this one as {meanings[-1]}"
            report.error(record.span, "the steps disagree on what Y is", hint)
    if starts and (not steps or steps[0].evaluate):
        hint = "it would choose the values to evaluate; give them with --inits"
        report.unsupported(starts.span, "METHOD=CHAIN without an estimation after it", hint)
    elif starts:
        report.note_unused("$ESTIMATION METHOD=CHAIN")  # It only chooses where to start.
    return steps, meanings[-1] if meanings else "PREDICTION"


def read_covariance_step(
    report: Report, records: list[Record], matrix: Literal["R", "S", "RSR"] | None
) -> CovarianceStep | None:
    """`matrix` is the default."""
    if not records:
        return None
    options = read_options(report, _COVARIANCE, (record.body for record in records))
    with report.recover():
        matrix = choice(options["MATRIX"], _MATRICES) if "MATRIX" in options else matrix
    return CovarianceStep(matrix, "OMITTED" in options, span=records[0].span)


def _check_final_etas(report: Report, options: dict[str, Option]) -> None:
    if (value := count(report, options.get("FNLETA"))) in (0, 1):
        report.note_unused("$ESTIMATION FNLETA")
    elif value is not None:
        report.unsupported(options["FNLETA"].span, f"$ESTIMATION FNLETA={value}")


def _step(
    report: Report, record: Record, options: dict[str, Option], own: dict[str, Option]
) -> Estimation:
    method = _method(report, options, own)
    evaluations = count(report, options.get("MAXEVALS"))
    expectation_only = bool(count(report, options.get("EONLY")))
    if method in _CLASSICAL:
        evaluate = evaluations == 0
    else:
        # An inherited MAXEVAL was meant for a classical method.
        evaluations = evaluations if "MAXEVALS" in own else None
        evaluate = evaluations == 0 or (expectation_only and method != "GIBBS")
    return Estimation(
        method,
        evaluate,
        _interaction(method, options),
        burn_in=count(report, options.get("NBURN")),
        iterations=count(report, options.get("NITER")),
        evaluations=evaluations,
        draws=count(report, options.get("ISAMPLE"), 1) if method == "IMP" else None,
        seed=count(report, options.get("SEED")),
        chains=count(report, options.get("CHAINS"), 1),
        thin=count(report, options.get("THIN"), 1),
        posthoc=last_of(options, "POSTHOC", "NOPOSTHOC") == "POSTHOC",
        eta_starts=count(report, options.get("MCETA")) or 0,
        two_pi="LNTWOPI" in options,
        informed_shrinkage=bool(count(report, options.get("ETASTYPE"))),
        prior=_uses_prior(report, method, options),
        span=record.span,
    )


def _uses_prior(report: Report, method: Method, options: dict[str, Option]) -> bool:
    automatic = bool(count(report, options.get("AUTO")))
    if "AUTO" in options:
        report.note_unused("$ESTIMATION AUTO")
    if "NOPRIOR" in options:
        return not count(report, options["NOPRIOR"])
    return not (automatic and method in ("ITS", "SAEM", "IMP"))


def _method(report: Report, options: dict[str, Option], own: dict[str, Option]) -> Method:
    laplacian = last_of(options, "LAPLACIAN", "NOLAPLACIAN") == "LAPLACIAN"
    option = options.get("METHOD")
    if option is None:
        return "LAPLACE" if laplacian else "FO"
    method: Method = "SAEM"
    if other := spelled_out(option.value.text, ("HYBRID", "DIRECT")):
        report.unsupported(option.span, f"METHOD={other}")
        return method
    with report.recover():
        method = choice(option, _METHODS)
    if laplacian and method == "FO" and "LAPLACIAN" in own:
        hint = "write METHOD=1 LAPLACE"
        report.error(own["LAPLACIAN"].span, "LAPLACE cannot be combined with METHOD=0", hint)
    if laplacian and method in ("SAEM", "IMP", "GIBBS"):
        report.note_unused("$ESTIMATION LAPLACIAN")
    return "LAPLACE" if laplacian and method == "FOCE" else method


def _interaction(method: Method, options: dict[str, Option]) -> bool:
    written = options["METHOD"].value.text if "METHOD" in options else ""
    implied = ["METHOD"] if spelled_out(written, _METHODS) in ("FOCEI", "INTERACTION") else []
    last = last_of(options, "INTERACTION", "NOINTERACTION", *implied)
    return method not in _CLASSICAL if last is None else last != "NOINTERACTION"
