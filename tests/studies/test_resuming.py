import errno
import json
import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from trials import ARMS, NULL, arms, mcmp, results, sse, write_arms

import popmodel
from popmodel import InputError
from popmodel.runtime import cache
from popmodel.studies import store

SAMPLES = 50
# No `if __name__ == "__main__"`: a script must not need it.
SCRIPT = f"""import popmodel
popmodel.sse("arms.mod", samples={SAMPLES}, threads=2, out="run", plots=False, quiet=True)
"""
# Written by popmodel 0.1.0. Every later version must open them, so they are never made again.
FORMAT_1 = Path(__file__).with_name("format1")


@pytest.fixture(autouse=True)
def _files(_elsewhere):
    write_arms()


def study(out="run", **options):
    options = {"samples": SAMPLES, "threads": 1, "plots": False, "quiet": True, **options}
    return popmodel.sse("arms.mod", out=out, **options)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The files of a run on one core that nothing disturbed, apart from those with paths."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("undisturbed"))
        write_arms()
        return tables(study().folder)


def tables(folder="run"):
    return {name: text for name, text in results(folder).items() if not name.endswith(".json")}


def done():
    return len(list(Path("run/tasks").glob("*.json")))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def process(*arguments, **options):
    running = psutil.Popen([sys.executable, *arguments], **options)
    try:
        yield running
    finally:
        if running.poll() is None:
            running.kill()
        running.wait()


def workers(parent):
    return [child for child in parent.children() if "popen_loky" in " ".join(child.cmdline())]


def is_gone(child):
    try:
        return child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_after_kill_9_the_workers_end_and_the_study_resumes(expected):
    Path("script.py").write_text(SCRIPT)
    with process("script.py") as parent:
        wait_until(lambda: done() >= 3)
        children = workers(parent)
        parent.kill()
    assert len(children) == 2
    wait_until(lambda: all(map(is_gone, children)))
    assert done() < SAMPLES
    with pytest.raises(InputError, match="still going, or was killed"):
        popmodel.load("run")
    study()
    assert tables() == expected


def test_a_lost_local_worker_is_replaced(expected):
    Path("script.py").write_text(SCRIPT)
    with process("script.py") as parent:
        wait_until(lambda: done() >= 3)
        workers(parent)[0].kill()
        assert done() < SAMPLES
        assert parent.wait(120) == 0
    assert tables() == expected


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(expected, tmp_path_factory):
    def dask(*arguments):
        """Each in a folder of its own, where the study's files are not."""
        environment = os.environ | {"POPMODEL_CACHE": str(cache.folder())}
        options = {"cwd": tmp_path_factory.mktemp("node"), "env": environment}
        return process("-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard", **options)

    listing = Path("scheduler.json").absolute()
    serving = "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={listing}"
    working = (
        "worker",
        f"--scheduler-file={listing}",
        "--no-nanny",
        "--dashboard-address=127.0.0.1:0",
    )
    with dask("scheduler", *serving), dask(*working) as first, dask(*working, "--nthreads=1"):
        wait_until(lambda: listing.exists() and listing.read_text().endswith("}"))
        address = json.loads(listing.read_text())["address"]
        options = f"-samples={SAMPLES} -dir=run -no-plots --quiet --cluster {address}"
        with process("-m", "popmodel", "sse", "arms.mod", *options.split()) as client:
            wait_until(lambda: done() >= 10 or client.poll() is not None)
            first.kill()
            assert client.wait(120) == 0
        remote = mcmp(subjects=100, cluster=address)
    assert tables() == expected
    pd.testing.assert_frame_equal(remote.power, mcmp(subjects=100).power, check_exact=True)


@pytest.mark.parametrize("writes", [0, 7, SAMPLES + 3])
def test_a_full_disk_is_reported_and_the_study_resumes(expected, monkeypatch, writes):
    room = iter(range(writes))

    def fill(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(store.os, "fsync", fill)
        with pytest.raises(InputError, match="No space left"):
            study()
    assert not Path("run/results.json").exists()
    study()
    assert tables() == expected


def test_samples_can_be_raised_and_damaged_ones_are_redone(expected):
    study(samples=5)
    Path("run/tasks/1-2-1.json").write_text('{"format": 1, "ki')
    kept = Path("run/tasks/1-3-1.json").stat().st_mtime_ns
    study()
    assert tables() == expected
    assert Path("run/tasks/1-3-1.json").stat().st_mtime_ns == kept


def test_the_numbered_folder_of_the_same_study_is_resumed():
    seeds = (1, 2, 1)
    names = [study(True, samples=1, seed=seed).folder.name for seed in seeds]
    assert names == ["arms_sse1", "arms_sse2", "arms_sse1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: write_arms(ARMS.replace("SD=1", "SD=2")), "the simulation model"),
        (lambda: arms(42).to_csv("arms.csv", index=False), "the data"),
        (lambda: {"set": {"DRUG": 1}}, "the simulation model"),
        (lambda: {"seed": 2}, "the seed"),
        (lambda: {"subjects": 10}, "the data"),
        (lambda: {"perturb": 0.1}, "starting values"),
        (lambda: {"method": "imp"}, "fitted model 1"),
    ],
)
def test_a_changed_study_is_refused_and_left_as_it_was(change, message):
    study(samples=1)
    before = results("run")
    with pytest.raises(InputError, match=f"cannot be resumed.*{message}"):
        study(samples=1, **change() or {})
    assert results("run") == before


def test_other_folders_are_left_alone():
    popmodel.fit("arms.mod", out="fit", quiet=True)
    mcmp(subjects=20, out="mcmp")
    for out, message in {"fit": "not empty", "arms.mod": "a file", "mcmp": "not a sse"}.items():
        with pytest.raises(InputError, match=message):
            study(out)
    manifest = store.Manifest("sse", {}, {})
    with store.opened("run", "", manifest), pytest.raises(InputError, match="another run"):
        study()


def test_a_folder_gives_back_the_whole_study():
    for number, made in enumerate((sse(samples=3, reduced_fix=NULL), mcmp(subjects=50))):
        loaded = popmodel.load(made.save(f"run{number}"))
        assert (type(loaded), str(loaded), loaded.files) == (type(made), str(made), made.files)
        for name, frame in made.tables.items():
            pd.testing.assert_frame_equal(loaded.tables[name], frame, check_exact=True)


def test_format_1_still_opens():
    old = popmodel.load(FORMAT_1 / "sse")
    assert old.summary["mean"][1] == pytest.approx(old.raw_results["THETA(DRUG)"][:3].mean())
    again = popmodel.sse(recompute=shutil.copytree(FORMAT_1 / "sse", "copy"))
    pd.testing.assert_frame_equal(again.summary[list(old.summary)], old.summary)
    old = popmodel.load(FORMAT_1 / "mcmp")
    assert f"needs {old.subjects_for_target} subjects" in str(old)
