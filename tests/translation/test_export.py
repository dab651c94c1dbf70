"""Control streams for NONMEM: their rules, their simulation code, and the way back."""

import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

import popmodel
from popmodel.language import flow
from popmodel.model.expressions import Eps, Eta, Variable
from popmodel.model.statements import Assign, If, walk

EXAMPLES = sorted(popmodel.example("copd").parent.parent.glob("*/*.mod"))
NATIVE = ["seizures", "events", "deaths", "members"]
OURS = (
    r"\$(STATES|PMATRIX|INITIAL|TRANSITION|PERCEPTION|EMISSION|DERIVED)|EXPIT|LOGIT\(|PREVIOUS|\["
)
PARSE = """
import sys
from pharmpy.modeling import read_model
for path in sys.argv[1:]:
    model = read_model(path)
    has_y = model.statements.find_assignment("Y") is not None
    print(len(model.parameters), len(model.dataset), has_y)
"""


def random_variables(code):
    found, assignments = set(), [x for x in walk(code) if isinstance(x, Assign)]
    for _ in range(3):
        for x in assignments:
            if any(
                isinstance(y, Eta | Eps) or (isinstance(y, Variable) and y in found)
                for y in walk(x.value)
            ):
                found.add(x.target)
    return found


def assert_keeps_to_nmtran(text):
    assert max(map(len, text.splitlines())) <= 160
    assert not re.search(r";.*&$", text, re.MULTILINE)
    code = re.sub(r";.*", "", text.partition("\n")[2])
    assert not re.search(rf"{OURS}|\.NOT\.|ELSE *IF|\.(AND|OR)\. \(", code)
    model = popmodel.parse(text)
    assert max(len(x.name) for x in flow.targets(model.code)) <= 20
    assert all(theta.value or theta.fixed for theta in model.parameters.thetas)
    random = random_variables(model.code)
    for block in (x for x in model.code if isinstance(x, If) and "ICALL" not in x.span.text):
        for branch in (block.then, block.otherwise):
            assert not any(isinstance(x, If) for x in branch)
            targets = [x for x in flow.targets(branch) if x in random]
            assert len(targets) == len(set(targets))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_survives_the_trip_to_nonmem_and_back(path, tmp_path):
    design = None
    if "$DATA" not in path.read_text():  # Its study makes the data, on the example's own design.
        design = pd.read_csv(path.with_name(f"{path.parent.name}.csv")).assign(DV=1, GRADE=1)
    source = popmodel.check(path, design)
    count = source.dataset.subjects
    sample = source.dataset.take(np.arange(0, count, max(1, count // 15))).frame()
    there = popmodel.translate(path, sample, output=tmp_path / "there.ctl", to="nonmem")
    assert_keeps_to_nmtran(there.text)
    back = popmodel.translate(tmp_path / "there.ctl", output=tmp_path / "back.mod")
    assert max(there.proof.difference, back.proof.difference) < 1e-3
    model = popmodel.check(tmp_path / "back.mod").model
    assert bool(model.observations) == bool(source.model.observations)
    assert len(model.chain.states if model.chain else ()) == len(
        source.model.chain.states if source.model.chain else ()
    )


@pytest.mark.parametrize("name", NATIVE)
def test_kinetics_rates_and_members_are_written_out(chains, name):
    result = popmodel.translate(chains / f"{name}.mod", output=chains / "out.ctl", to="nonmem")
    assert_keeps_to_nmtran(result.text)
    assert result.proof.difference < 1e-6
    assert result.files == (chains / "out.ctl", chains / "out_data.csv")


def test_copd_is_mu_referenced_and_keeps_its_data_file(tmp_path):
    model = popmodel.example("copd", out=tmp_path)
    result = popmodel.translate(model, output=tmp_path / "copd.ctl", to="nonmem")
    assert "$DATA copd.csv IGNORE=@" in result.text
    assert "FEVR = EXP(MU_1 + ETA(1))" in result.text
    assert "MU_5 = LOG(THETA(6) / (1 - THETA(6))) - THETA(8) * TRT" in result.text


@pytest.mark.parametrize(("name", "columns"), [("members", "GRADE LEVEL X1"), ("seizures", "FITS")])
def test_the_simulation_code_draws_what_the_model_does(chains, name, columns):
    text = popmodel.translate(chains / f"{name}.mod", output=chains / "out.ctl", to="nonmem").text
    text = text.partition("\n$ESTIMATION")[0].replace(";$SIMULATION", "$SIMULATION")
    (chains / "draw.ctl").write_text(text + "\n")
    ours, theirs = (
        popmodel.simulate(chains / file, subjects=1200, quiet=True).data
        for file in (f"{name}.mod", "draw.ctl")
    )
    theirs = theirs[theirs.get("SCORED", 1 + 0 * theirs.TIME) == 1]
    for column in columns.split():
        kept = theirs[theirs.get(f"HAS_{column}", 1 + 0 * theirs.TIME) == 1]
        pair = [pd.to_numeric(x[column], errors="coerce").dropna() for x in (ours, kept)]
        assert pair[1].mean() == pytest.approx(pair[0].mean(), abs=0.08 * pair[0].std())
        assert pair[1].std() == pytest.approx(pair[0].std(), rel=0.06)
        assert pair[1].autocorr() == pytest.approx(pair[0].autocorr(), abs=0.06)


@pytest.mark.parametrize(
    ("old", "new", "construct"),
    [
        ("NORMAL(STATE, SD=THETA(S),", "STUDENT(STATE, SD=THETA(S), DF=4,", "censored STUDENT"),
        ("LOW -> BAD = 0.1", "LOW -> BAD = PHI(PROBIT(THETA(S) / 9))", "the function PROBIT"),
    ],
)
def test_what_nmtran_cannot_say_is_refused_by_name(chains, old, new, construct):
    path = chains / "members.mod"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(popmodel.InputError, match=f"{construct} cannot be written for NONMEM"):
        popmodel.translate(path, output=chains / "out.ctl", to="nonmem")
    assert not list(chains.glob("out*"))


@pytest.mark.skipif("POPMODEL_PHARMPY" not in os.environ, reason="needs a Python with Pharmpy")
def test_pharmpy_reads_the_streams(chains):
    python = os.environ["POPMODEL_PHARMPY"]
    sources = [popmodel.example(x) for x in ("counts", "long", "copd")] + [chains / "events.mod"]
    paths = [chains / f"{source.stem}.ctl" for source in sources]
    for source, path in zip(sources, paths, strict=True):
        popmodel.translate(source, output=path, to="nonmem")
    read = subprocess.run(
        [python, "-c", PARSE, *paths], capture_output=True, text=True, check=False
    )
    checks = map(popmodel.check, paths)
    expected = [f"{len(x.parameters)} {x.dataset.records} True" for x in checks]
    assert read.stdout.splitlines() == expected, read.stderr[-2000:]
