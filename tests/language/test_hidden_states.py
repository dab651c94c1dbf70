"""The records that describe a chain and what is seen of it."""

from pathlib import Path

import pytest

from popmodel.language.parse import parse
from popmodel.model.expressions import Builtin, Column, Number, Probability, Theta
from popmodel.model.statements import If, Move, Observe, Start


def model(initial="\nA = 0.5", transition="\nA -> B = 0.1", emission="DV ~ EXACT", more=""):
    return parse(f"""
        $STATES A B C
        $THETA M = [1, 2, 3] CUT = [-1, 1]
        $PMATRIX START FIX
          0.2 0.3 0.5
        $PMATRIX MOVE FIX
          0.8 0.2 0
          0.1 0.8 0.1
          0   0   1
        $INITIAL {initial}
        $TRANSITION {transition}
        $EMISSION
        {emission}
        {more}
    """)


def node(kind, *parts):
    return kind(*parts, span=None)


def test_starts_and_moves_keep_their_conditions():
    chain = model(
        "AT=-1\nP = 0.1\n2 = P\nIF (SEX == 1) A = 0.2",
        "LOGITS STEP=7 COVARIATES=START\nC->A = -3\nIF (SEX == 1) C -> 1 = B",
    ).chain
    _, start, conditional = chain.initial.code
    assert (chain.states, chain.initial.at, start.state) == (("A", "B", "C"), -1, 2)
    assert conditional.then == (node(Start, 1, node(Number, 0.2)),)
    transition = chain.transition
    assert (transition.form, transition.step, transition.covariates) == ("LOGITS", 7, "START")
    assert transition.code[1].then == (node(Move, 3, 1, node(Number, 2)),)


@pytest.mark.parametrize("form", ["STATIONARY", "OBSERVED"])
def test_forms_without_statements(form):
    chain = model(form, "MATRIX=move STEP=VISIT").chain
    assert (chain.initial.form, chain.initial.code) == (form, ())
    assert (chain.transition.matrix, chain.transition.step) == ("MOVE", "VISIT")


def test_an_initial_matrix_starts_every_state():
    initial = model("MATRIX=START").chain.initial
    assert initial.form == "PROBABILITIES"
    assert initial.code == tuple(
        node(Start, k, node(Probability, "START", node(Number, 1), node(Number, k)))
        for k in (1, 2, 3)
    )


def test_a_categorical_matrix_gives_the_row_of_the_state():
    [statement] = model(emission="STATE ~ CATEGORICAL(MOVE)").emission
    row = (node(Probability, "MOVE", node(Builtin, "STATE"), node(Number, k)) for k in (1, 2, 3))
    assert statement.targets[0].column == node(Column, "STATE")
    assert statement.distribution.arguments == (("P", tuple(row)),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DV ~ NORMAL(1, ULOQ=9, VAR=2)", {"MEAN": [1], "VAR": [2], "ULOQ": [9]}),
        ("DV ~ lognormal(1, sd=2, lloq=3)", {"MEDIAN": [1], "SD": [2], "LLOQ": [3]}),
        ("DV ~ STUDENT(1, DF=3, SD=2)", {"LOCATION": [1], "SD": [2], "DF": [3]}),
        ("DV ~ POISSON(MEAN=1, ZERO=0.5)", {"MEAN": [1], "ZERO": [0.5]}),
        ("DV ~ NEGBINOMIAL(1, DISPERSION=2)", {"MEAN": [1], "DISPERSION": [2]}),
        ("DV ~ BERNOULLI(1)", {"P": [1]}),
        ("DV ~ BINOMIAL(5, 0.5)", {"N": [5], "P": [0.5]}),
        ("DV ~ BETA(0.5, PRECISION=2)", {"MEAN": [0.5], "PRECISION": [2]}),
        ("DV ~ GAMMA(RATE=2, SHAPE=1)", {"SHAPE": [1], "RATE": [2]}),
        ("DV ~ CATEGORICAL(0.5, ., 0.5, FROM=0)", {"P": [0.5, None, 0.5]}),
        ("DV ~ CATEGORICAL(LOGITS=(0, ., 2))", {"LOGITS": [0, None, 2]}),
        ("DV ~ ORDINAL(1, CUTS=2)", {"EFFECT": [1], "CUTS": [2]}),
        ("DV ~ LOGLIK(1)", {"VALUE": [1]}),
        ("DV ~ NONE", {}),
        (
            "(X, Z, W) ~ MVNORMAL((1, 2, 3), ; means\n SD=4,\n CORR=(0, 0.1, 0.2), LLOQ=0)",
            {"MEAN": [1, 2, 3], "SD": [4, 4, 4], "CORR": [0, 0.1, 0.2], "LLOQ": [0, 0, 0]},
        ),
    ],
)
def test_arguments(text, expected):
    [statement] = model(emission=text).emission
    arguments = statement.distribution.arguments
    assert {key: [v and v.value for v in values] for key, values in arguments} == expected
    assert statement.states == (1, 2, 3)


def test_a_vector_of_thetas_can_be_a_list():
    [statement] = model(emission="DV ~ ORDINAL(0, CUTS=THETA(CUT))").emission
    assert dict(statement.distribution.arguments)["CUTS"] == (node(Theta, 4), node(Theta, 5))


def test_exact_with_codes():
    distribution = model(emission="DV ~ EXACT(99=(B, A), -1=C, FROM=0)").emission[0].distribution
    assert (distribution.first_level, distribution.codes) == (0, ((99, (1, 2)), (-1, (3,))))


def test_prefixes_and_selectors():
    first, second, other = model(
        emission="C, A: DV[DVID=2] ~ POISSON(1)\n2: DV[DVID=2] ~ NONE\nDV[DVID=1] ~ EXACT"
    ).emission
    assert (first.states, second.states, other.states) == ((1, 3), (2,), (1, 2, 3))
    assert first.targets[0].selectors == ((node(Column, "DVID"), 2),)


def test_conditions_on_the_state_may_share_out_assignments_and_distributions():
    code = model(
        emission="""
        IF (STATE == A) MEAN = 1
        IF (STATE > A) MEAN = THETA(CUT[STATE - 1]) ** 2
        IF (STATE /= C) DV ~ POISSON(MEAN)
        C: DV ~ NONE
        """
    ).emission
    assert [type(statement) for statement in code] == [If, If, If, Observe]


def test_without_states_there_is_one():
    found = parse("$EMISSION DV ~ POISSON(STATE)")
    assert (found.chain, found.y, found.emission[0].states) == (None, None, (1,))


def test_derived_names_are_apart_from_those_of_pred():
    more = "$PRED X = WT\n$DERIVED\nX = STATIONARY(MOVE, B)\nWT = X"
    found = model(more=more)
    assert found.pred[0].value == node(Column, "WT")
    assert [repr(statement.value) for statement in found.derived] == [
        "Stationary(matrix='MOVE', state=2, stratum=None)",
        "Variable(name='X')",
    ]


def test_the_model_that_opens_the_reference_is_valid():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    found = parse(page.split("```")[1].removeprefix("text"), columns=lambda _: ["TRT", "COUNT"])
    assert found.chain.states == ("QUIET", "ACTIVE")
