from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from popmodel import InputError, load
from popmodel.results.folder import claim


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(out):
    with claim(out, "a_fit") as folder:
        folder.append("results.json", "{}")
    return folder.path


def test_the_newest_folder_has_the_highest_number():
    Path("a_fit7").mkdir()
    assert [run(True).name, run(True).name] == ["a_fit8", "a_fit9"]


def test_simultaneous_runs_get_folders_of_their_own():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(run, [True] * 40))) == 40


def test_an_empty_folder_is_used_and_missing_parents_are_made():
    Path("empty").mkdir()
    for out in ("empty", "deep/er"):
        assert [path.name for path in run(out).iterdir()] == ["results.json"]


def test_a_folder_in_use_is_refused():
    with claim("out", ""), pytest.raises(InputError, match="not empty"):
        run("out")


@pytest.mark.parametrize(
    ("out", "message"), [(".", "not empty"), ("mine", "is a file"), ("mine/out", "cannot write")]
)
def test_nothing_is_overwritten(out, message):
    Path("mine").write_text("kept")
    with pytest.raises(InputError, match=message):
        run(out)
    assert [path.read_text() for path in Path().iterdir()] == ["kept"]


@pytest.mark.parametrize("out", [True, "new", "empty"])
def test_an_interrupted_run_leaves_things_as_they_were(out):
    Path("empty").mkdir()
    with pytest.raises(KeyboardInterrupt), claim(out, "a_fit") as folder:
        folder.append("results.json", "{}")
        raise KeyboardInterrupt
    assert list(Path().rglob("*")) == [Path("empty")]


def test_a_folder_does_not_look_complete_until_it_is():
    with claim("out", "") as folder:
        folder.append("results.json", "{}")
        with pytest.raises(InputError, match="still going, or was killed"):
            load("out")
