"""The alopecia paper's analyses, on simulated surveys of the same size.

    python study.py

Each fit is kept in the folder `results`, and is not repeated while it is there.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import popmodel

HERE = Path(__file__).parent
COVARIATES = ("METS", "OLD", "MALE", "FH")
EFFECTS = {
    f"THETA({vector}[{at}])": f"{move}, {covariate}"
    for vector, move in (("B12", "Onset"), ("B23", "Progression"))
    for at, covariate in enumerate(COVARIATES, 1)
}
ERRORS = {f"GRADING({a},{b})": f"{a} graded {b}" for a, b in ((2, 1), (1, 2), (3, 2), (2, 3))}
PRIORS = ("alopecia", "small", "flat", "ordered", "hierarchical")
BY_SEX = ("alopecia", "differential")
Row = dict[str, object]


@cache
def survey(errors: str) -> pd.DataFrame:
    if errors == "validated":
        return pd.read_csv(HERE / "alopecia.csv")
    return popmodel.simulate(HERE / "differential.mod", quiet=True).data


@cache
def fitted(model: str, errors: str = "validated") -> popmodel.Fit:
    folder = Path("results", f"{model}_on_{errors}")
    if not (folder / "results.json").exists():
        data = survey(errors)
        if model == "uncalibrated":
            data = data[data["GRADE"] == data.groupby("ID")["GRADE"].cummax()]
        popmodel.fit(HERE / f"{model}.mod", data, out=folder)
    fit = popmodel.load(folder)
    assert isinstance(fit, popmodel.Fit)
    return fit


def interval(fit: popmodel.Fit, name: str) -> str:
    return "{estimate:.2f} ({lower:.2f} to {upper:.2f})".format_map(fit.parameters.loc[name])


def percent_bias(uncalibrated: popmodel.Fit, calibrated: popmodel.Fit, name: str) -> str:
    """The median and 95% interval over all pairs of a draw from each posterior."""
    assert uncalibrated.draws is not None and calibrated.draws is not None
    ratios = np.divide.outer(uncalibrated.draws[name].to_numpy(), calibrated.draws[name].to_numpy())
    return "{:.0f} ({:.0f} to {:.0f})".format(*np.quantile(100 * (ratios - 1), [0.5, 0.025, 0.975]))


def calibration() -> Iterator[Row]:
    uncalibrated, calibrated = fitted("uncalibrated"), fitted("alopecia")
    for name, label in EFFECTS.items():
        yield {
            "Effect": label,
            "True": f"{calibrated.parameters['initial'][name]:.2f}",
            "Uncalibrated": interval(uncalibrated, name),
            "Calibrated": interval(calibrated, name),
            "Bias %": percent_bias(uncalibrated, calibrated, name),
        }


def priors() -> Iterator[Row]:
    for model in PRIORS:
        fit = fitted(model)
        rates = 100 * fit.parameters[["estimate", "se"]]
        yield {
            "Model": f"`{model}`",
            **{y: "{estimate:.1f} ({se:.1f})".format_map(rates.loc[x]) for x, y in ERRORS.items()},
            **{EFFECTS[x]: interval(fit, x) for x in ("THETA(B23[1])", "THETA(B23[3])")},
        }


def differential() -> Iterator[Row]:
    for model in BY_SEX:
        fit = fitted(model, "differential")
        effects = {EFFECTS[x]: interval(fit, x) for x in ("THETA(B12[3])", "THETA(B23[3])")}
        yield {"Model": f"`{model}`", **effects, "WAIC": f"{fit.waic:,.1f}"}


def verdicts() -> Iterator[Row]:
    for errors, models in (("validated", ("uncalibrated", *PRIORS)), ("differential", BY_SEX)):
        for model in models:
            fit = fitted(model, errors)
            yield {
                "Survey": errors,
                "Model": f"`{model}`",
                "Converged": "yes" if fit.converged else "no",
                "Worst R-hat": f"{fit.parameters['rhat'].max():.3f}",
                "Least ESS": f"{fit.parameters['ess'].min():.0f}",
                "Poorly identified": ", ".join(fit.poorly_identified),
            }


def show(rows: Iterable[Row]) -> None:
    listed = list(rows)
    lines = [list(listed[0]), ["---"] * len(listed[0]), *(row.values() for row in listed)]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines))


if __name__ == "__main__":
    for table in (calibration, priors, differential, verdicts):
        show(table())
