"""What each part runs, and on which cases."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import popmodel
from nonmem_corpus.cases import Case, Result, cases
from nonmem_corpus.evaluation import dosing, evaluation, importance_sampling
from nonmem_corpus.fitting import fitted, workload


def jobs(shared: Path) -> dict[str, dict[str, Callable[[], Result]]]:
    solved = cases(shared, "solved").items()
    workloads = sorted((shared / "workloads" / "pk").glob("*.ctl"))
    return {
        "evaluate": {name: partial(evaluation, x) for name, x in solved if x.classical},
        "dosing": {name: partial(dosing, x) for name, x in cases(shared, "predictions").items()},
        "imp": {n: partial(importance_sampling, x) for n, x in solved if x["method"] == "IMP"},
        "streams": {name: partial(_checked, x) for name, x in cases(shared, "syntax").items()},
        "fit": {name: partial(fitted, x) for name, x in solved if not x.evaluated_only},
        "workloads": {path.stem: partial(workload, path) for path in workloads},
    }


def outcome(job: Callable[[], Result]) -> Result:
    """One case's failure must not cost the others their results."""
    try:
        return job()
    except popmodel.InputError as error:
        return {"refused": [found.message for found in error.diagnostics]}
    except Exception as error:
        return {"refused": [f"crashed: {error!r}"]}


def _checked(case: Case) -> Result:
    popmodel.check(case.folder / case["model"], no_data=True)
    return {}
