"""Which estimation steps and standard errors a model and the options ask for."""

from dataclasses import replace
from typing import Literal

from popmodel.model.diagnostics import Diagnostic, InputError, Source, Span
from popmodel.model.model import Estimation, Method, Model

# The method that each name of `--method` stands for, and whether it has INTERACTION.
METHODS: dict[str, tuple[Method, bool]] = {
    "saem": ("SAEM", True),
    "imp": ("IMP", True),
    "fo": ("FO", False),
    "foce": ("FOCE", False),
    "focei": ("FOCE", True),
    "laplace": ("LAPLACE", True),
    "gibbs": ("GIBBS", True),
}
CLASSICAL = ("FO", "FOCE", "LAPLACE")


def planned_steps(model: Model, method: str | None, evaluate: bool) -> tuple[Estimation, ...]:
    if method is None and model.simulation and not model.estimation:
        hint = "use `popmodel simulate`, or choose a method with --method to fit the data file"
        message = "this model simulates, and has no $ESTIMATION"
        raise InputError(Diagnostic(model.simulation.span, message, hint))
    steps = model.estimation if method is None else (_named_step(method),)
    steps = steps or (_named_step("saem"),)
    if not evaluate:
        return steps
    # These two have no objective function of their own, so it is the likelihood.
    sampling = steps[-1].method in ("SAEM", "GIBBS")
    prior = steps[-1].prior and steps[-1].method != "GIBBS"
    return (replace(_named_step("imp") if sampling else steps[-1], evaluate=True, prior=prior),)


def planned_covariance(
    model: Model, steps: tuple[Estimation, ...]
) -> Literal["R", "S", "RSR"] | None:
    record, nonmem = model.covariance, is_nonmem(model)
    if all(step.evaluate for step in steps) or (record.omitted if record else nonmem):
        return None
    if record and record.matrix:
        return record.matrix
    if model.priors and steps[-1].prior:
        return "R"  # S holds no prior, so a sandwich would shrink the errors of what priors inform.
    return "RSR" if nonmem and steps[-1].method in CLASSICAL else "R"


def is_nonmem(model: Model) -> bool:
    """Whether the file has `$INPUT` and none of the added records."""
    added = model.chain or model.emission or model.derived or model.parameters.matrices
    return model.data.inputs is not None and not added


def _named_step(name: str) -> Estimation:
    text = f"--method {name}"
    if name.lower() not in METHODS:
        raise InputError(Diagnostic(text, "there is no such method", f"use {', '.join(METHODS)}"))
    method, interaction = METHODS[name.lower()]
    span = Span(Source("<options>", text), 0, len(text))
    return Estimation(method, interaction=interaction, span=span)
