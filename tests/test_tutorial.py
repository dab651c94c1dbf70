"""The tutorial, followed from top to bottom."""

import re
import shlex
from pathlib import Path

from popmodel.cli.main import run

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorial_runs_and_finds_the_drug_effect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "text":
            Path("diary.mod").write_text(block)
        else:
            assert [run(shlex.split(line)[1:]) for line in block.splitlines()] == [0, 0, 0]

    ratio = names["full"].derived.loc["ODDS_RATIO"]
    assert names["reduced"].ofv - names["full"].ofv > 3.84
    assert ratio.lower < 0.449 < ratio.upper
