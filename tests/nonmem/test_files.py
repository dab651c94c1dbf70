"""Result files: their titles, Pharmpy's reading of them, and starting from NONMEM's."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import design, engine_of, fit
from pytest import approx

import popmodel
from popmodel.api.inits import read_inits

MODEL = """$INPUT ID TIME DV
$PRED
  MU_1 = THETA(1) + ID
  Y = (MU_1 + ETA(1) + ETA(2) * TIME) * (1 + EPS(1))
$THETA (0, 5, 9.999999)
$OMEGA BLOCK(2) 0.5 0.01 0.02
$SIGMA 0.1
"""
DATA = design(2, 2, DV=[5, 6, 8, 7])
# Without NONMEM's listing, `read_modelfit_results` does not look for the `.cov` file.
READER = """
import json, pathlib, sys
from pharmpy.model.external.nonmem.table import NONMEMTableFile
from pharmpy.tools import read_modelfit_results
found = read_modelfit_results(sys.argv[1])
[covariance] = NONMEMTableFile(pathlib.Path(sys.argv[1]).with_suffix('.cov'))
print(json.dumps({
    "ofv": found.ofv,
    "estimates": found.parameter_estimates.tolist(),
    "errors": found.standard_errors.tolist(),
    "covariance": covariance.data_frame.to_numpy().tolist(),
    "iofv": found.individual_ofv.tolist(),
    "etas": found.individual_estimates.to_numpy().tolist(),
    "pred": found.predictions["PRED"].tolist(),
    "cwres": found.residuals["CWRES"].tolist(),
}))
"""


@pytest.mark.parametrize(
    ("options", "title", "goal"),
    [
        ("METHOD=0", "First Order", "MINIMUM"),
        ("METHOD=1", "First Order Conditional Estimation", "MINIMUM"),
        ("METHOD=1 INTER", "First Order Conditional Estimation with Interaction", "MINIMUM"),
        ("METHOD=1 LAPLACE", "Laplacian Conditional Estimation", "MINIMUM"),
        ("METHOD=1 LAPLACE INTER", "Laplacian Conditional Estimation with Interaction", "MINIMUM"),
        ("METHOD=ITS", "Iterative Two Stage", "FINAL"),
    ],
)
def test_titles_are_nonmems(options, title, goal):
    files = fit(f"{MODEL}$ESTIMATION {options}", DATA, evaluate=True).files
    start = f"TABLE NO.     1: {title} (Evaluation): "
    assert files["model.ext"].startswith(f"{start}Goal Function={goal} VALUE OF OBJECTIVE")
    assert files["model.phi"].startswith(f"{start}Problem=1")


@pytest.mark.skipif("POPMODEL_PHARMPY" not in os.environ, reason="needs a Python with Pharmpy")
def test_pharmpy_reads_a_fit(tmp_path):
    result = popmodel.fit(popmodel.example("pk"), out=tmp_path, quiet=True)
    data = popmodel.example("pk").with_suffix(".csv")
    (tmp_path / data.name).write_bytes(data.read_bytes())
    command = [os.environ["POPMODEL_PHARMPY"], "-c", READER, tmp_path / "pk.mod"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    order = [0, 1, 2, 5, 6, 7, 8, 3, 4]  # Pharmpy has OMEGA before SIGMA.
    table = result.tables["sdtab"]
    expected = {
        "ofv": result.ofv,
        "estimates": result.estimates.iloc[order],
        "errors": result.parameters.se.iloc[order],
        "covariance": result.covariance.iloc[order, order],
        "iofv": result.individuals.IOFV,
        "etas": result.individuals.filter(like="ETA"),
        "pred": table.PRED,
        "cwres": table.CWRES[table.CWRES != 0],
    }
    for name, values in expected.items():
        assert np.array(found[name]) == approx(np.array(values), rel=1e-4), name


def ext(folder, values):
    names = "THETA1 THETA2 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OMEGA(3,3)"
    path = Path(folder, "run.ext")
    path.write_text(f"TABLE NO. 1\n ITERATION {names} OBJ\n -1000000000 {values} 0\n")
    return path


def test_estimates_that_were_rounded_past_their_limits_are_usable(tmp_path):
    """THETA2 and OMEGA(3,3) stand for a prior's values."""
    inits = ext(tmp_path, "10.0000 3 0.2 2.00000 1.41422 1.00000 7")
    result = fit(MODEL, DATA, inits=inits, method="foce", evaluate=True)
    assert result.estimates.tolist() == approx([10, 0.2, 2, 2**0.5, 1], rel=1e-6)
    assert np.isfinite(result.ofv)


def test_phi_columns_give_etas_once_mu_is_taken_off(tmp_path):
    inits = ext(tmp_path, "5 0 0.1 0.5 0.01 0.02 0")
    rows = "SUBJECT_NO ID PHI(1) PHI(2) OBJ\n 1 2 7.25 0.1 0\n 2 9 3 3 0\n"
    inits.with_suffix(".phi").write_text(f"TABLE NO. 1\n {rows}")
    assert read_inits(inits).etas(engine_of(MODEL, DATA)).tolist() == [[0, 0], [0.25, 0.1]]
