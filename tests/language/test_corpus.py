"""Real control streams and their data, from the folder that POPMODEL_SHARED names."""

import json

import pytest
from helpers import SHARED, needs_shared

from popmodel.data.read import read
from popmodel.data.timeline import timeline
from popmodel.language.parse import load
from popmodel.model.diagnostics import InputError

pytestmark = needs_shared

CORPUS = SHARED / "corpus" / "nonmem"
REFUSED = (
    *("$DESIGN", "$LEVEL", "$MSFI", "a second $PROBLEM"),
    *("verbatim Fortran", "NONMEM's CORRL2"),
)
# Streams with a mistake of their own, and the first mistake in each.
FAULTY = {
    "campsisqual__model": "IOV_KA is neither a variable nor a column",
    "ferx__nonmem": "IPRED is neither a variable nor a column",
    "ferx__tte_gompertz_nonmem": "IPRED is neither a variable nor a column",
    "hyperion_tables__run004": "THETA1 is neither a variable nor a column",
    "nmsim__iov_same": "$PK does not assign Q",
    "nonmem2mrgsolve__mavoglurant-pbpk-101_mod1": "a variance of 0 cannot be estimated",
    "nonmem2rx__HCQ1CMT": "there is no record $",
    "nonmem2rx__Theopd": "C50 is neither a variable nor a column",
    "nonmem2rx__TheopdExt": "POP_E0 is neither a variable nor a column",
    "psn__glstags-pseudoassign": "$PRED cannot be called this way",
    "psn__psn": "$ESTIMATION has no option HEJSAN",
    "psn__run11": "$ESTIMATION cannot follow ONLYSIMULATION",
    "psn__run67vpc": "the model observes nothing",
}


@pytest.fixture(scope="module")
def manifest():
    return json.loads((CORPUS / "manifest.json").read_text())


def test_solved_cases_have_the_counts_of_their_listings(manifest):
    cases = [*manifest["solved"], *manifest["predictions"]]
    assert len(cases) == 81
    for case in cases:
        if case["case"] == "nonmem2rx_bauer_level_foce":
            with pytest.raises(InputError, match="LEVEL is not supported"):
                load(CORPUS / case["model"])
            continue
        dataset = read(load(CORPUS / case["model"]))
        found = dataset.subjects, dataset.records, dataset.observable.sum()
        assert found == (case["n_subjects"], case["n_records"], case["n_observations"]), case[
            "case"
        ]


def test_further_streams_are_refused_only_for_a_named_feature_or_a_mistake(manifest):
    faulty, refusals = {}, {f"{feature} is not supported" for feature in REFUSED}
    for case in manifest["syntax"]:
        try:
            load(path := CORPUS / case["model"])
        except InputError as error:
            if refusals.isdisjoint(found.message for found in error.diagnostics):
                assert not case["accepted_by_nonmem"], path.stem
                faulty[path.stem] = error.diagnostics[0].message
    assert faulty == FAULTY


def test_the_copd_model_and_its_nonmem_form_have_the_same_parameters():
    native, by_hand = (load(SHARED / "workloads" / f"{n}.mod") for n in ("copd", "copd_nonmem"))
    assert list(native.parameters.values) == list(by_hand.parameters.values)
    assert (native.y, by_hand.y) == (None, "LIKELIHOOD")


@pytest.mark.parametrize(("name", "priors", "members"), [("alopecia", 11, 0), ("family", 13, 2)])
def test_the_bayesian_workloads_are_read(name, priors, members):
    model = load(SHARED / "workloads" / f"{name}.mod")
    dataset = read(model)
    assert (len(model.priors), len(model.perceptions)) == (priors, members)
    assert timeline(model, dataset).begins.sum() == dataset.subjects
