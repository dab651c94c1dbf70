import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def line():
    """A straight line with no ETAs: least squares gives every answer."""
    return """$PROBLEM A line
$INPUT ID TIME DV
$DATA line.csv IGNORE=@
$PRED Y = THETA(A) + THETA(B) * TIME + EPS(1)
$THETA A = 1 ; intercept
  B = (0, 1)
$SIGMA 1
"""


@pytest.fixture(scope="session")
def intercept():
    """A random intercept: each subject's observations are multivariate normal."""
    return """$PROBLEM A random intercept
$INPUT ID TIME DV
$DATA line.csv IGNORE=@
$PRED
  LEVEL = THETA(A) + ETA(A)
  Y = LEVEL + EPS(1)
$THETA A = 2
$OMEGA A = 0.5
$SIGMA 0.25
"""


@pytest.fixture(scope="session")
def chain():
    return """$PROBLEM Two states far apart
$STATES LOW HIGH
$PMATRIX MOVE
  0.8 0.2
  0.3 0.7
$THETA M = [0, 20]
$INITIAL
  LOW = 0.5
$TRANSITION MATRIX=MOVE
$EMISSION
  DV ~ NORMAL(THETA(M[STATE]), SD=1)
"""


@pytest.fixture(scope="session")
def data():
    rng = np.random.default_rng(4)
    time = np.tile(np.arange(4), 12)
    values = 2 + 0.5 * time + rng.normal(0, 0.6, len(time))
    return pd.DataFrame({"ID": np.repeat(np.arange(100001, 100013), 4), "TIME": time, "DV": values})
