from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from trials import ARMS, arms, differences, simulated, sse

import popmodel
from popmodel import InputError
from popmodel.studies.scenarios import read_scenarios


def rows_of(text):
    Path("table.csv").write_bytes(text.encode())
    return read_scenarios(Path("table.csv"), {"DRUG"})


@pytest.mark.parametrize(
    "text",
    [
        'scenario,DRUG,"OMEGA(1,1)"\nlow,0.5,\n02,1.5,0.25\n',
        "scenario,DRUG,OMEGA(1,1)\nlow,0.5,NA\n\n# the last\n02,1.5,0.25\n,,\n",
        "\ufeffPlanned doses\r\nScenario;DRUG;OMEGA(1,1)\r\nlow;0,5;\r\n02;1,5;0,25\r\n",
        "scenario DRUG OMEGA(1,1)\nlow 0.5 .\n02 1.5 2.5E-1",
    ],
)
def test_a_table_may_be_typed_or_saved_in_many_ways(text):
    expected = [("low", {"DRUG": 0.5}), ("02", {"DRUG": 1.5, "OMEGA(1,1)": 0.25})]
    assert [(row.name, row.values) for row in rows_of(text)] == expected


def test_each_row_has_its_truth_model_and_design():
    Path("plan").mkdir()
    Path("plan/wide.mod").write_text(ARMS.replace("SD=1", "SD=3"))
    arms(10).to_csv("plan/small.csv", index=False)
    Path("plan/table.csv").write_text(
        "DRUG,model,data,subjects\n2,,,\n,wide.mod,,\n,,small.csv,\n,,small.csv,16\n"
    )
    study = sse(samples=2, scenarios="plan/table.csv", set={"DRUG": 0.5})
    drug = study.summary.query("parameter == 'THETA(DRUG)'")
    assert list(drug.scenario) == ["1", "2", "3", "4"]
    assert list(drug["true"]) == [2, 0.5, 0.5, 0.5]
    assert list(drug.model_se**2) == approx([4 / 40, 36 / 40, 4 / 10, 4 / 16], rel=1e-3)
    assert drug["mean"].iloc[0] == approx(differences(2, set={"DRUG": 2}).mean(), abs=1e-4)


def test_a_name_stays_text_in_files_and_plots():
    names = ["=1+1", r"$\bad{$", "_a,b", "007"]
    table = pd.DataFrame({"scenario": names, "DRUG": 1})
    sse(samples=3, scenarios=table, reduced_fix={"DRUG": 0}, out="run", plots=True)
    assert "\n'=1+1," in Path("run/summary.csv").read_text()
    study = popmodel.load("run")
    assert list(study.comparisons.scenario) == names
    assert {path.stem for path in Path("run").glob("*.png")} == {"rrmse", "estimates", "power"}
    assert "Scenario _a,b" in study.plot("power").axes[0].get_legend_handles_labels()[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DRUG\n1\nhigh\n", r"table\.csv:3: .*column DRUG: 'high' is not a number"),
        ("scenario,DRG\nlow,1\n", r"table\.csv:2: scenario low, DRG=1.* no parameter DRG"),
        ("scenario,DRUG\na,1\na,2\n", r"table\.csv:3: .* already at table\.csv:2"),
        ("DRUG,drug\n1,2\n", "two columns are named DRUG"),
        ("DRUG,subjects\n1,2.5\n", r"table\.csv:2: .* not a whole number"),
        ("DRUG,BASE\n1,2\n1\n", r"table\.csv:3: .* this row has 1"),
        ("DRUG,data\n1,absent.csv\n", r"absent\.csv"),
        ("scenario,DRUG\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("", "no header"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(text, message):
    Path("table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        sse(samples=1, scenarios="table.csv")


@pytest.mark.parametrize("subjects", [4, 10, 26, 54])
def test_a_resampled_design_keeps_its_arms_in_proportion(subjects):
    model = ARMS.replace("* TRT", "* TRT + AGE")
    data = arms().assign(AGE=lambda rows: rows.ID * 7 % 13)
    for seed in range(3):
        assert simulated(model, data, subjects=subjects, seed=seed).TRT.sum() == subjects / 2
