import os
from pathlib import Path

import pytest

from popmodel.nonmem.ext import final_estimates
from popmodel.nonmem.phi import final_etas

EXT = """\
TABLE NO.     1: First Order: Goal Function=MINIMUM VALUE OF OBJECTIVE FUNCTION: Problem=1
 ITERATION    THETA1       OMEGA(1,1)   OBJ
  -1000000000  9.00000E+00  9.00000E+00    9.0
TABLE NO.     2: Importance Sampling: Goal Function=FINAL VALUE OF OBJECTIVE FUNCTION: Problem=1
 ITERATION    THETA1       OMEGA(1,1)   SAEMOBJ
           -5  1.00000E+00  2.00000E+00    5.0
            7  1.50000E+00  2.50000E+00    4.0
  -1000000000 -1.75000E+00  2.00000-101    3.0
  -1000000001  1.00000E-01  1.00000E+10    0.0
"""


def test_the_last_tables_final_row_is_read():
    assert final_estimates(EXT) == {"THETA1": -1.75, "OMEGA(1,1)": 2e-101}


def test_commas_may_separate_the_fields():
    text = (
        "TABLE NO. 1\nITERATION ,THETA1 ,OMEGA(2,1) ,OBJ\r\n -1000000000, 1.5E+00,-2.0E-01, 3\r\n"
    )
    assert final_estimates(text) == {"THETA1": 1.5, "OMEGA(2,1)": -0.2}


def test_a_run_that_was_cut_short_gives_its_last_whole_iteration():
    text = EXT[: EXT.index("2.00000-101")]
    assert final_estimates(text) == {"THETA1": 1.5, "OMEGA(1,1)": 2.5}


@pytest.mark.parametrize("text", ["", "ID,DV\n1,2\n", "TABLE NO. 1\n ITERATION THETA1 OBJ\n"])
def test_other_files_are_refused(text):
    with pytest.raises(ValueError, match=r"no ITERATION|no estimates"):
        final_estimates(text)


def test_phi_columns_are_not_taken_for_etas():
    text = "TABLE NO. 1\n SUBJECT_NO ID {}(1) ETC(1,1) OBJ\n 1 17 0.5 0.1 3.0\n"
    ids, etas = final_etas(text.format("ETA"))
    assert (ids, list(etas), etas["ETA(1)"].tolist()) == (["17"], ["ETA(1)"], [0.5])
    assert list(final_etas(text.format("PHI"))[1]) == ["PHI(1)"]


@pytest.mark.skipif("POPMODEL_SHARED" not in os.environ, reason="needs real NONMEM output")
def test_real_nonmem_files_are_read():
    runs = Path(os.environ["POPMODEL_SHARED"], "corpus", "nonmem", "solved")
    assert all(final_estimates(path.read_text()) for path in runs.glob("*/*.ext"))
    assert all(final_etas(path.read_text())[0] for path in runs.glob("*/*.phi"))
    assert final_estimates((runs / "pharmpy_pheno/pheno.ext").read_text())["THETA2"] == 0.984258
