"""The family paper's simulation study, on one simulated trial from each of its three models.

    python study.py [TRUTH ...]

Each fit is kept in the folder `results`, and is not repeated while it is there.
"""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import popmodel

HERE = Path(__file__).parent
MODELS = {"MHMM": "mhmm", "pHMM": "family", "pHMMe": "by_arm"}
BY_STATES = {2: "states2", 3: "family", 4: "states4", 5: "states5"}
Row = dict[str, object]


@cache
def trial(truth: str) -> pd.DataFrame:
    # A model without perception would pass these columns on as they are.
    design = pd.read_csv(HERE / "family.csv").drop(columns=["TRUE_PARENT", "TRUE_CHILD"])
    return popmodel.simulate(HERE / f"{MODELS[truth]}.mod", design, quiet=True).data


@cache
def fitted(truth: str, model: str) -> popmodel.Fit:
    folder = Path("results", f"{model}_on_{truth}")
    if not (folder / "results.json").exists():
        popmodel.fit(HERE / f"{model}.mod", trial(truth), out=folder)
    fit = popmodel.load(folder)
    assert isinstance(fit, popmodel.Fit)
    return fit


def true_values(truth: str) -> "pd.Series[float]":
    fit = popmodel.fit(HERE / f"{MODELS[truth]}.mod", trial(truth).head(5), evaluate=True)
    return pd.concat([fit.estimates, fit.derived["estimate"]])


def verdict(fit: popmodel.Fit) -> Row:
    return {
        "Converged": "yes" if fit.converged else "no",
        "Worst R-hat": f"{fit.parameters['rhat'].max():.3f}",
        "Least ESS": f"{fit.parameters['ess'].min():.0f}",
        "WAIC": f"{fit.waic:,.0f}",
    }


def recovered(fit: popmodel.Fit, data: pd.DataFrame, member: str) -> str:
    """Where a model has no perception, a member's state is the family's."""
    assert fit.states is not None
    decoded = fit.states.get(f"STATE_{member}", fit.states["STATE"])
    true = data.get(f"TRUE_{member}", data["TRUE_STATE"])
    return f"{100 * np.mean(decoded.to_numpy() == true.to_numpy()):.1f}"


def crossed(truth: str) -> Iterator[Row]:
    true = true_values(truth).filter(regex=r"^(START|MOVE)\(")
    for name, model in MODELS.items():
        fit = fitted(truth, model)
        chain = fit.parameters.loc[true.index]
        yield {
            "Truth": truth,
            "Fitted": name,
            **verdict(fit),
            "Largest error": f"{(chain['estimate'] - true).abs().max():.2f}",
            "Covered": f"{true.between(chain['lower'], chain['upper']).sum()} of {len(true)}",
            **{x.title(): recovered(fit, trial(truth), x) for x in ("FAMILY", "PARENT", "CHILD")},
        }


def numbers_of_states() -> Iterator[Row]:
    for states, model in BY_STATES.items():
        fit = fitted("pHMM", model)
        yield {"States": states, **verdict(fit), "Effective parameters": f"{fit.p_waic:.0f}"}


def differences() -> Iterator[Row]:
    true = true_values("pHMM")
    for name, row in fitted("pHMM", "family").derived.iterrows():
        yield {
            "Difference": f"`{name}`",
            "True": f"{true[str(name)]:.2f}",
            "Estimate": "{estimate:.2f} ({lower:.2f} to {upper:.2f})".format_map(row),
        }


def show(rows: Iterable[Row]) -> None:
    listed = list(rows)
    lines = [list(listed[0]), ["---"] * len(listed[0]), *(row.values() for row in listed)]
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines))


if __name__ == "__main__":
    truths = sys.argv[1:] or list(MODELS)
    show(row for truth in truths for row in crossed(truth))
    if "pHMM" in truths:
        show(numbers_of_states())
        show(differences())
