"""Where tasks run: in this process, in processes on this machine, or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeAlias

from threadpoolctl import threadpool_limits

from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.results.provenance import versions
from popmodel.studies.store import Record, Task

# Computes a task's record on so many threads. It is pickled once and unpickled once in each
# worker, where it may keep what it has compiled. A record must depend on nothing but the task.
Job: TypeAlias = Callable[[Task, int], Record]

_CLUSTER_WINDOW = 1000
_CONNECTING_SECONDS = 10

_installed: list[bytes] = []  # In a local worker, the packed job.
_busy = threading.Lock()


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Task], "Future[Record]"]
    window: int  # How many tasks to have under way, which bounds the memory.
    losses: tuple[type[BaseException], ...] = ()  # What a task raises when its worker has gone.


@dataclass(frozen=True)
class Resources:
    cores: int
    cluster: str | None = None  # The address of a Dask scheduler.

    def workers(self, job: Job, tasks: int) -> AbstractContextManager[Workers]:
        if self.cluster is not None:
            return _on_cluster(job, self.cluster)
        processes = min(self.cores, tasks)
        threads = self.cores // processes
        return _here(job, threads) if processes == 1 else _in_processes(job, processes, threads)


@contextmanager
def _here(job: Job, threads: int) -> Iterator[Workers]:
    def submit(task: Task) -> "Future[Record]":
        future: Future[Record] = Future()
        future.set_result(job(task, threads))
        return future

    with threadpool_limits(1):
        yield Workers(submit, 1)


@contextmanager
def _in_processes(job: Job, processes: int, threads: int) -> Iterator[Workers]:
    """Unlike multiprocessing, loky does not run the user's script again in each worker."""
    from loky import ProcessPoolExecutor

    libraries = ("OPENBLAS", "MKL", "OMP")
    pool = ProcessPoolExecutor(
        processes,
        initializer=_start_worker,
        initargs=(_packed(job), os.getpid()),
        env={f"{library}_NUM_THREADS": "1" for library in libraries},
    )
    try:
        yield Workers(partial(pool.submit, _run_locally, threads), 2 * processes, (BrokenExecutor,))
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _on_cluster(job: Job, address: str) -> Iterator[Workers]:
    where = f"--cluster {address}"
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        hint = "run `pip install 'popmodel[cluster]'`"
        raise InputError(Diagnostic(where, "this needs Dask distributed", hint)) from None
    try:
        client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://host:8786"
        raise InputError(Diagnostic(where, f"cannot reach a scheduler: {error}", hint)) from None
    with client:
        # As a task's result, rather than scattered, it is made again if its worker is lost.
        packed = client.submit(bytes, _packed(job), pure=False)
        pool = client.get_executor(pure=False)
        submit = partial(pool.submit, _run_on_cluster, versions()["popmodel"], packed)
        yield Workers(submit, _CLUSTER_WINDOW, (KilledWorker, CancelledError))


def _packed(job: Job) -> bytes:
    return zlib.compress(pickle.dumps(job), 1)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Job:
    job: Job = pickle.loads(zlib.decompress(packed))
    return job


def _start_worker(packed: bytes, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    threading.Thread(target=end_with_parent, daemon=True).start()
    _installed.append(packed)


def _run_locally(threads: int, task: Task) -> Record:
    return _unpacked(_installed[0])(task, threads)


def _run_on_cluster(version: str, packed: bytes, task: Task) -> Record:
    from distributed import get_worker

    # The compiler is not safe for threads, so a worker's threads share one task at a time.
    with _busy, threadpool_limits(1):
        if (own := versions()["popmodel"]) != version:
            message = f"a worker has popmodel {own}, and this is {version}"
            raise InputError(Diagnostic("--cluster", message, "install one version everywhere"))
        return _unpacked(packed)(task, get_worker().state.nthreads)
