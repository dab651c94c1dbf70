"""Running the tasks that a study's folder still lacks."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice

from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.report.progress import shown_progress
from popmodel.studies.store import Record, Store, Task
from popmodel.studies.workers import Job, Resources, Workers

_ATTEMPTS = 3  # How often in a row the workers may be lost without finishing anything.


def complete(
    store: Store, job: Job, tasks: Sequence[Task], resources: Resources, quiet: bool, label: str
) -> None:
    """Afterwards `store` has every task's record. Lost workers are replaced."""
    missing, fruitless = dict.fromkeys(task for task in tasks if store.get(task) is None), 0
    with shown_progress(quiet, len(tasks)) as progress:
        while missing:
            if fruitless == _ATTEMPTS:
                hint = "they may lack memory; what was finished is kept for the same command"
                raise InputError(Diagnostic(str(store.path), "the workers keep dying", hint))
            fruitless += 1
            progress(label, len(tasks) - len(missing), None)
            with resources.workers(job, len(missing)) as workers:
                for task, record in _until_lost(workers, iter(list(missing))):
                    store.put(task, record)
                    del missing[task]
                    fruitless = 0
                    progress(label, len(tasks) - len(missing), None)


def _until_lost(workers: Workers, waiting: Iterator[Task]) -> Iterator[tuple[Task, Record]]:
    running: dict[Future[Record], Task] = {}
    try:
        while True:
            for task in islice(waiting, workers.window - len(running)):
                running[workers.submit(task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except workers.losses:
        return
