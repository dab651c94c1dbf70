"""The table of estimates, with the verdict above it."""

from collections.abc import Iterator
from math import isfinite, isnan, nan

import pandas as pd

from popmodel.report.page import Grid, Part, count
from popmodel.report.shown import remarks
from popmodel.report.summary import Summary

_METHODS = {"ML": "Exact maximum likelihood", "GIBBS": "Gibbs sampling"}
_COVARIANCES = {"R": "the R matrix", "S": "the S matrix", "RSR": "the sandwich of R and S"}


def fit_page(fit: Summary) -> Iterator[Part]:
    yield [fit.title] if fit.title else []
    yield [verdict(fit), *(f"Warning: {warning}" for warning in fit.warnings)]
    yield _objective(fit)
    yield _criteria(fit)
    yield _estimates("Parameter", fit.parameters, bool(fit.chains))
    yield _estimates("Derived", fit.derived, bool(fit.chains))
    yield _correlations(fit.correlations)
    yield _shrinkage(fit.shrinkage)
    yield _high_correlations(fit.high_correlations)
    yield _starts(fit.starts)
    yield _checks(fit.checks)
    yield _priors(fit.priors)
    yield [*_footnote(fit), *remarks(fit.notes, fit.unused_options)]


def verdict(fit: Summary) -> str:
    method = _METHODS.get(fit.method, fit.method)
    if not fit.converged:
        return f"{method} DID NOT CONVERGE. Do not rely on these values."
    if fit.evaluation:
        return "Evaluated at the initial estimates. Nothing was estimated."
    return f"{method} converged in {fit.seconds:.2f} s."


def _objective(fit: Summary) -> list[str]:
    error = f" (Monte Carlo error {fit.ofv_mc_se:.2g})" if fit.ofv_mc_se else ""
    lines = [
        f"Objective function {fit.ofv:.3f}{' at the posterior mean' * bool(fit.chains)}{error}"
    ]
    if fit.prior_penalty:
        lines.append(f"The priors' penalty, which it includes, {fit.prior_penalty:.3f}")
    if f"{fit.minus2ll:.3f}" != f"{fit.ofv:.3f}":
        lines.append(f"-2 log-likelihood with every constant {fit.minus2ll:.3f}")
    sizes = f"{count(fit.subjects, 'subject')}, {count(fit.observations, 'observation')}"
    return [*lines, f"{sizes}, seed {fit.seed}"]


def _criteria(fit: Summary) -> list[str]:
    if not fit.chains:
        return []
    draws = f"{count(fit.chains, 'chain')} of {count(fit.iterations, 'draw')}"
    thinned = f", one in {fit.thin}," * (fit.thin > 1)
    return [
        f"{draws}{thinned} after a burn-in of {fit.burn_in:,}",
        f"WAIC {fit.waic:.1f} (SE {fit.waic_se:.1f}, {fit.p_waic:.1f} effective parameters)",
        f"DIC {fit.dic:.1f} ({fit.p_dic:.1f} effective parameters)",
    ]


def _figure(value: float, digits: int = 4) -> str:
    if isnan(value):
        return ""
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}" if value else "0"


def _estimates(heading: str, frame: pd.DataFrame, sampled: bool) -> Grid:
    rows = []
    for name, row in frame.to_dict("index").items():
        estimate, se, lower, upper = row["estimate"], row["se"], row["lower"], row["upper"]
        error = "fixed" if row.get("fixed") else _figure(se, 3)
        relative = f"{100 * se / abs(estimate):.1f}%" if estimate and isfinite(se) else ""
        interval = f"{_figure(lower)} to {_figure(upper)}" if isfinite(upper - lower) else ""
        ess, rhat = row.get("ess", nan), row.get("rhat", nan)
        mixing = ("", "") if isnan(ess) else (f"{ess:.0f}", f"{rhat:.3f}")
        figures = _figure(estimate), error, "" if sampled else relative, interval, *mixing
        rows.append([str(name), *figures, row.get("comment", "")])
    moments = ("Mean", "SD") if sampled else ("Estimate", "SE")
    return Grid([heading, *moments, "RSE", "95% interval", "ESS", "R-hat", ""], "<>>>>>><", rows)


def _checks(frame: pd.DataFrame) -> Grid:
    overall = frame[frame["time"].isna()].drop(columns="time").itertuples(index=False)
    rows = [
        [
            f"{statistic} of {column}",
            _figure(observed),
            f"{_figure(low)} to {_figure(high)}",
            f"{p:.2f}",
        ]
        for column, statistic, observed, _, low, high, p in overall
    ]
    return Grid(["Predictive check", "Observed", "95% of replicates", "Share above"], "<>>>", rows)


def _priors(frame: pd.DataFrame) -> Grid:
    rows = [[name, law, "default" * default] for _, name, law, default in frame.itertuples()]
    return Grid(["Prior of", "Distribution", ""], "<<<", rows)


def _correlations(frame: pd.DataFrame) -> Grid:
    rows = [[name, _figure(value, 3), _figure(se, 2)] for name, value, se in frame.itertuples()]
    return Grid(["Covariance", "As a correlation", "SE"], "<>>", rows)


def _shrinkage(frame: pd.DataFrame) -> Grid:
    rows = [
        [name, _figure(sd, 3), "" if isnan(shrinkage) else f"{shrinkage:z.1f}%"]
        for name, sd, shrinkage in frame.itertuples()
    ]
    return Grid(["Random effect", "SD", "Shrinkage"], "<>>", rows)


def _high_correlations(frame: pd.DataFrame) -> Grid:
    rows = [[f"{one} and {other}", f"{value:.3f}"] for _, one, other, value in frame.itertuples()]
    return Grid(["Highly correlated estimates", "Correlation"], "<>", rows)


def _starts(objectives: tuple[float, ...]) -> Grid:
    rows = [
        [str(number), f"{value:.3f}" if isfinite(value) else "failed"]
        for number, value in enumerate(objectives, 1)
    ]
    return Grid(["Start", "Objective function"], "<>", rows if len(rows) > 1 else [])


def _footnote(fit: Summary) -> Iterator[str]:
    if fit.covariance_method:
        source = _COVARIANCES[fit.covariance_method]
        yield f"Standard errors are from {source}. Intervals keep within each parameter's bounds."
