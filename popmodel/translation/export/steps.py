"""`$ESTIMATION`, `$COVARIANCE`, `$SIMULATION` and `$TABLE`."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace

from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.diagnostics import Span
from popmodel.model.model import Estimation, Model, Table
from popmodel.translation.blocks import WIDTH, remark
from popmodel.translation.export.context import Context
from popmodel.translation.export.refusal import refusal

_METHODS = {"FO": "0", "FOCE": "1", "LAPLACE": "1", "GIBBS": "BAYES"}
_CLASSICAL = ("FO", "FOCE", "LAPLACE")
_ROWS = {"ALL": "", "FIRST": "FIRSTONLY", "LAST": "LASTONLY", "FIRSTLAST": "FIRSTLASTONLY"}


def record(*words: object) -> list[str]:
    text = " ".join(str(word) for word in words if word)
    return textwrap.wrap(
        text, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def planned(model: Model, keeps_priors: bool) -> list[Estimation]:
    """Without its priors a posterior would be another one, so the likelihood is maximised."""
    default = Estimation(span=Span(model.source, 0, 0))
    steps = list(model.estimation or [default] * (model.simulation is None))
    if not keeps_priors:
        steps = [default if step.method == "GIBBS" else step for step in steps]
    if model.observations and not model.parameters.omega:
        return [replace(default, method="LAPLACE", evaluate=x.evaluate) for x in steps[-1:]]
    if steps and steps[-1].method == "SAEM":  # NONMEM's SAEM has no objective function.
        steps.append(replace(default, method="IMP", evaluate=True, iterations=10, draws=3000))
    return steps


def estimation(model: Model, steps: list[Estimation], numerical: bool) -> Iterator[str]:
    """`numerical` is for code through which NONMEM takes no derivatives."""
    flagged = any(isinstance(x, e.Variable) and x.name == "F_FLAG" for x in s.walk(model.pred))
    meaning = model.y or "LIKELIHOOD"
    laplacian = bool(model.observations or flagged or meaning != "PREDICTION")
    for step in steps:
        words = [f"METHOD={_METHODS.get(step.method, step.method)}"]
        if step.method == "LAPLACE" or (laplacian and step.method != "FO"):
            words += ["LAPLACE", "NUMERICAL SLOW" * numerical]
        elif any(x.method == "LAPLACE" for x in steps):
            words.append("NOLAPLACE")
        words.append(
            meaning if meaning != "PREDICTION" else "NO" * (not step.interaction) + "INTERACTION"
        )
        yield from record("$ESTIMATION", *words, *_options(step), "NOABORT PRINT=10")
    given = model.covariance
    added = bool(model.observations or model.derived or model.data.inputs is None)
    if (not given.omitted if given else added) and steps:
        matrix = (given and given.matrix) or ("R" if added or model.priors else "RSR")
        yield from record("$COVARIANCE", f"MATRIX={matrix}" * (matrix != "RSR"), "UNCONDITIONAL")


def _options(step: Estimation) -> Iterator[str]:
    if step.method in _CLASSICAL:
        yield f"MAXEVAL={0 if step.evaluate else step.evaluations or 9999}"
    elif step.method != "GIBBS":
        yield f"EONLY={int(step.evaluate)}"
    sampling = step.method == "SAEM"
    values = {
        "NBURN": 2000 if sampling and step.burn_in is None else step.burn_in,
        "NITER": 500 if sampling and step.iterations is None else step.iterations,
        "ISAMPLE": 2 if sampling else step.draws or (300 if step.method == "IMP" else None),
        "CTYPE": 3 if sampling else 0 if step.method == "IMP" else None,
        **{"SEED": step.seed, "THIN": step.thin, "MCETA": step.eta_starts or None},
        **{
            "NOPRIOR": None if step.prior else 1,
            "ETASTYPE": 1 if step.informed_shrinkage else None,
        },
    }
    yield from (f"{name}={value}" for name, value in values.items() if value is not None)
    yield from ["POSTHOC"] * step.posthoc + ["LNTWOPI"] * step.two_pi


def simulation(model: Model, simulates: bool) -> Iterator[str]:
    given = model.simulation
    redraws = any(isinstance(x, s.Redraw) for x in s.walk(model.code))
    seed = (given and given.seed) or 1
    words = [f"({seed}{' NEW' * redraws}) ({seed + 1} UNIFORM) ({seed + 2} NORMAL)"]
    only = ["ONLYSIMULATION", "NOPREDICTION" * (model.y != "PREDICTION")]
    if given:
        truth = "TRUE=PRIOR" * given.from_prior
        yield from record(
            "$SIMULATION", *words, *only * given.only, f"SUBPROBLEMS={given.subproblems}", truth
        )
    elif simulates:
        yield from remark(" To simulate, use this record in place of $ESTIMATION and $COVARIANCE:")
        yield ";" + record("$SIMULATION", *words, *only)[0]


def table(context: Context, own: Table) -> list[str]:
    if own.typical:
        raise refusal(own.span, "a table of variables that are set under COMACT")
    items = [_item(context, own, value) for _, value in own.items]
    header = (
        "NOTITLE" * (not own.title),
        "NOLABEL" * (not own.labels),
        "ONEHEADER" * own.one_header,
    )
    layout = f"FORMAT={own.format}" * (own.format != "s1PE11.4")
    file = own.file and (
        f'FILE="{own.file}"' if set(own.file) & set(" ,;()=") else f"FILE={own.file}"
    )
    return record("$TABLE", *items, "NOAPPEND NOPRINT", _ROWS[own.rows], *header, layout, file)


def _item(context: Context, own: Table, value: e.Expression | str) -> str:
    match value:
        case str():
            return value
        case e.Eta(number):
            return f"ETA{number}"
        case e.Variable(name) | e.Column(name) | e.Builtin(name):
            return context.label(name)
    raise refusal(own.span, f"the table item {value.span.text}", "assign it to a variable")
