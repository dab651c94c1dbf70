"""A damaged file is read or refused, and never gives a traceback."""

import random

import numpy as np
import pytest
from data.support import chain, load, model, normal

from popmodel.data.timeline import timeline
from popmodel.model.diagnostics import InputError

CODE = chain("STEP=1", observe=normal("X", "WT"))
CLEAN = b"ID,TIME,WT,X,EVID,NOTE\n1,0,70.5,1.5,0,a\n1,2,70.5,.,0,b\n2,0,81,0,4,c\n2,1,81,2,0,d\n"
PIECES = [
    *(bytes([byte]) for byte in b",;\t |\n\r\"'#@.:/-+09eEdC\0\x0c\x1a\xff{"),
    *(b"", b"NA", b"inf", b"1e308", b"9" * 400, b"\xef\xbb\xbf", b'""', b"\n\n", b"ID", b' "'),
]


def mutated(rng):
    text = CLEAN.replace(b",", rng.choice([b",", b",", b";", b"\t", b" "]))
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 1, 3, 40]) :]
    return text


def is_read(text, inputs, options):
    try:
        dataset = load(text, CODE, inputs, options)
        line = timeline(model(CODE, inputs, options), dataset)
    except InputError as error:
        assert all(diagnostic.hint for diagnostic in error.diagnostics), text
        return False
    assert not any(np.isinf(values).any() for values in dataset.columns.values()), text
    assert line.record[line.real].tolist() == list(range(len(dataset.frame()))), text
    return True


CASES = [
    (None, ""),
    (None, "IGNORE=@ IGNORE=(WT.GT.90, NOTE.EQ.b)"),
    ("ID TIME WT X EVID DROP", "IGNORE=@ IGNORE=(WT.GT.90)"),
    ("ID TIME DATE=DROP X WT", "IGNORE=I BLANKOK RECORDS=ID"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("inputs", "options"), CASES)
def test_a_mutated_file_is_read_or_refused(inputs, options):
    rng = random.Random(1)
    assert {is_read(mutated(rng), inputs, options) for _ in range(120)} == {True, False}
