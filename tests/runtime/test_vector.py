import numpy as np
import pytest
from scipy import special

from popmodel.compiler import functions
from popmodel.compiler.graph import Graph
from popmodel.compiler.machine import Machine
from popmodel.compiler.schedule import Program

EDGES = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e308, -800.0, 800.0]


def on_lanes(build, x, width=16):
    graph = Graph()
    machine = Machine(Program([build(graph.node("eta", data=0))], [], 0, width))
    padded = np.resize(x, -(len(x) // -16) * 16)
    bound = machine.bind(None, np.arange(2), 1)
    return bound.run(np.zeros(0), padded[None, None])[0].ravel()[: len(x)]


def spread(low, high):
    return np.random.default_rng(1).uniform(low, high, 4000)


@pytest.mark.parametrize(
    ("build", "reference", "x"),
    [
        (lambda x: x.exp(), np.exp, [*spread(-700, 700), *spread(-1, 1), *EDGES]),
        (lambda x: x.log(), np.log, [*np.exp(spread(-740, 700)), *spread(0.9, 1.1), *EDGES]),
        (functions.expit, special.expit, [*spread(-50, 50), *EDGES]),
        (lambda x: x.apply("pow", -3), lambda x: x**-3, spread(-5, 5)),
        (lambda x: x.apply("pow", 1.7), lambda x: x**1.7, spread(-5, 5)),
        (functions.log1p, np.log1p, [*np.exp(spread(-40, -9.3)), *spread(0.1, 9)]),
        (functions.log_normal_cdf, special.log_ndtr, spread(-200, 1)),
    ],
)
def test_a_function_on_lanes_agrees_with_libm(build, reference, x):
    with np.errstate(all="ignore"):
        expected = reference(np.array(x))
    np.testing.assert_allclose(on_lanes(build, np.array(x)), expected, rtol=3e-14)


def test_log_gamma_agrees_with_scipy():
    x = np.exp(spread(-20, 40))
    found = on_lanes(functions.log_gamma, x)
    np.testing.assert_allclose(found, special.gammaln(x), rtol=1e-13, atol=5e-14)
