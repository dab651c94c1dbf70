"""A folder that holds the hand-coded chains and the native models, with data for each."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import design

import popmodel

SUBJECTS, VISITS = 12, 7


def frames():
    rng, size = np.random.default_rng(6), SUBJECTS * VISITS
    counts = design(SUBJECTS, VISITS, DV=rng.poisson(2.5, size))
    binary = design(SUBJECTS, VISITS, DV=rng.integers(0, 2, size))
    grades = design(SUBJECTS, VISITS, DV=np.sort(rng.integers(1, 4, (SUBJECTS, VISITS))).ravel())
    scores = counts.assign(DVID=1, DV=rng.normal(1.5, 1.3, size).round(2))
    later = binary.assign(TIME=binary.TIME + 1, AMT=0, TYPE=2, EVID=0)
    dose = later[later.TIME == 1].assign(TIME=0, AMT=100, DV=0, TYPE=0, EVID=1)
    levels = later.assign(TYPE=1, DV=rng.uniform(2, 5, size).round(2))
    seen = grades.assign(AMT=0, CMT=0, EVID=0)
    filled = seen.assign(AMT=1, CMT=seen.DV, EVID=4, DV=0)
    wide = levels.assign(FITS=counts.DV, GRADE=grades.DV).drop(columns="TYPE")
    views = grades.rename(columns={"DV": "GRADE"}).assign(LEVEL=scores.DV)
    for name in ("X1", "X2"):
        views[name] = np.where(rng.random(size) < 0.2, np.nan, rng.normal(1.5, 1, size).round(2))
    stages = grades.assign(TIME=grades.TIME**1.3, DOSE=binary.DV)
    return {
        "wide": merged(dose.drop(columns="TYPE"), wide),
        "stages": stages[((stages.DV == 3).groupby(stages.ID).cumsum() < 2)].round(2),
        "views": views,
        "counts": counts,
        "binary": binary.assign(TRT=binary.ID % 2),
        "grades": grades.assign(PDV=grades.groupby("ID").DV.shift(fill_value=0)),
        "long": merged(scores, counts.assign(DVID=2))[["ID", "TIME", "DVID", "DV"]],
        "missed": scores[["ID", "TIME", "DV"]].assign(MDV=1 * (scores.TIME % 3 == 2)),
        "dosed": merged(dose, levels, later)[["ID", "TIME", "AMT", "DV", "TYPE", "EVID"]],
        "resets": merged(filled[seen.TIME == 0], seen, filled[seen.TIME > 0]),
    }


def merged(*parts):
    return pd.concat(parts).sort_values(["ID", "TIME"], kind="stable")


def fill(folder):
    for kind in ("chains", "native"):
        shutil.copytree(Path(__file__).parent / kind, folder, dirs_exist_ok=True)
    for name, frame in frames().items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    copd = pd.read_csv(popmodel.example("copd").with_suffix(".csv"))
    copd[copd.ID % 40 == 0].to_csv(folder / "copd.csv", index=False)


@pytest.fixture
def chains(tmp_path):
    fill(tmp_path)
    return tmp_path
