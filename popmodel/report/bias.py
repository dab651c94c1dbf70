"""What `bias` prints."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import Any

from popmodel.report.page import Grid, Part, count
from popmodel.report.studies import Figures, Tables

_DIRECTIONS = ("underestimated", "overestimated", "reversed")
_HEADINGS = (
    "State",
    "True OR",
    "Observed OR",
    "Bias of log OR %",
    "Under %",
    "Over %",
    "Reversed %",
)


def bias_title(study: Figures) -> str:
    kind = "Differential" if study["differential"] else "Non-differential"
    return f"{kind} misclassification, {count(study['samples'], 'draw')} of the error rates"


def bias_page(study: Figures, tables: Tables) -> Iterator[Part]:
    yield [f"{bias_title(study)}, seed {study['seed']}"]
    errors = [
        [
            row["group"],
            str(row["true"]),
            str(row["observed"]),
            "{low:g} to {high:g}".format_map(row),
        ]
        for row in tables["errors"].to_dict("records")
    ]
    yield Grid(["Group", "True state", "Taken for", "Rate"], "<>>>", errors)
    yield Grid(_HEADINGS, "<>>>>>>", list(map(_row, tables["summary"].to_dict("records"))))
    yield [
        "Each odds ratio (OR) is against state 1. Brackets hold the middle 95% of the draws, after "
        "their median, or a Monte Carlo error.",
        "Under is toward an OR of 1 or past it, over is away from it, and reversed is past it.",
    ]


def _row(row: Mapping[Any, Any]) -> list[str]:
    def spread(name: str, style: str) -> str:
        middle, lower, upper = (f"{row[name + end]:{style}}" for end in ("", "_lower", "_upper"))
        return f"{middle} ({lower} to {upper})"

    ratios = [str(row["state"]), f"{row['true_odds_ratio']:#.4g}", spread("odds_ratio", "#.3g")]
    shares = [f"{row[name]:.1f} ({row[f'{name}_mc_se']:.1f})" for name in _DIRECTIONS]
    relative = [spread("percent_bias", "z.0f"), *shares]
    return [*ratios, *("-" if isnan(row["percent_bias"]) else text for text in relative)]
