import json
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import popmodel
from popmodel import InputError

# Written by popmodel 0.1.0. Every later version must open it, so it is never made again.
FORMAT_1 = Path(__file__).with_name("format1")


def assert_same(one, other, tolerance):
    if isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other, rtol=tolerance, atol=0)
    elif isinstance(one, dict):
        assert list(one) == list(other)
        for key in one:
            assert_same(one[key], other[key], tolerance)
    else:
        assert one == other or (one != one and other != other)  # A figure may be NaN.


def test_a_folder_gives_back_the_whole_fit(tmp_path):
    fit = popmodel.fit(FORMAT_1 / "small.mod", FORMAT_1.with_suffix(".csv"), starts=2)
    loaded = popmodel.load(fit.save(tmp_path / "run"))
    for field in fields(fit):
        if field.name != "folder":
            tolerance = {"states": 1e-11, "tables": 1e-4}.get(field.name, 0)
            assert_same(getattr(fit, field.name), getattr(loaded, field.name), tolerance)
    assert str(loaded) + "\n" == (tmp_path / "run/summary.txt").read_text()


def test_format_1_still_opens():
    fit = popmodel.load(FORMAT_1)
    results = json.loads((FORMAT_1 / "results.json").read_text())
    assert fit.estimates.to_dict() == {
        row["name"]: row["estimate"] for row in results["parameters"]
    }
    assert fit.individuals.IOFV.sum() == pytest.approx(results["ofv"])
    assert fit.individuals.ID[0] == fit.states.ID[0] == fit.tables["small.tab"].ID[0] == "=1+1"
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(fit.parameters.se.dropna().to_numpy())
    assert fit.states.filter(like="P_").sum(axis="columns").to_numpy() == pytest.approx(1)


def test_the_summary_leads_with_the_verdict_and_escapes_text():
    fit = replace(popmodel.load(FORMAT_1), title="<b>", converged=False, warnings=("a < b",))
    assert str(fit).splitlines()[2:4] == [
        "SAEM DID NOT CONVERGE. Do not rely on these values.",
        "Warning: a < b",
    ]
    assert "<b>" not in fit._repr_html_()
    assert "a &lt; b" in fit._repr_html_()


def test_a_row_of_the_summary_shows_the_estimate():
    fit = popmodel.load(FORMAT_1)
    row = fit.parameters.loc["THETA(RISE)"]
    line = next(line for line in str(fit).splitlines() if line.startswith("THETA(RISE)"))
    _, *figures, comment = line.replace("%", "").replace(" to ", " ").split(maxsplit=6)
    expected = [row.estimate, row.se, 100 * row.se / row.estimate, row.lower, row.upper]
    assert list(map(float, figures)) == pytest.approx(expected, rel=0.02)
    assert comment == "when high"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("results.json", '{"format": 2}', "format 2, from a newer popmodel"),
        ("results.json", '{"format": 1, "kind": "simulation"}', "a simulation, not a fit"),
        ("results.json", '{"format": 1}', "is missing"),
        ("results.json", '{"format"', "cannot read"),
        ("results.json", "[1]", "cannot read"),
        ("states.csv", "", "cannot read"),
    ],
)
def test_other_folders_are_refused(tmp_path, name, text, message):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        popmodel.load(folder)
