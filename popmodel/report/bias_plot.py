"""The plot of `bias`: a histogram of each state's observed odds ratio."""

from collections.abc import Mapping
from math import ceil, isnan, log
from typing import TYPE_CHECKING, Any

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.report.bias import bias_title
from popmodel.report.studies import Figures, Tables
from popmodel.report.study_plots import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BARS = 50
_COLUMNS = 3


def _histograms(study: Figures, tables: Tables) -> "Figure":
    from matplotlib.figure import Figure

    rows = tables["summary"].to_dict("records")
    shape = ceil(len(rows) / _COLUMNS), min(len(rows), _COLUMNS)
    figure = Figure((1.6 + 4.6 * shape[1], 4.6 * shape[0]), dpi=150, layout="constrained")
    figure.suptitle(bias_title(study), fontsize=11)
    for number, row in enumerate(rows, 1):
        axes = figure.add_subplot(*shape, number, xscale="log", ylabel="Share of draws (%)")
        _draw(axes, row, tables["draws"][f"odds_ratio_{row['state']}"].to_numpy())
        _label(axes, row)
    return figure


def _draw(axes: "Axes", row: Mapping[Any, Any], ratios: Floats) -> None:
    true, edges = row["true_odds_ratio"], _edges(ratios, row["true_odds_ratio"])
    for label, colour, own in _parts(row, ratios):
        if len(own):
            weights = np.full(len(own), 100 / len(ratios))
            axes.hist(own, edges.tolist(), weights=weights, color=colour, label=label)
    axes.axvline(true, color="black", lw=1.2, label=f"True odds ratio, {true:#.3g}")
    axes.axvline(1, color="black", lw=1, ls=":", label="No effect")


def _edges(ratios: Floats, true: float) -> Floats:
    """Even on the log scale. Where a bar fits between 1 and the truth, both are edges."""
    logs, effect = np.log([*ratios, 1, true]), abs(log(true))
    width = max(float(np.ptp(logs)), 0.1) / _BARS
    width = effect / round(effect / width) if effect > width else width
    return np.exp(width * np.arange(logs.min() // width - 1, logs.max() // width + 3))


def _parts(row: Mapping[Any, Any], ratios: Floats) -> list[tuple[str, str, Floats]]:
    if isnan(row["percent_bias"]):
        return [("Observed", "0.6", ratios)]
    kept = np.round(np.log(ratios) / log(row["true_odds_ratio"]), 9)
    parts = (
        ("Reversed", "#CC79A7", kept < 0),
        ("Weakened", "#0072B2", (kept >= 0) & (kept < 1)),
        ("Unchanged", "0.6", kept == 1),
        ("Overestimated", "#E69F00", kept > 1),
    )
    return [(f"{name}, {which.mean():.1%}", colour, ratios[which]) for name, colour, which in parts]


def _label(axes: "Axes", row: Mapping[Any, Any]) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    axes.set_xlabel(f"Observed odds ratio, state {row['state']} against state 1 (log scale)")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5)) if high > 8 * low else MaxNLocator(8, steps=[1, 2, 5])
    )
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2, frameon=False, fontsize=9)
    if not isnan(row["percent_bias"]):
        ends = 100 * (np.log([low, high]) / log(row["true_odds_ratio"]) - 1)
        above = axes.twiny()
        above.set(xlim=tuple(ends), xlabel="Bias of the log odds ratio (%)")
        above.spines["right"].set_visible(False)


PLOTS = {"bias": Plot(_histograms, lambda tables: True)}
