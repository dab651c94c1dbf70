"""The chain's steps between the records."""

from fractions import Fraction
from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from data.support import PRED, chain, emission, load, model, normal

from popmodel.data.timeline import timeline
from popmodel.model.diagnostics import InputError

AT_0 = "AT=0\nA = 0.5"


def rows(text, code):
    return timeline(model(code), load(text, code))


def times(*values):
    return "TIME,X" + "".join(f" / {value},1" for value in values)


def sketch(line):
    """Each row as time, record, and + (added), b (begins), m (moves), v (visit)."""
    flags = zip(~line.real, line.begins, line.moves, line.visits, strict=True)
    marks = ("".join(c for c, on in zip("+bmv", row, strict=True) if on) for row in flags)
    return " ".join(f"{t:g}:{r}{m}" for t, r, m in zip(line.time, line.record, marks, strict=True))


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [
        (times(0, 7, 7, 14), chain(), "0:0bv 7:1mv 7:2 14:3mv"),
        (times(0, 1, 9), chain("STEP=VISIT"), "0:0bv 1:1mv 9:2mv"),
        (times(0, 21), chain("STEP=7"), "0:0bv 7:1+m 14:1+m 21:1mv"),
        (times(0, 14), chain("STEP=7 COVARIATES=START"), "0:0bv 0:0+m 7:0+m 14:1v"),
        (times(2), chain("STEP=1", AT_0), "0:0+b 1:0+m 2:0mv"),
        (times(0, 1), chain("STEP=1", AT_0), "0:0bv 1:1mv"),
        (times(5, 10), chain("", AT_0), "0:0+b 5:0mv 10:1mv"),
        (times(0, 0.3333, 0.6667), chain(), "0:0bv 0.3333:1mv 0.6667:2mv"),
        ("ID,X / 1,1 / 1,NA / 2,1", chain(), "1:0bv 2:1mv 1:2bv"),
        ("X,MDV / 1,0 / 1,1 / 1,0", chain(), "1:0bv 2:1 3:2mv"),
        ("TIME,X,MDV / 0,1,1", chain(), "0:0"),
        ("TIME,X,MDV / 0,1,1 / 1,1,0 / 1,1,0", emission(normal("X")), "0:0b 1:1v 1:2"),
        ("ID,DV / 1,1 / 1,1 / 2,1", PRED, "1:0b 2:1 1:2b"),
    ],
)
def test_rows(text, code, expected):
    assert sketch(rows(text, code)) == expected


def test_a_step_falls_on_the_decimal_time():
    assert rows(times(0, 0.7), chain("STEP=0.1")).time.tolist() == [k / 10 for k in range(8)]


OBSERVED = chain("", "OBSERVED", "X[K=1] ~ EXACT(FROM=0, 99=(A, B))\n" + normal("X[K=2]"))


def test_the_first_state_comes_from_any_record_of_the_first_visit():
    line = rows("ID,TIME,K,X / 1,0,2,0 / 1,0,1,1 / 1,1,1,0 / 2,0,1,0", OBSERVED)
    assert line.first_state.tolist() == [2, 0, 0, 1]


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        (times(0, 1, 3), chain(), r"(?s)d.csv:4.*from 1 to 3 differs.*STEP="),
        ("ID,TIME,X / 8,0,1 / 8,9,1", chain("STEP=7"), "d.csv:3: error: subject 8.*not a multiple"),
        (times(0, 1e-9), chain("STEP=1"), "not a multiple"),
        (times(-1), chain("STEP=1", AT_0), "from AT=0 to -1 runs backward"),
        (times(0.5), chain("STEP=1", AT_0), "from AT=0 to 0.5 is not a multiple"),
        (times(0, 1e9), chain("STEP=1"), "more than 100,000 steps"),
        (times(-1e308, 1e308), chain("STEP=1"), "more than 100,000 steps"),
        (times(*range(0, 10**8, 10**5)), chain("STEP=1"), "the limit is 10,000,000"),
        ("X / 1", chain("STEP=1"), "STEP=1 needs a TIME column"),
        ("X / 1", chain("", AT_0), "AT=0 needs a TIME column"),
        ("TIME,K,X / 0,1, / 1,1,1", OBSERVED, "d.csv:2.*does not show a single state"),
        ("TIME,K,X / 0,1,99", OBSERVED, "does not show a single state"),
        ("TIME,K,X / 0,2,1", OBSERVED, "does not show a single state"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, code, message):
    with pytest.raises(InputError, match=message):
        rows(text, code)


def random_records(random, step):
    """Records (subject, run, time, EVID, MDV), with visits only at multiples of the step."""
    run = 0
    for subject in range(30):
        time, run = 0, run + 1
        for _ in range(random.integers(1, 9)):
            evid = random.choice([0, 0, 0, 0, 0, 1, 3, 4])
            if evid > 2:
                time, run = 0, run + 1
            time += step * Fraction(int(random.choice([0, 0, 1, 2, 2, 4, 6])), 2)
            yield subject, run, time, evid, int(time % step != 0 or random.random() < 0.2)


def plain_run(run, step, at, at_start):
    """The rows (time, record, real, begins, moves, visit) of one run of records, by plain loops."""
    keyed, last = [], at
    for record, (_, _, time, evid, mdv) in run:
        seen = any(row[5] and row[0] == time for _, row in keyed)
        visit = evid == 0 and mdv == 0 and not seen
        begins = moves = False
        if visit:
            opens = not any(row[5] for _, row in keyed)
            begins = last is None or (opens and last == time)
            moves = not begins and not at_start
            if not begins:
                size = step or time - last
                ticks = [last + k * size for k in range(int((time - last) / size))]
                added = [(last, True)] * opens + [(t, False) for t in ticks[not at_start :]]
                keyed += [added_row(run, t, first, at_start) for t, first in added]
            last = time
        keyed.append(((time, 0), (time, record, True, begins, moves, visit)))
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]


def added_row(run, time, begins, at_start):
    if at_start:
        record = max((record for record, row in run if row[2] <= time), default=run[0][0])
    else:
        record = min(record for record, row in run if row[2] >= time)
    return (time, 1 if at_start else -1), (time, record, False, begins, not begins, False)


@pytest.mark.parametrize("covariates", ["END", "START"])
@pytest.mark.parametrize(("step", "at"), [*product(["0.1", "7"], [None, 0]), ("VISIT", None)])
def test_the_timeline_agrees_with_plain_loops(step, at, covariates):
    size = None if step == "VISIT" else Fraction(step)
    records = list(random_records(np.random.default_rng(1), size or Fraction(1)))
    frame = pd.DataFrame(records, columns=["ID", "RUN", "TIME", "EVID", "MDV"]).astype(float)
    code = chain(f"STEP={step} COVARIATES={covariates}", "\nA = 0.5" if at is None else AT_0)
    line = rows(frame.assign(X=1), code)

    runs = (list(run) for _, run in groupby(enumerate(records), key=lambda pair: pair[1][1]))
    expected = [row for run in runs for row in plain_run(run, size, at, covariates == "START")]
    found = zip(
        line.time, line.record, line.real, line.begins, line.moves, line.visits, strict=True
    )
    assert list(found) == [(float(time), *rest) for time, *rest in expected]
    subjects = [records[row[1]][0] for row in expected]
    assert line.starts.tolist() == [*map(subjects.index, range(30)), len(expected)]
