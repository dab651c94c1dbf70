import numpy as np
import pytest
from gibbs.calibration import CASES, least_p, ranks


@pytest.mark.parametrize("name", CASES)
def test_the_ranks_of_true_values_are_uniform(name):
    with np.errstate(all="ignore"):
        assert least_p(ranks(CASES[name], 60, seed=1), bins=4) > 0.005
