"""The rows of a chain in continuous time, and of any chain beside compartments."""

import pytest
from data.support import chain, load, model

from popmodel.data.timeline import timeline
from popmodel.model.diagnostics import InputError

# A dose before the first visit, one between visits, one at a visit and one after the last.
DATA = "TIME,AMT,X / 1,5,. / 2,0,1 / 3,5,. / 7,5,. / 7,0,1 / 9,5,."
PK = "$PK K = 1\n"


def rows(code, data=DATA):
    """Each row as its record, in brackets if added, with `*` to begin or its interval."""
    found, shown = timeline(model(code), load(data, code)), []
    for k, record in enumerate(found.record):
        start, end = found.until[k] - found.elapsed[k], found.until[k]
        assert found.moves[k] == (found.elapsed[k] > 0)
        assert found.time[k] == (start if "START" in code else end)
        event = f":{start:g}-{end:g}" if found.moves[k] else "*" * int(found.begins[k])
        shown.append((f"{record}" if found.real[k] else f"({record})") + event)
    return " ".join(shown)


@pytest.mark.parametrize(
    ("options", "at", "expected"),
    [
        ("", "", "0 1* 2:2-3 3:3-7 4 5"),
        ("", "AT=2", "0 1* 2:2-3 3:3-7 4 5"),
        ("", "AT=0", "(0)* 0:0-1 1:1-2 2:2-3 3:3-7 4 5"),
        ("", "AT=1.5", "0 (1)* 1:1.5-2 2:2-3 3:3-7 4 5"),
        ("COVARIATES=START", "", "0 1* (1):2-3 2 (2):3-7 3 4 5"),
        ("COVARIATES=START", "AT=0", "(0)* (0):0-1 0 (0):1-2 1 (1):2-3 2 (2):3-7 3 4 5"),
        ("COVARIATES=START", "AT=1", "0 (0)* (0):1-2 1 (1):2-3 2 (2):3-7 3 4 5"),
    ],
)
def test_every_new_time_ends_an_interval(options, at, expected):
    assert rows(chain(f"RATES {options}", f"{at}\nA = 1")) == expected


def test_intervals_stay_within_subjects_and_resets():
    data = "ID,TIME,EVID,X / 1,1,0,1 / 1,2,0,1 / 1,5,3,. / 1,6,0,1 / 2,7,2,. / 3,8,0,1 / 3,9,0,1"
    assert rows(chain("RATES"), data) == "0* 1:1-2 2 3* 4 5* 6:8-9"


def test_rates_need_a_time():
    with pytest.raises(InputError, match="RATES needs a TIME column"):
        rows(chain("RATES"), "X / 1 / 2")


def test_steps_stand_in_time_order_after_the_compartments_start():
    expected = "0 (0)* 1:1-2 (2):2-3 2 (3):3-4 (3):4-5 (3):5-6 3 4:6-7 5"
    assert rows(PK + chain("STEP=1", "AT=1\nA = 1")) == expected
    with pytest.raises(InputError, match="1 is after \\$INITIAL's AT"):
        rows(PK + chain("RATES", "AT=0\nA = 1"))
