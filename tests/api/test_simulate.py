from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import popmodel


def test_the_added_columns_are_the_truth(intercept, chain, data):
    drawn = popmodel.simulate(intercept, data, samples=40, set={"SIGMA(1,1)": 0.01}).data
    assert list(drawn) == ["ID", "TIME", "DV", "REP", "ETA(A)"]
    assert drawn.REP.tolist() == np.repeat(np.arange(1, 41), 48).tolist()
    assert drawn.ID.tolist() == data.ID.tolist() * 40
    assert (drawn.DV - 2 - drawn["ETA(A)"]).std() == approx(0.1, rel=0.1)
    drawn = popmodel.simulate(chain, data).data
    assert drawn.TRUE_STATE.tolist() == np.where(drawn.DV > 10, 2, 1).tolist()


def test_a_replicate_depends_on_the_seed_and_its_number_alone(intercept, data):
    def draw(**options):
        return popmodel.simulate(intercept, data, **options).data.DV.to_numpy().reshape(-1, 48)

    two, three = draw(samples=2, seed=5), draw(samples=3, seed=5)
    assert (two == three[:2]).all()
    assert len(np.unique([*three, *draw(samples=2, seed=6)])) == 5 * 48


def test_the_file_holds_the_same_as_the_dataframe(chain, data):
    design = data.assign(DV=data.DV.mask(data.TIME == 1), true_state=9, SITE="=A1", AGE=40.5)
    design.to_csv("design.csv", index=False)
    result = popmodel.simulate(chain, "design.csv", samples=2, out="run")
    written = pd.read_csv("run/simulated.csv")
    assert list(written) == ["ID", "TIME", "DV", "true_state", "SITE", "AGE", "REP"]
    assert written.DV.isna().tolist() == (written.TIME == 1).tolist()
    assert set(written.true_state) == {1, 2}
    assert set(written.SITE) == {"'=A1"}
    pd.testing.assert_frame_equal(written.assign(SITE="=A1"), result.data, check_dtype=False)


@pytest.mark.parametrize("ignore", ["IGNORE=@", "IGNORE=C", "IGNORE=I", ""])
def test_a_model_with_input_can_fit_its_own_simulation(line, data, ignore):
    model = line.replace("IGNORE=@", f"{ignore} ACCEPT=(ARM.EQ.a)")
    model = model.replace("ID TIME DV", "ID ARM=DROP TIME CONC=DV")
    design = data.assign(ARM=["a", "a", "b", "a"] * 12)[["ID", "ARM", "TIME", "DV"]]
    design.to_csv("line.csv", index=False, header=False)
    drawn = popmodel.simulate(model, out="run").data
    fit = popmodel.fit(model, "run/simulated.csv", evaluate=True)
    assert fit.observations == 36
    assert fit.ofv == approx(((drawn.CONC - 1 - drawn.TIME) ** 2).sum())


def test_a_column_that_the_model_reads_is_not_replaced(line, data):
    drawn = popmodel.simulate(
        line.replace("TIME", "REP"), data.rename(columns={"TIME": "REP"})
    ).data
    assert drawn.REP.tolist() == data.TIME.tolist()
    assert set(drawn.SIM_REP) == {1}


def test_resampling_keeps_the_design_in_proportion(chain, data):
    drawn = popmodel.simulate(chain, data.assign(WAS=data.ID), subjects=30).data
    assert drawn.ID.tolist() == np.repeat(np.arange(1, 31), 4).tolist()
    assert sorted(drawn.WAS.value_counts() // 4) == [2] * 6 + [3] * 6


def test_tables_show_the_same_draws(intercept, data):
    records = "$SIMULATION (3) ONLYSIM SUBPROBLEMS=2\n$TABLE ID LEVEL FILE=a.tab"
    result = popmodel.simulate(intercept + records, data, out="run")
    table, drawn = result.tables["a.tab"], result.data
    assert (result.seed, result.samples) == (3, 2)
    assert table.LEVEL.to_numpy() == approx(2 + drawn["ETA(A)"].to_numpy())
    assert table.RES.to_numpy() == approx(drawn.DV.to_numpy() - 2)
    assert table.DV.tolist() == drawn.DV.tolist()
    assert Path("run/a.tab").read_text().count("TABLE NO.") == 2


def test_a_design_without_values_is_pointed_out(chain, data):
    assert "DV is missing throughout" in str(popmodel.simulate(chain, data.assign(DV=np.nan)))
