import csv
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popmodel.results.csv_text import csv_text, id_column, read_csv

ROWS = st.tuples(st.text("a0=+-@'\", .1e", min_size=1), st.floats())


@given(st.lists(ROWS, min_size=1, max_size=5))
def test_ids_and_numbers_come_back_exactly(rows):
    ids, values = zip(*rows, strict=True)
    frame = pd.DataFrame({"ID": id_column(ids), "OMEGA(2,1)": values})
    pd.testing.assert_frame_equal(read_csv(csv_text(frame)), frame, check_exact=True)


@pytest.mark.parametrize(
    ("text", "written"),
    [("=1+1", "'=1+1"), ("@SUM(A1)", "'@SUM(A1)"), ("-2+3", "'-2+3"), ("-2.5", "-2.5")],
)
def test_a_spreadsheet_finds_no_formula(text, written):
    rows = list(csv.reader(StringIO(csv_text(pd.DataFrame({text: [text]})))))
    assert rows == [[written], [written]]


def test_long_and_padded_ids_are_exact():
    for ids in (["123456789012345678", "123456789012345679"], ["007", "7"], ["1" * 30, "NA"]):
        assert csv_text(pd.DataFrame({"ID": id_column(ids)})).split()[1:] == ids


def test_whole_numbers_have_no_point_and_missing_ones_are_empty():
    frame = pd.DataFrame({"A": [1.0, np.nan], "B": pd.array([None, 2], dtype="Int64")})
    assert csv_text(frame) == "A,B\n1,\n,2\n"
