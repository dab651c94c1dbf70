"""What `sse` and `mcmp` print."""

from collections.abc import Callable, Iterator, Mapping
from math import isfinite, isnan
from typing import Any, TypeAlias

import pandas as pd

from popmodel.report.page import Grid, Part, count
from popmodel.report.shown import remarks

Figures: TypeAlias = Mapping[str, Any]
Tables: TypeAlias = Mapping[str, pd.DataFrame]
_Row: TypeAlias = Mapping[Any, Any]
_Columns: TypeAlias = Mapping[str, Callable[[_Row], str]]

_MILESTONES = (0, 50, 60, 70, 80, 90, 95, 99)  # Powers at which a curve is printed.
_TEXTS = ("Scenario", "Model", "Parameter", "Member", "State", "Reduced", "Full", "Measures")


def sse_page(study: Figures, tables: Tables) -> Iterator[Part]:
    fits = tables["fits"]
    several = fits["scenario"].nunique() > 1
    scenario: _Columns = {"Scenario": lambda row: row["scenario"] if several else ""}
    keys: _Columns = {**scenario, "Model": _plain("model")}
    yield [study["title"]] if study["title"] else []
    done = f"{fits['converged'].sum():,} of {count(fits['samples'].sum(), 'fit')} converged"
    yield [f"{count(study['samples'], 'sample')}, seed {study['seed']}: {done}.", *_warnings(study)]
    yield _grid(fits, {**keys, **_COUNTS})
    for (name, model), rows in _groups(tables["summary"], ["scenario", "model"]):
        yield [f"Scenario {name}, {model}" if several else model]
        yield _grid(rows, _PERFORMANCE)
    yield _grid(tables["recovery"], {**keys, **_RECOVERY})
    pair: _Columns = {**scenario, "Reduced": _plain("reduced"), "Full": _plain("full")}
    yield _grid(tables["comparisons"], {**pair, **_TESTS})
    yield _grid(_planned(tables["comparisons"]), {**pair, **_planning(study["target_power"])})
    yield [
        "Brackets hold a Monte Carlo error or a 95% interval. Coverage is of the 95% intervals, "
        "among the fits that have one.",
        *remarks(study["notes"]),
    ]


def mcmp_page(study: Figures, tables: Tables) -> Iterator[Part]:
    yield [study["title"]] if study["title"] else []
    yield [_answer(study), *_warnings(study)]
    test = f"{study['df']} df, critical value {study['critical']:.3f}"
    yield [
        f"{study['reduced']} against {study['full']}: {test}",
        f"Change in objective function {study['delta_ofv']:.1f} "
        f"in {count(study['subjects'], 'subject')}, seed {study['seed']}",
    ]
    power = tables["power"]
    shown = {int(power["power"].ge(level).argmax()) for level in _MILESTONES}
    yield _grid(
        power.iloc[sorted(shown)],
        {
            "Subjects": _plain("subjects"),
            "Power %": lambda row: _interval(row["power"], row["lower"], row["upper"]),
            "By resampling alone %": lambda row: _number(row["resampled"], ".1f"),
        },
    )
    yield [
        "Resampling alone is PsN's method, which asks for too many subjects. Both assume that the "
        "critical value holds its level: check that with `sse --calibrate`.",
        *remarks(study["notes"]),
    ]


def _answer(study: Figures) -> str:
    target, needed = f"{study['target_power']:g}% power", study["subjects_for_target"]
    if not study["converged"]:
        return "A fit DID NOT CONVERGE. Do not rely on these values."
    if needed is None:
        return f"The number of subjects for {target} could not be found."
    ends = f"{study['subjects_lower']:,} to {study['subjects_upper']:,}"
    return f"{target} needs {count(needed, 'subject')} in all (95% interval {ends})."


def _warnings(study: Figures) -> Iterator[str]:
    return (f"Warning: {warning}" for warning in study["warnings"])


def _groups(frame: pd.DataFrame, keys: list[str]) -> list[tuple[Any, pd.DataFrame]]:
    return list(frame.groupby(keys, sort=False)) if len(frame) else []


def _planned(comparisons: pd.DataFrame) -> pd.DataFrame:
    if not len(comparisons):
        return comparisons
    return comparisons.dropna(subset=["calibrated_critical", "noncentrality"], how="all")


def _grid(frame: pd.DataFrame, columns: _Columns) -> Grid:
    rows = [[cell(row) for cell in columns.values()] for row in frame.to_dict("records")]
    return Grid(list(columns), "".join("<" if name in _TEXTS else ">" for name in columns), rows)


def _number(value: float, form: str) -> str:
    return "" if isnan(value) else f"{value:z{form}}"


def _interval(value: float, lower: float, upper: float, form: str = ".1f") -> str:
    if isnan(value):
        return ""
    ends = f"{lower:z{form}} to {upper:z{form}}" if isfinite(upper) else f"{lower:z{form}} or more"
    return f"{value:z{form}} ({ends})"


def _plain(name: str, form: str = "") -> Callable[[_Row], str]:
    return lambda row: _number(row[name], form) if form else str(row[name])


def _unless_zero(name: str) -> Callable[[_Row], str]:
    return lambda row: str(row[name] or "")


def _with_error(name: str) -> Callable[[_Row], str]:
    def cell(row: _Row) -> str:
        value, error = (_number(row[key], ".1f") for key in (name, f"{name}_mc_se"))
        return f"{value} ({error})" if error else value

    return cell


def _with_interval(name: str, form: str = ".1f") -> Callable[[_Row], str]:
    return lambda row: _interval(row[name], row[f"{name}_lower"], row[f"{name}_upper"], form)


def _planning(target: float) -> _Columns:
    return {
        "Calibrated critical value": _with_interval("calibrated_critical", ".2f"),
        "Calibrated power %": _with_interval("calibrated_power"),
        f"Subjects for {target:g}%": lambda row: _interval(
            row["subjects_for_target"], row["subjects_lower"], row["subjects_upper"], ".0f"
        ),
    }


_COUNTS: _Columns = {
    "Subjects": _plain("subjects"),
    "Converged": _plain("converged"),
    "Not converged": _unless_zero("not_converged"),
    "Errors": _unless_zero("errors"),
    "Filtered out": _unless_zero("filtered_out"),
}
_PERFORMANCE: _Columns = {
    "Parameter": _plain("parameter"),
    "True": _plain("true", ".4g"),
    "Mean": _plain("mean", "#.4g"),
    "Bias %": _with_error("relative_bias"),
    "RRMSE %": _with_error("rrmse"),
    "SD": _plain("empirical_se", "#.3g"),
    "Mean SE": _plain("model_se", "#.3g"),
    "Coverage %": _with_error("coverage"),
    "No interval": _unless_zero("no_interval"),
}
_RECOVERY: _Columns = {
    "Member": _plain("member"),
    "State": _plain("state"),
    "Accuracy %": _with_error("accuracy"),
    "Precision %": _with_error("precision"),
    "Recall %": _with_error("recall"),
    "F-score %": _with_error("f_score"),
}
_TESTS: _Columns = {
    "Pairs": _plain("pairs"),
    "Mean change in OFV": _with_error("delta_ofv"),
    "df": _plain("df"),
    "Critical": _plain("critical", ".2f"),
    "Measures": _plain("measures"),
    "Rejected %": _with_interval("rate"),
}
