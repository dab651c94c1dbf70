from pathlib import Path

import pytest

import popmodel
from popmodel import InputError


def test_a_model_may_be_a_path_text_or_parsed(line, data):
    Path("deep").mkdir()
    Path("deep/a.mod").write_text(line)
    data.to_csv("deep/line.csv", index=False)
    given = [("deep/a.mod",), (Path("deep/a.mod"),), (line, data), (popmodel.parse(line), data)]
    assert all("12 subjects, 48 records" in str(popmodel.check(*inputs)) for inputs in given)


def test_no_data_checks_the_text_alone(line):
    assert "Data: not checked" in str(popmodel.check(line, no_data=True))
    with pytest.raises(InputError, match=r"line\.csv"):
        popmodel.check(line)


def test_the_models_mistakes_are_reported_without_its_data(chain):
    with pytest.raises(InputError, match="MOEV"):
        popmodel.check(chain.replace("=MOVE", "=MOEV"), "missing.csv")


@pytest.mark.parametrize("name", popmodel.example())
def test_an_example_is_copied_with_its_data(name):
    assert popmodel.example(name, out="here") == Path("here", f"{name}.mod")
    assert popmodel.check(f"here/{name}.mod").dataset.records > 1


def test_an_edited_example_is_not_overwritten():
    model = popmodel.example("counts", out=".")
    popmodel.example("counts", out=".")
    model.write_text("mine")
    Path("counts.csv").unlink()
    with pytest.raises(InputError, match="differs"):
        popmodel.example("counts", out=".")
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
