"""Real files, when POPMODEL_SHARED names the folder that holds them."""

import csv
import os
from pathlib import Path

import pytest
from data.support import assert_columns

from popmodel.data.read import read
from popmodel.data.timeline import timeline
from popmodel.language.parse import parse

SHARED = os.environ.get("POPMODEL_SHARED")


@pytest.mark.skipif(SHARED is None, reason="POPMODEL_SHARED is not set")
@pytest.mark.parametrize(("name", "moves"), [("copd.mod", 29_500), ("copd_nonmem.mod", 0)])
def test_copd_is_read_as_the_csv_module_reads_it(name, moves):
    folder = Path(SHARED, "workloads")
    model = parse((folder / name).read_text())
    dataset = read(model, folder / "copd.csv")
    rows = list(csv.DictReader((folder / "copd.csv").read_text().splitlines()))
    assert_columns(dataset, **{key: [float(row[key]) for row in rows] for key in ("ID", "PRO")})
    assert timeline(model, dataset).moves.sum() == moves
