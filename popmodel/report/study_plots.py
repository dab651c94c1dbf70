"""The plots of `sse` and `mcmp`."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from popmodel.report.studies import Figures, Tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers who are colour-blind can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^v"
_POWER = "Power, with its 95% band"
_GREY = "0.35"
_Z_95 = 1.96


class Plot(NamedTuple):
    draw: Callable[[Figures, Tables], "Figure"]
    possible: Callable[[Tables], bool]


class _Series(NamedTuple):
    """One model's rows in one panel."""

    axes: "Axes"
    rows: pd.DataFrame
    places: Any  # Along the axis of scenarios.
    width: float
    style: dict[str, Any]


def _rrmse(study: Figures, tables: Tables) -> "Figure":
    summary = tables["summary"].dropna(subset="rrmse")
    figure, series = _by_scenario(summary, "RRMSE (%), with its 95% Monte Carlo interval")
    for axes, rows, places, _, style in series:
        errors = _Z_95 * rows["rrmse_mc_se"].fillna(0)
        axes.errorbar(places, rows["rrmse"], errors, ls="", ms=3.5, lw=1, **style)
    for axes in figure.axes:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return figure


def _estimates(study: Figures, tables: Tables) -> "Figure":
    raw = tables["raw_results"]
    samples = dict(list(raw[raw["used"]].groupby(["scenario", "model"])))
    summary = tables["summary"].dropna(subset="mean")
    figure, series = _by_scenario(summary, "Estimates (a black line marks the true value)")
    for axes, rows, places, width, style in series:
        keys = zip(rows["scenario"], rows["model"], rows["parameter"], strict=True)
        line = {"color": style["color"], "linewidth": 0.9}
        axes.boxplot(
            [samples[scenario, model][name].dropna() for scenario, model, name in keys],
            positions=places,
            widths=0.7 * width,
            manage_ticks=False,
            flierprops={"markersize": 2, "markeredgecolor": style["color"]},
            boxprops=line,
            whiskerprops=line,
            capprops=line,
            medianprops=line,
        )
        axes.hlines(rows["true"], places - width / 2, places + width / 2, "black", lw=1.2)
    return figure


def _sse_power(study: Figures, tables: Tables) -> "Figure":
    figure, axes = _power_axes(study["target_power"])
    keys = ["scenario", "reduced", "full"]
    found = tables["comparisons"].set_index(keys)
    varying = [name for name in keys if tables["power"][name].nunique() > 1]
    curves = tables["power"].groupby(keys, sort=False)
    for number, (key, curve) in enumerate(curves):
        names = (("Scenario " * (name == "scenario")) + curve[name].iloc[0] for name in varying)
        style, row = _style(number), found.loc[[key]].iloc[0]
        _draw_curve(axes, curve, style["color"], _literal(", ".join(names) or _POWER), number)
        errors = [[max(row.rate - row.rate_lower, 0)], [max(row.rate_upper - row.rate, 0)]]
        axes.errorbar(row.subjects, row.rate, errors, capsize=2, lw=1, clip_on=False, **style)
    axes.errorbar([], [], [], color=_GREY, marker="o", ls="", label="Share of samples rejected")
    return _finished(figure, axes)


def _mcmp_power(study: Figures, tables: Tables) -> "Figure":
    figure, axes = _power_axes(study["target_power"])
    power, needed = tables["power"], study["subjects_for_target"]
    _draw_curve(axes, power, _COLOURS[0], _POWER)
    psn = power.dropna(subset="resampled")
    axes.plot(
        psn["subjects"],
        psn["resampled"],
        "--",
        c=_COLOURS[1],
        label="Resampling alone (PsN's method)",
    )
    if needed and needed <= power["subjects"].max():
        axes.vlines(needed, 0, study["target_power"], _GREY, ":", lw=1)
        offset: dict[str, Any] = {"xytext": (4, 4), "textcoords": "offset points"}
        axes.annotate(f"{needed:,} subjects", (needed, 0), **offset)
    return _finished(figure, axes)


def _figure(width: float, height: float) -> "Figure":
    """Made without pyplot, which would keep it and might look for a display."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=150, layout="constrained")


def _literal(text: str) -> str:
    """Dollars would start mathematics, and an underscore would hide a legend's entry."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _style(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def _by_scenario(summary: pd.DataFrame, label: str) -> tuple["Figure", list[_Series]]:
    """A panel for each parameter, in which each scenario has its models side by side."""
    scenarios, models = (list(summary[name].unique()) for name in ("scenario", "model"))
    parameters, width = summary.groupby("parameter", sort=False), 0.8 / len(models)
    panel = float(np.clip(0.9 + 0.17 * len(scenarios) * len(models), 1.9, 12))
    columns = min(len(parameters), max(int(13.5 // panel), 1), 5)
    figure = _figure(max(panel * columns, 4), 1.9 * ceil(len(parameters) / columns) + 1.2)
    series = []
    for axes, (name, rows) in zip(
        _panels(figure, len(parameters), columns), parameters, strict=True
    ):
        _label_panel(axes, str(name), scenarios, panel)
        for model, own in rows.groupby("model", sort=False):
            at = models.index(model)
            places = own["scenario"].map(scenarios.index) + (at - (len(models) - 1) / 2) * width
            series.append(_Series(axes, own, places.to_numpy(), width, _style(at)))
    figure.suptitle(label, fontsize=11)
    _legend(figure, models)
    return figure, series


def _panels(figure: "Figure", count: int, columns: int) -> Iterator["Axes"]:
    grid = figure.add_gridspec(ceil(count / columns), columns)
    return (figure.add_subplot(grid[divmod(number, columns)]) for number in range(count))


def _label_panel(axes: "Axes", title: str, scenarios: Sequence[str], inches: float) -> None:
    axes.set_title(_literal(title), fontsize=9)
    crowded = max(map(len, scenarios)) * len(scenarios) > 12 * inches
    turned: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    named = scenarios if len(scenarios) > 1 else []
    axes.set_xticks(range(len(named)), map(_literal, named), **turned if crowded else {})
    axes.set_xlim(-0.6, len(scenarios) - 0.4)
    if named:
        axes.set_xlabel("Scenario", fontsize=8, labelpad=1)
    axes.tick_params(labelsize=8)
    axes.locator_params(axis="y", nbins=5)
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: "Figure", models: Sequence[str]) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], label=_literal(name), **_style(k)) for k, name in enumerate(models)]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False, fontsize=9)


def _power_axes(target: float) -> tuple["Figure", "Axes"]:
    figure = _figure(6.4, 4.2)
    axes = figure.add_subplot(xlabel="Total number of subjects", ylabel="Power (%)", ylim=(0, 101))
    axes.axhline(target, color=_GREY, ls=":", lw=1)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _draw_curve(
    axes: "Axes", curve: pd.DataFrame, colour: str, label: str, number: int = 0
) -> None:
    dashes = ("-", "--", "-.")[number // len(_COLOURS) % 3]
    axes.fill_between(curve["subjects"], curve["lower"], curve["upper"], fc=colour, alpha=0.18)
    axes.plot(curve["subjects"], curve["power"], dashes, color=colour, label=label)


def _finished(figure: "Figure", axes: "Axes") -> "Figure":
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", integer=True)
    if len(axes.get_legend_handles_labels()[1]) > 5:
        figure.legend(loc="outside right upper", frameon=False, fontsize=8)
    else:
        axes.legend(loc="lower right", frameon=False, fontsize=9)
    return figure


def _has(column: str) -> Callable[[Tables], bool]:
    return lambda tables: any(map(isfinite, tables["summary"].get(column, ())))


def _has_power(tables: Tables) -> bool:
    return len(tables["power"]) > 0


SSE = {
    "rrmse": Plot(_rrmse, _has("rrmse")),
    "estimates": Plot(_estimates, _has("mean")),
    "power": Plot(_sse_power, _has_power),
}
MCMP = {"power": Plot(_mcmp_power, _has_power)}
