"""The small tables of a fit, which `results.json` holds as lists of objects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_ESTIMATE = dict.fromkeys(("estimate", "se", "lower", "upper"), float)

COLUMNS: dict[str, dict[str, type]] = {
    "parameters": {
        "name": str,
        "nonmem": str,
        **_ESTIMATE,
        "fixed": bool,
        "initial": float,
        "comment": str,
    },
    "derived": {"name": str, **_ESTIMATE},
    "shrinkage": {"name": str, "sd": float, "shrinkage": float},
    "correlations": {"name": str, "estimate": float, "se": float},
    "high_correlations": {"first": str, "second": str, "correlation": float},
    "priors": {"parameter": str, "distribution": str, "default": bool},
    "checks": {
        "column": str,
        "time": float,
        "statistic": str,
        **dict.fromkeys(("observed", "predicted", "lower", "upper", "p"), float),
    },
    "steps": {
        "method": str,
        "evaluation": bool,
        "converged": bool,
        **dict.fromkeys(("minus2ll", "ofv", "ofv_mc_se", "seconds"), float),
    },
}

MIXING = ("ess", "ess_tail", "rhat")  # Further columns of a Gibbs fit's parameters.


def frame_of(table: str, rows: Iterable[Sequence[object]]) -> pd.DataFrame:
    """One of `COLUMNS` from its rows, indexed by name if it has names."""
    listed = list(rows)
    columns: dict[str, NDArray[Any]] = {
        column: np.array([row[k] for row in listed], dtype=kind)
        for k, (column, kind) in enumerate(COLUMNS[table].items())
    }
    names = columns.pop("name", None)
    return pd.DataFrame(columns, index=None if names is None else pd.Index(names, name="name"))


def from_objects(table: str, objects: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    frame = frame_of(table, ([item[column] for column in COLUMNS[table]] for item in objects))
    more = (name for name in MIXING if objects and name in objects[0])
    return frame.assign(**{name: np.array([x[name] for x in objects], float) for name in more})


def to_objects(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return (frame.reset_index() if frame.index.name else frame).to_dict("records")
