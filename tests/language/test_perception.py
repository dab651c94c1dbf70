"""Rates, and members who perceive the hidden state."""

from popmodel.language.parse import parse
from popmodel.model.expressions import Builtin, Column

CHAIN = "$THETA 1\n$STATES W I D\n$INITIAL\nW = 1\n$TRANSITION "


def test_t_is_the_time_only_in_rates():
    emission = "\nW -> D = 5 * T\n$EMISSION\nX ~ EXACT"
    rates = parse(f"{CHAIN}RATES EXACT=(D, I){emission}").chain.transition
    assert (rates.form, rates.exact) == ("RATES", (2, 3))
    assert isinstance(rates.code[0].value.arguments[1], Builtin)
    assert isinstance(parse(CHAIN + emission).chain.transition.code[0].value.arguments[1], Column)


def test_the_remainder_goes_to_the_same_name_or_else_the_first_left_out():
    model = parse(
        f"{CHAIN}\n$PERCEPTION KID STATES=(BAD, W)\n"
        "W -> BAD = 0.1\nI -> BAD = 0.7\nD -> BAD = 0.9\nD -> W = 0.1\n"
        "$EMISSION KID\nX ~ POISSON(W)\nW: Z ~ NONE\nBAD: Z ~ EXACT"
    )
    (kid,) = model.perceptions
    assert (kid.states, kid.rest, model.emission) == (("BAD", "W"), (2, 2, None), ())
    assert [(move.source, move.target) for move in kid.code] == [(1, 1), (2, 1), (3, 1), (3, 2)]
    assert [statement.states for statement in kid.emission] == [(1, 2), (2,), (1,)]
    assert kid.emission[0].distribution.arguments[0][1][0].value == 2
