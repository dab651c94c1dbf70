"""`$PRIOR`, in popmodel's form and in NONMEM's."""

import pytest

from popmodel.language.operators import at_start
from popmodel.language.parse import parse
from popmodel.model.priors import NormalPrior

MODEL = """$THETA C=(0, 10) B=[1, 2 FIX, 3] M=[4, 5, 6]
$OMEGA BLOCK(2) 1 0.1 1
$OMEGA BLOCK SAME
$OMEGA 1 FIX 2
$PMATRIX P FH=0
  0.5 0.5
  0 1
$PMATRIX P FH=1
  0.5 0.5
  0.5 0.5
$PMATRIX BASE
  0.75 0.25
  0.5 0.5
$EMISSION
X ~ BERNOULLI(P(1,1) * BASE(1,1))
$PRIOR
"""
PARAMETERS = parse(MODEL).parameters


def priors(text):
    return parse(MODEL + text).priors


def numbers(nested):
    if isinstance(nested, tuple):
        return [numbers(part) for part in nested]
    return at_start(nested, PARAMETERS)


def test_a_vector_has_a_prior_for_each_element_that_is_estimated():
    found = priors("THETA(B) ~ NORMAL(2 * THETA(M), SD=THETA(C))")
    arguments = [(x.theta, *(numbers(v) for _, v in x.distribution.arguments)) for x in found]
    assert arguments == [(2, [8], [10]), (4, [12], [10])]


def test_a_joint_normal_prior():
    (found,) = priors("(THETA(C), THETA(5)) ~ MVNORMAL((1, 2), SD=(2, 3), CORR=0.5)")
    assert found == NormalPrior((1, 5), (1, 2), ((4, 3), (3, 9)), span=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("P ~ DIRICHLET(2)", {0: [[2, 2], [0, 2]], 1: [[2, 2], [2, 2]]}),
        ("P(|FH=0) ~ DIRICHLET((3, 4),\n (0, 0))", {0: [[3, 4], [0, 1]]}),
        ("P(FH=1) ~ DIRICHLET(THETA(C) * BASE)", {1: [[7.5, 2.5], [5, 5]]}),
        ("P(|FH=1) ~ DIRICHLET(4 * BASE(2), 1 + BASE(1))", {1: [[2, 2], [1.75, 1.25]]}),
    ],
)
def test_dirichlet_concentrations(text, expected):
    assert {x.matrix: numbers(x.concentrations) for x in priors(text)} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OMEGA ~ INVWISHART(DF=3, SCALE=2)", {0: [[2, 0], [0, 2]], 3: [[2]]}),
        ("OMEGA(4) ~ INVWISHART(DF=3, SCALE=(2, 5))", {0: [[2, 0], [0, 5]]}),
        ("OMEGA(1) ~ INVWISHART(DF=3, SCALE=(2, 1, 5))", {0: [[2, 1], [1, 5]]}),
    ],
)
def test_wishart_scales(text, expected):
    assert {x.block: numbers(x.scale) for x in priors(text)} == expected


@pytest.mark.parametrize("text", ["THETA(M)", "THETA(5) < 5 < THETA(7)", "6 > 5 > THETA(M[1])"])
def test_order_lists_its_terms_rising(text):
    assert numbers(priors(f"ORDER({text})")[0].terms) == [4, 5, 6]


def test_a_matrix_that_only_a_prior_reads_is_used():
    assert parse(MODEL.replace(" * BASE(1,1)", "") + "P(|FH=1) ~ DIRICHLET(BASE)").priors


def test_nwpri_is_the_same_in_named_records_and_appended():
    own = (
        "$PRED Y = ETA(1) + EPS(1)\n$THETA 1 2 FIX 3 4\n$OMEGA BLOCK(2) 1 0.1 1\n$OMEGA 1\n$SIGMA 1"
    )
    pieces = {
        ("THETAP", "THETA"): "5 FIX 6 FIX 7 FIX",
        ("THETAPV", "OMEGA"): "BLOCK(3) FIX 2 0.1 3 0.5 0.1 4",
        ("OMEGAP", "OMEGA"): "BLOCK(2) FIX 2 1 3",
        ("OMEGAPD", "THETA"): "10 FIX",
        ("SIGMAP", "SIGMA"): "0.5 FIX",
        ("SIGMAPD", "THETA"): "4 FIX",
    }
    counts = ("", "NTHETA=4, NETA=3, NEPS=1 NTHP=3\nNETP=2 NEPP=1")
    named, appended = (
        parse(
            "\n$".join([own, f"PRIOR NWPRI {counts[k]}", *(f"{r[k]} {pieces[r]}" for r in pieces)])
        )
        for k in (0, 1)
    )
    assert named.parameters == appended.parameters == parse(own).parameters
    assert named.priors == appended.priors
    normal, omega, sigma = named.priors
    assert normal == NormalPrior((1, 3), (5, 7), ((2, 0.5), (0.5, 4)), span=None)
    assert (omega.df.value, numbers(omega.scale), omega.nonmem) == (10, [[20, 10], [10, 30]], True)
    assert (sigma.kind, numbers(sigma.scale)) == ("SIGMA", [[2]])


def test_code_can_read_the_means_that_are_appended():
    model = parse(
        "$PRED Y = THETA(2) + EPS(1)\n$THETA 1 6 FIX\n$OMEGA 2 FIX\n$SIGMA 1\n"
        "$PRIOR NWPRI NTHETA=1 NETA=0 NTHP=1"
    )
    assert (model.pred[0].value.arguments[0].value, model.parameters.omega) == (6, ())


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["SAEM NOPRIOR=1", "IMP", "BAYES NOPRIOR=0"], [False, False, True]),
        (["ITS AUTO=1", "NUTS"], [False, True]),
    ],
)
def test_steps_that_leave_the_priors_out(steps, expected):
    model = parse(MODEL + "".join(f"$EST METHOD={step}\n" for step in steps))
    assert [step.prior for step in model.estimation] == expected
