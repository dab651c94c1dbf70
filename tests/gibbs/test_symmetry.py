import numpy as np
import pytest
from helpers import design, engine_of

import popmodel
from popmodel.model.symmetry import relabellings


def gaussian(states, extra=""):
    rows = "\n".join(" ".join([repr(1 / states)] * states) for _ in range(states))
    return f"""
        $STATES {states}
        $PMATRIX MOVE\n{rows}
        $THETA M = [{", ".join(map(str, range(states)))}]
        $INITIAL STATIONARY
        $TRANSITION MATRIX=MOVE
        $EMISSION
          Y ~ NORMAL(THETA(M[STATE]), SD=1)
        {extra}
    """


WRITTEN = """
    $STATES A B
    $THETA M = [0, 2] FIRST = (0, 0.3, 1) P = [(0, 0.1, 1), (0, 0.4, 1)] S = (0, 1)
    $OMEGA U = [0.5, 0.2]
    $INITIAL
      A = THETA(FIRST)
    $TRANSITION
      A -> B = THETA(P[1])
      B -> A = THETA(P[2])
    $EMISSION
      Y ~ NORMAL(THETA(M[STATE]) + ETA(U[STATE]), SD=THETA(S))
"""
LOGITS = WRITTEN.replace("$INITIAL", "$INITIAL LOGITS").replace("(0, 0.3, 1)", "0.7")


@pytest.mark.parametrize(("text", "count"), [(gaussian(3), 6), (WRITTEN, 2), (LOGITS, 2)])
def test_a_relabelling_keeps_the_likelihood(text, count):
    random = np.random.default_rng(1)
    engine = engine_of(text, design(3, 6, Y=random.normal(size=18)))
    values, etas = engine.model.parameters.values, random.normal(size=(3, engine.eta_count))
    found = list(relabellings(engine.model))
    assert len({tuple(x.states) for x in found}) == len(found) == count
    for x in found:
        np.testing.assert_allclose(
            engine.log_likelihoods(x.apply(values), etas[:, x.etas]),
            engine.log_likelihoods(values, etas),
        )


@pytest.mark.parametrize(
    "change",
    [("THETA(M[STATE])", "THETA(M[1]) * STATE"), ("[0, 2]", "[0, (0, 2)]"), ("0.2]", "0.2 FIX]")],
)
def test_states_of_different_forms_keep_their_labels(change):
    assert relabellings(popmodel.parse(WRITTEN.replace(*change))).count == 1


def test_a_prior_that_tells_states_apart_pins_them():
    model = popmodel.parse(gaussian(3, "$PRIOR\n THETA(M[1]) ~ NORMAL(0, SD=1)"))
    assert (relabellings(model).count, relabellings(model, priors=True).count) == (6, 2)


def test_twenty_states_are_aligned_without_listing_their_orders():
    model = popmodel.parse(gaussian(20))
    values, order = model.parameters.values, np.random.default_rng(2).permutation(20)
    shuffled = np.concatenate([values[order], values[20:]])
    found = relabellings(model).nearest(shuffled, values, np.ones(len(values)))
    assert (found.apply(shuffled) == values).all()
    assert (order[found.states] == np.arange(20)).all()
