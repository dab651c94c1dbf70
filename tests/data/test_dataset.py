"""Resampling a dataset, changing it and writing it out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from data.support import NAN, assert_columns, load

TEXT = "Note,Pt,DV,dose / a,S1,1.5,01 / b,S1,,1.0 / c,S2,3,x"


def dataset():
    return load(TEXT, options="ID=PT")


def test_a_frame_has_every_column_under_its_own_heading():
    expected = "Note,Pt,DV,dose\na,S1,1.5,01\nb,S1,,1.0\nc,S2,3.0,x\n"
    copy = pickle.loads(pickle.dumps(dataset()))
    assert copy.frame().to_csv(index=False, lineterminator="\n") == expected


def test_take_repeats_subjects():
    taken = dataset().take(np.array([1, 0, 0]))
    assert (taken.ids, taken.starts.tolist()) == (("S2", "S1", "S1"), [0, 1, 3, 5])
    assert taken.lines.tolist() == [4, 2, 3, 2, 3]
    assert taken.frame().Note.tolist() == list("cabab")
    assert_columns(taken, ID=[2, 1, 1, 1, 1], DV=[3, 1.5, NAN, 1.5, NAN])


@pytest.mark.parametrize(("text", "options"), [(TEXT, "ID=PT"), ("DV / 1 / 2", "")])
def test_renumbered_subjects_stay_apart_when_read_again(text, options):
    taken = load(text, options=options).take(np.array([0, 0]), renumber=True)
    again = load(taken.frame(), options=options)
    assert taken.ids == again.ids == ("1", "2")
    assert_columns(taken, ID=[1, 1, 2, 2])


def test_with_columns_replaces_and_adds():
    original = dataset()
    changed = original.with_columns({"DV": [1, 2, 3], "DOSE": [4, 5, 6], "REP": [1, 1, 1]})
    assert changed.frame().to_csv(index=False).split()[:2] == ["Note,Pt,DV,dose,REP", "a,S1,1,4,1"]
    assert changed.digest != original.digest
    assert_columns(original, DV=[1.5, NAN, 3])
    with pytest.raises(ValueError, match="3 records"):
        original.with_columns({"DV": [1]})


def test_a_frame_under_input_is_labelled_by_input():
    inputs, options = "ID DROP ODV=DROP DV", "IGNORE=@"
    frame = load("ID,SITE,DV,LNDV,X / 1,a,2,3,4", inputs=inputs, options=options).frame()
    assert list(frame) == ["ID", "SITE", "ODV", "DV", "X"]
    assert_columns(load(frame, inputs=inputs, options=options), DV=[3])


def test_a_frame_has_decimal_points_throughout():
    frame = load("ID;DV;WT;NOTE / 1;0,5;70,5;a,b").frame()
    assert frame.iloc[0].tolist() == ["1", 0.5, "70.5", "a,b"]


def test_implied_items_are_columns_but_are_not_written():
    doses = load("ID,DV,AMT / 1,.,5 / 1,1,0")
    assert_columns(doses, EVID=[1, 0], MDV=[1, 0])
    assert list(doses.frame()) == ["ID", "DV", "AMT"]


def test_a_frame_is_copied_and_its_digest_follows_its_contents():
    frame = pd.DataFrame({"ID": 1, "DV": [1.0, 2.0]})
    before = load(frame)
    assert before.digest == load(frame.copy()).digest
    frame.loc[0, "DV"] = 5
    assert before.digest != load(frame).digest
    assert_columns(before, DV=[1, 2])
