"""Quick cases of the corpus, by way of the corpus command."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SHARED, needs_shared

from popmodel.api.inputs import read_inputs

pytestmark = needs_shared

COMMAND = Path(__file__).parents[2] / "benchmarks" / "corpus.py"
DOSING = ("nmtests_dosing", "nmtests_time_varying")
CASES = (
    *("pharmpy_pheno", "pharmpy_mox3", "psn_pheno_fo", "psn_mox1_iov", "metrumrg_1005"),
    *("nonmem2rx_bauer_402", "nonmem2rx_bauer_mixture_foce", "nonmem2rx_warfarin_ode_lag"),
    *("ferx_tte_weibull", "ddmore_222_gist_fatigue_markov"),
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "results.json"
    options = ["--parts", "evaluate", "dosing", "--cases", f"^({'|'.join(CASES + DOSING)})$"]
    subprocess.run([sys.executable, COMMAND, SHARED, *options, "--results", path], check=True)
    return json.loads(path.read_text())


def test_quick_cases_have_nonmems_figures(results):
    for name in DOSING:
        assert results["dosing"][name]["matching"] == results["dosing"][name]["rows"], name
    for name in CASES:
        found = results["evaluate"][name]
        assert abs(found["difference"]) < 0.005, name
        assert found.get("individuals", 0) < 0.005, name
        assert all(error < 2e-4 for error in found.get("tables", {}).values()), name


@pytest.mark.parametrize("estimating", [False, True])
def test_every_ext_file_can_be_started_from(estimating):
    folder = SHARED / "corpus" / "nonmem"
    for case in json.loads((folder / "manifest.json").read_text())["solved"]:
        if "ext" in case["results"] and "$LEVEL" not in case["features"]:
            paths = (folder / x for x in (case["model"], case["data"], case["results"]["ext"]))
            inputs = read_inputs(*paths, estimating=estimating)
            free = [entry for entry in inputs.model.parameters.entries if not entry.fixed]
            listed = [case["estimates"].get(entry.nonmem, 0) for entry in free]
            assert [x.value for x in free] == pytest.approx(listed, rel=1e-4, abs=1e-9), case[
                "case"
            ]
