import numpy as np
import pytest

from popmodel import InputError, parse
from popmodel.model.overrides import override

TEMPLATE = """
$INPUT ID ARM DV
$PRED Y = THETA(1) * MOVE(1,1) + ETA(1) + EPS(1)
$THETA CL=(0, {cl}, 10) {cl_fix} B=[1, {b2}] {third}
$OMEGA {block}
$OMEGA BLOCK(1) {iov}
$OMEGA BLOCK(1) SAME
$SIGMA {sigma}
$PMATRIX MOVE ARM=0 {move_fix}
  {row}
  0 1
$PMATRIX MOVE ARM=1
  0.5 0.5
  0.5 0.5
"""
WRITTEN = {
    "cl": 4,
    "cl_fix": "",
    "b2": 2,
    "third": 3,
    "block": "BLOCK(2) NAMES(CL,V) 0.4 0.1 0.9",
    "iov": 0.2,
    "sigma": 0.3,
    "move_fix": "",
    "row": "0.8 0.2",
}


def parameters(**edits):
    return parse(TEMPLATE.format(**WRITTEN | edits)).parameters


@pytest.mark.parametrize(
    ("set", "fix", "edits"),
    [
        ({"CL": 5}, {}, {"cl": 5}),
        ({"theta( cl )": 5}, {}, {"cl": 5}),
        ({"THETA1": 5, "THETA(4)": -1}, {}, {"cl": 5, "third": -1}),
        ({"B[2]": np.float32(7)}, {}, {"b2": 7}),
        ({}, {"CL": 5}, {"cl": 5, "cl_fix": "FIX"}),
        ({"OMEGA(CL,V)": -0.2}, {}, {"block": "BLOCK(2) NAMES(CL,V) 0.4 -0.2 0.9"}),
        ({}, {"OMEGA(2,1)": 0}, {"block": "BLOCK(2) NAMES(CL,V) 0.4 0 0.9"}),
        ({"OMEGA(V,V)": 0}, {}, {"block": "CL=0.4 V=0 FIX"}),
        ({"OMEGA(2,1)": 0}, {"OMEGA(1,1)": 1}, {"block": "CL=1 FIX V=0.9"}),
        (
            {},
            {"OMEGA(1,1)": 1, "OMEGA(2,1)": 0.5, "OMEGA(2,2)": 2},
            {"block": "BLOCK(2) NAMES(CL,V) FIX 1 0.5 2"},
        ),
        ({"OMEGA(3,3)": 0.7}, {}, {"iov": 0.7}),
        ({}, {"OMEGA(3,3)": 0.7}, {"iov": "0.7 FIX"}),
        ({"SIGMA(1,1)": 0}, {}, {"sigma": "0 FIX"}),
        ({"MOVE(1,1|ARM=0)": 0.25, "move(1,2|arm=0)": 0.75}, {}, {"row": "0.25 0.75"}),
        ({"MOVE(1,1|ARM=0)": 0.333, "MOVE(1,2|ARM=0)": 0.6666}, {}, {"row": "0.333 0.6666"}),
        (
            {},
            {"MOVE(1,1|ARM=0)": 0.25, "MOVE(1,2|ARM=0)": 0.75},
            {"row": "0.25 0.75", "move_fix": "FIX"},
        ),
    ],
)
def test_an_override_means_what_it_would_in_the_file(set, fix, edits):
    assert override(parameters(), set, fix) == parameters(**edits)


def test_a_theta_can_be_fixed_on_its_bound():
    entry = override(parameters(), {}, {"CL": 0}).entries[0]
    assert (entry.value, entry.fixed) == (0, True)


@pytest.mark.parametrize(
    ("set", "fix", "message"),
    [
        ({"THETA(CK)": 1}, {}, "did you mean THETA(CL)?"),
        ({"XYZZY": 1}, {}, "it has THETA(CL), THETA(B[1])"),
        ({"CL": 11}, {}, "between 0 and 10"),
        ({}, {"CL": -1}, "between 0 and 10"),
        ({"CL": 0}, {}, "from its bound"),
        ({"CL": float("nan")}, {}, "finite number"),
        ({"CL": "five"}, {}, "finite number"),
        ({"CL": 1}, {"THETA1": 2}, "already has a value from --set CL=1"),
        ({"SIGMA(1,1)": -1}, {}, "cannot be negative"),
        ({"OMEGA(2,1)": 0.7}, {}, "not positive definite"),
        ({"OMEGA(2,2)": 0, "OMEGA(2,1)": 0.1}, {}, "not positive definite"),
        ({"OMEGA(3,1)": 0.01}, {}, "outside every block"),
        ({"OMEGA(4,4)": 1}, {}, "SAME"),
        ({}, {"OMEGA(1,1)": 1}, "cannot be fixed in part"),
        ({"MOVE(1,1|ARM=0)": 0.7}, {}, "would sum to 0.9"),
        ({"MOVE(1,1|ARM=0)": 0.333, "MOVE(1,2|ARM=0)": 0.665}, {}, "would sum to 0.998"),
        ({"MOVE(1,1|ARM=0)": 1.5, "MOVE(1,2|ARM=0)": -0.5}, {}, "between 0 and 1"),
        ({}, {"MOVE(1,1|ARM=1)": 0.4, "MOVE(1,2|ARM=1)": 0.6}, "cannot be fixed in part"),
    ],
)
def test_an_impossible_override_is_refused(set, fix, message):
    with pytest.raises(InputError) as refusal:
        override(parameters(), set, fix)
    assert message in str(refusal.value)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(InputError) as refusal:
        override(parameters(), {"NOPE": 1, "CL": 11}, {"SIGMA(1,1)": -1})
    places = [mistake.where for mistake in refusal.value.diagnostics]
    assert places == ["--set NOPE=1", "--set CL=11", "--fix SIGMA(1,1)=-1"]
