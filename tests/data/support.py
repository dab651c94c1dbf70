"""Small models, and their data read from text."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from popmodel.data.read import read
from popmodel.language.parse import parse
from popmodel.model.diagnostics import InputError

NAN = np.nan
PRED = "$PRED\nY = THETA(1) + ETA(1) + EPS(1)\n$THETA 1\n$OMEGA 1\n$SIGMA 1\n"
WEIGHT = PRED.replace("THETA(1)", "THETA(1)*WT")


def emission(*statements):
    return "$THETA 1\n$EMISSION\n" + "\n".join(statements) + "\n"


def normal(column, mean="THETA(1)"):
    return f"{column} ~ NORMAL({mean}, SD=1)"


def chain(transition="", initial="\nA = 0.5", observe="X ~ NORMAL(THETA(1), SD=1)"):
    moves = f"$TRANSITION {transition}\nA -> B = 0.1\n"
    return f"$STATES A B\n$INITIAL {initial}\n{moves}{emission(observe)}"


@cache
def model(code=PRED, inputs=None, options=""):
    head = f"$INPUT {inputs}\n" if inputs else ""
    return parse(f"$PROBLEM test\n{head}$DATA d.csv {options}\n{code}")


def load(data, code=PRED, inputs=None, options="", name="d.csv"):
    """Read a DataFrame, bytes or text. In text, ` / ` ends a line."""
    parsed = model(code, inputs, options)
    if isinstance(data, str):
        data = (data.replace(" / ", "\n") + "\n").encode()
    if not isinstance(data, bytes):
        return read(parsed, data)
    with TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data)
        return read(parsed, path)


def refusal(*arguments, **options):
    with pytest.raises(InputError) as caught:
        load(*arguments, **options)
    return str(caught.value)


def assert_columns(dataset, **expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(dataset.columns[name], values, err_msg=name)
