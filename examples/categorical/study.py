"""The categorical paper's simulation study: an `sse` for each emission matrix and length.

    python study.py [--samples N] [--all]

Each cell is kept in the folder `results`, from which a later run goes on.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd

import popmodel

HERE = Path(__file__).parent
SCENARIOS = pd.read_csv(HERE / "scenarios.csv", index_col="scenario")
LENGTHS = (250, 500, 1000, 2000, 4000, 8000)
# One factor at a time, around the length that the paper recommends.
CELLS = [
    *product(["5 high"], [250, 1000, 8000]),
    *product(["5 moderate", "5 low", "5 low separation", "3 high", "7 high"], [1000]),
]
HEADINGS = (
    *("Scenario", "Length", "R-hat < 1.2", "Converged"),
    *("Relative bias", "Empirical SE", "Coverage"),
)
KINDS = ("stay", "switch", "indicator", "noise")


def cell(scenario: str, length: int, samples: int) -> pd.DataFrame:
    """A row for each sample, with its verdict and each parameter's estimate, interval and truth."""
    row = SCENARIOS.loc[[scenario]].dropna(axis="columns")
    study = popmodel.sse(
        HERE / row.pop("model").item(),
        pd.DataFrame({"ID": 1, "TIME": range(length), "DV": 1}),
        scenarios=row.reset_index(),
        samples=samples,
        out=Path("results", f"{scenario} {length}".replace(" ", "_")),
        plots=False,
    )
    return pd.DataFrame(study.raw_results)


def kind(name: str, true: "pd.Series[float]") -> str:
    matrix, _, place = name.rstrip(")").partition("(")
    if matrix == "MOVE":
        return "stay" if len(set(place.split(","))) == 1 else "switch"
    return "noise" if true[name] < 1.1 * true.filter(like="SEEN").min() else "indicator"


def measures(raw: pd.DataFrame) -> pd.DataFrame:
    """Means over the parameters of each kind. As in the paper, unconverged fits count too."""
    names = [name for name in raw if str(name).endswith(")")]
    estimate, lower, upper, true = (
        raw[[f"{name}{suffix}" for name in names]].set_axis(names, axis="columns")
        for suffix in ("", "_lower", "_upper", "_true")
    )
    each = pd.DataFrame(
        {
            "bias": (estimate / true - 1).mean(),
            "se": estimate.std(),
            "coverage": ((lower <= true) & (true <= upper)).mean(),
        }
    )
    return each.groupby(lambda name: kind(name, true.iloc[0])).mean().loc[list(KINDS)]


def lines(cells: list[tuple[str, int]], samples: int) -> Iterator[str]:
    yield f"| {' | '.join(HEADINGS)} |"
    yield "|---" * len(HEADINGS) + "|"
    for scenario, length in cells:
        raw = cell(scenario, length, samples)
        found = measures(raw)
        figures = (
            " / ".join(f"{value:{style}}" for value in found[name])
            for name, style in (("bias", "+z.0%"), ("se", ".3f"), ("coverage", ".0%"))
        )
        shares = f"{(raw['rhat'] < 1.2).mean():.0%} | {raw['converged'].mean():.0%}"
        yield f"| {scenario} | {length:,} | {shares} | {' | '.join(figures)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100, help="in each cell")
    parser.add_argument("--all", action="store_true", help="every matrix at every length")
    arguments = parser.parse_args()
    cells = [x for x in product(SCENARIOS.index, LENGTHS) if arguments.all or x in CELLS]
    print(f"Each figure is for: {' / '.join(KINDS)}\n", *lines(cells, arguments.samples), sep="\n")


if __name__ == "__main__":
    main()
