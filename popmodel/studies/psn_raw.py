"""PsN's `raw_results_<model>.csv`, with its structure file and its filters."""

import operator
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popmodel.model.arrays import Bools, Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.results.csv_text import as_text, csv_rows
from popmodel.studies.fits import Fits
from popmodel.studies.outline import ModelOutline

KINDS = ("THETA", "OMEGA", "SIGMA", "PMATRIX")
# Figures of NONMEM's that have no counterpart here.
_ABSENT = ("significant_digits", "model_run_time", "subprob_est_time", "subprob_cov_time")
_NEVER = ("rounding_errors", "zero_gradients", "final_zero_gradients", "hessian_reset")
_CONDITION = re.compile(r"(?i)(.+)\.(eq|ne|gt|ge|lt|le)\.([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class RawResults:
    frame: pd.DataFrame  # The models' fits, one model after another.
    groups: Mapping[str, tuple[int, int]]  # Where each group of columns starts, and its length.

    def text(self) -> str:
        quoted = ('"' + as_text(name).replace('"', '""') + '"' for name in self.frame.columns)
        rows = csv_rows(self.frame)
        return ",".join(quoted) + "\n" + re.sub(r"(?<=,)(?=[,\n])", "NA", rows)

    def structure(self) -> str:
        single = {name: (at, 1) for at, name in enumerate(self.frame.columns) if "=" not in name}
        places = sorted((single | dict(self.groups)).items())
        lines = "".join(f"{name}={start},{length}\n" for name, (start, length) in places)
        return "".join(f"[{row}]\n{lines}\n" for row in range(1, len(self.frame) + 1))


def raw_results(models: Sequence[Fits]) -> RawResults:
    """A parameter has one column for all the models that have its name."""
    frame = pd.concat(map(_diagnostics, models), ignore_index=True)
    frame["model"] = frame.index + 1
    columns: dict[str, Floats] = {}
    groups = {}
    for group, found in _groups(models, list(frame.columns)).items():
        groups[group] = frame.shape[1] + len(columns), len(found)
        columns |= found
    return RawResults(pd.concat([frame, pd.DataFrame(columns)], axis="columns"), groups)


def passing(frame: pd.DataFrame, conditions: str, option: str) -> Bools:
    """The rows that meet every one of such conditions as `ofv.lt.100,sample.gt.2`."""
    kept = np.ones(len(frame), dtype=bool)
    for column, comparison, limit in _conditions(conditions, option, frame.columns):
        values = pd.to_numeric(frame[column], errors="coerce").to_numpy(dtype=float)
        kept &= getattr(operator, comparison)(values, limit) & ~np.isnan(values)
    return kept


def _conditions(
    conditions: str, option: str, columns: Collection[str]
) -> list[tuple[str, str, float]]:
    parsed = []
    for text in re.split(r",(?![^(]*\))", conditions):
        where, match = f"--{option} {text}", _CONDITION.fullmatch(text.strip())
        if not match:
            hint = "write such a condition as minimization_successful.eq.1"
            raise InputError(Diagnostic(where, "this is not a condition", hint))
        if match[1] not in columns or (option == "out-filter" and match[1] in _ABSENT):
            message = f"the raw results have no values under {match[1]}"
            raise InputError(Diagnostic(where, message, "leave this condition out"))
        parsed.append((match[1], match[2].lower(), float(match[3])))
    return parsed


def _diagnostics(fits: Fits) -> pd.DataFrame:
    model, verdicts = fits.model, fits.verdicts
    free = [not each.fixed and each.kind in KINDS for each in model.quantities]
    errors = np.isfinite(fits.figures[:, free, 1])
    ran = verdicts["converged"].to_numpy(dtype=bool) & model.covariance
    eigenvalues = pd.DataFrame(fits.eigenvalues)
    columns = {
        "hypothesis": model.hypothesis,
        "sample": verdicts.index + 1,
        **dict.fromkeys(("model", "problem", "subproblem"), 1),
        "covariance_step_run": int(model.covariance),
        "minimization_successful": 1 * verdicts["converged"],
        "covariance_step_successful": 1 * (ran & errors.any(axis=1)),
        "covariance_step_warnings": 1 * (ran & ~errors.all(axis=1)),
        "estimate_near_boundary": 1 * verdicts["warnings"].str.contains("on a boundary"),
        **dict.fromkeys((*_NEVER, "s_matrix_singular"), 0),
        _ABSENT[0]: np.nan,
        "condition_number": eigenvalues.max(axis="columns") / eigenvalues.min(axis="columns"),
        "est_methods": model.method,
        **dict.fromkeys(_ABSENT[1:], np.nan),
        "ofv": verdicts["ofv"],
    }
    return pd.DataFrame(columns)


def _groups(models: Sequence[Fits], taken: list[str]) -> dict[str, dict[str, Floats]]:
    labels = _labels([fits.model for fits in models], taken)
    groups = {
        prefix + kind.lower(): {
            prefix + label: np.concatenate([_figure(fits, name, at) for fits in models])
            for name, label in labels[kind].items()
        }
        for at, prefix in enumerate(("", "se"))
        for kind in KINDS
    }
    groups["shrinkage_eta"] = _numbered("shrinkage_eta{}(%)", [x.shrinkage for x in models])
    rows = sum(len(fits.used) for fits in models)
    groups["shrinkage_iwres"] = {"shrinkage_iwres(%)": np.full(rows, np.nan)}
    groups["eigen"] = _numbered("EI{}", [fits.eigenvalues for fits in models])
    return groups


def _labels(models: Sequence[ModelOutline], taken: list[str]) -> dict[str, dict[str, str]]:
    labels: dict[str, dict[str, str]] = {kind: {} for kind in KINDS}
    for each in (each for model in models for each in model.quantities if each.kind in KINDS):
        if each.name not in labels[each.kind]:
            label = each.label
            while label in taken:
                label = f"{label} {each.name}"
            labels[each.kind][each.name] = label
            taken += [label, f"se{label}"]
    return labels


def _figure(fits: Fits, name: str, figure: int) -> Floats:
    names = [each.name for each in fits.model.quantities]
    if name not in names:
        return np.full(len(fits.used), np.nan)
    return fits.figures[:, names.index(name), figure]


def _numbered(pattern: str, arrays: Sequence[Floats]) -> dict[str, Floats]:
    stacked = pd.concat(map(pd.DataFrame, arrays)).to_numpy(dtype=float)
    return {pattern.format(number): column for number, column in enumerate(stacked.T, 1)}
