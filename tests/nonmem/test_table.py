import numpy as np
import pandas as pd
import pytest

from popmodel.model.diagnostics import Source, Span
from popmodel.model.model import Table
from popmodel.results.tables import TableFile, read_table, table_layout


def text(frame, **options):
    table = Table((), **options, span=Span(Source("a.mod", "$TABLE"), 0, 6))
    return TableFile("a.tab", 1, table).text(pd.DataFrame(frame))


def test_the_default_layout_is_nonmems():
    assert text({"ID": [1, 12], "RES": [0.0, -0.670461]}) == (
        "TABLE NO.  1\n ID          RES\n  1.0000E+00  0.0000E+00\n  1.2000E+01 -6.7046E-01\n"
    )


@pytest.mark.parametrize(
    ("format", "row"),
    [
        (",1PE13.6", " 1.000000E+00,-2.500000E+00"),
        ("tF6.2", "  1.00\t -2.50"),
        ("sF3.1", " 1.0 -2.5"),
    ],
)
def test_format_sets_the_delimiter_and_digits(format, row):
    assert text({"ID": [1], "X": [-2.5]}, format=format, title=False, labels=False) == row + "\n"


@pytest.mark.parametrize(("one_header", "titles"), [(False, [0, 902, 1804]), (True, [0])])
def test_the_header_repeats_every_900_rows(one_header, titles):
    lines = text({"X": np.arange(1801.0)}, one_header=one_header).splitlines()
    assert [k for k, line in enumerate(lines) if line.startswith("TABLE")] == titles


@pytest.mark.parametrize("format", ["s1PE11.4", ",F8.1"])
@pytest.mark.parametrize("ids", [[7, 100001, 123456789012345678], ["a b", 'c,"d"', "=1+1"]])
def test_ids_come_back_exactly(ids, format):
    frame = pd.DataFrame({"ID": ids, "X": [0.5, np.nan, 2.0]})
    pd.testing.assert_frame_equal(
        read_table(text(frame, format=format), **table_layout(frame)), frame
    )
