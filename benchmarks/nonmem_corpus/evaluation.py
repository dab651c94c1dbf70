"""popmodel's figures at NONMEM's estimates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

import popmodel
from nonmem_corpus.cases import Case, Result, last_table, whole_table
from popmodel.model.model import Model

OFV_TOLERANCE = 0.05
# What the report calls a column. Those that NONMEM fills by simulation cannot match.
_HEADINGS = {
    **{name: name for name in ("PRED", "WRES", "CWRES")},
    **dict.fromkeys(("IPRED", "IPRE", "CIPRED", "CIPREDI"), "IPRED"),
}
_ROUNDINGS = 8


def evaluation(case: Case) -> Result:
    if not (ext := case.file("ext")):
        return _from_listing(case)
    fit = case.fit(case.model(tables=bool(case.tables)), inits=ext, evaluate=True)
    result: Result = {"difference": fit.ofv - case["ofv"], "tables": _table_errors(case, fit)}
    if phi := case.file("phi"):
        differences = fit.individuals["IOFV"].to_numpy() - last_table(phi).iloc[:, -1].to_numpy()
        result["individuals"] = float(np.abs(differences).max())
    return result


def importance_sampling(case: Case) -> Result:
    """NONMEM's own Monte Carlo error is the spread of its last iterations."""
    ext = case.file("ext")
    assert ext
    fit, iterations = case.fit(case.model(), inits=ext, evaluate=True), last_table(ext)
    spread = iterations[iterations["ITERATION"] > 0].iloc[-10:, -1].std()
    return {"difference": fit.ofv - case["ofv"], "own": fit.ofv_mc_se, "nonmem": float(spread)}


def dosing(case: Case) -> Result:
    simulated = popmodel.simulate(case.model(tables=True), case.folder / case["data"], quiet=True)
    [own], [listed] = simulated.tables.values(), map(whole_table, case.tables)
    same = np.isclose(own["CP"], listed["CP"], rtol=1e-4, atol=1e-9)  # Five digits are printed.
    return {"rows": len(listed), "matching": int(same.sum())}


def _from_listing(case: Case) -> Result:
    """A run that estimated nothing was at the file's own values, which have every digit."""
    model = case.model()
    if case.evaluated_only:
        return {"difference": case.fit(model, evaluate=True).ofv - case["ofv"], "rounding": 0.0}
    ofv = case.fit(_at(model, case["estimates"]), evaluate=True).ofv
    difference = ofv - case["ofv"]
    rounding = _effect_of_rounding(case, model, ofv) if abs(difference) > OFV_TOLERANCE else 0.0
    return {"difference": difference, "rounding": rounding}


def _effect_of_rounding(case: Case, model: Model, ofv: float) -> float:
    """The most that the OFV moves among a few sets of estimates with the same three digits."""
    random, listed = np.random.default_rng(0), pd.Series(case["estimates"])
    listed = listed[listed != 0]
    units, moves = 10 ** (np.floor(np.log10(listed.abs())) - 2), [0.0]
    for _ in range(_ROUNDINGS):
        # Equal estimates move together, so that SAME blocks stay so.
        shares = listed.map({value: random.uniform(-0.5, 0.5) for value in listed})
        other = _at(model, {str(name): x for name, x in (listed + units * shares).items()})
        moves.append(abs(case.fit(other, evaluate=True).ofv - ofv))
    return max(moves)


def _at(model: Model, estimates: Mapping[str, float]) -> Model:
    entries = model.parameters.entries
    values = [x.value if x.fixed else estimates.get(x.nonmem, x.value) for x in entries]
    return replace(model, parameters=model.parameters.with_values(np.array(values)))


def _table_errors(case: Case, fit: popmodel.Fit) -> dict[str, float]:
    errors: dict[str, float] = {}
    for path in case.tables:
        own, listed = fit.tables[path.name].rename(columns=str.upper), whole_table(path)
        for heading in _HEADINGS.keys() & set(listed):
            name = _HEADINGS[heading]
            errors[name] = max(errors.get(name, 0), _error(name, own[heading], listed[heading]))
    return errors


def _error(name: str, own: "pd.Series[float]", listed: "pd.Series[float]") -> float:
    """The largest difference: relative, except in a residual below 1 and in a prediction that is
    below a hundredth of the column's mean size."""
    floor = 1.0 if name.endswith("RES") else 0.01 * listed.abs().mean()
    errors = (own - listed).abs() / listed.abs().clip(lower=floor)
    return float(errors.max(skipna=False))
