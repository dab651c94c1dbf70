"""Real control streams, from the folder that POPMODEL_SHARED names."""

from helpers import SHARED, needs_shared

from popmodel.language.parse import load
from popmodel.model.diagnostics import InputError

pytestmark = needs_shared

# Streams with a mistake of their own, and the first one in each.
FAULTY = {
    "Executable_TGI_GIST": "this bracket is never closed",
    "Executable_simulated_KPD_CTC.count_PSA": "this block is not positive definite",
    "ferx__nonmem": "IPRED is neither a variable nor a column",
    "ferx__tte_gompertz_nonmem": "IPRED is neither a variable nor a column",
    "nonmem2mrgsolve__mavoglurant-pbpk-101_mod1": "a variance of 0 cannot be estimated",
    "nonmem2rx__HCQ1CMT": "there is no record $",
    "nonmem2rx__Theopd": "C50 is neither a variable nor a column",
    "nonmem2rx__TheopdExt": "POP_E0 is neither a variable nor a column",
    "pharmpy__model_4": "this block is not positive definite",
    "psn__psn": "$ESTIMATION has no option HEJSAN",
    "psn__run11": "$ESTIMATION cannot follow ONLYSIMULATION",
    "psn__run67vpc": "the model observes nothing",
}


def test_real_streams_are_refused_only_for_what_is_not_supported():
    paths = [
        path
        for path in (SHARED / "corpus" / "nonmem").rglob("*")
        if path.suffix in (".mod", ".ctl", ".nmctl")
    ]
    faulty = {}
    for path in paths:
        try:
            load(path)
        except InputError as error:
            for found in error.diagnostics:
                if not found.message.endswith("is not supported yet"):
                    faulty.setdefault(path.stem, found.message)
    assert len(paths) > 250
    assert faulty == FAULTY


def test_the_copd_model_and_its_nonmem_form_have_the_same_parameters():
    native, by_hand = (load(SHARED / "workloads" / f"{n}.mod") for n in ("copd", "copd_nonmem"))
    assert list(native.parameters.values) == list(by_hand.parameters.values)
    assert (native.y, by_hand.y) == (None, "LIKELIHOOD")
