"""Runs tasks on Dask's distributed scheduler, and outlives the workers that die of them."""

import asyncio
import contextlib
import logging
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from gvf_nexting.common.errors import NextingError

try:
    import dask
    from dask.system import CPU_COUNT as CPU_COUNT
    from distributed import Client as Client
    from distributed import KilledWorker, LocalCluster, wait
except ImportError as error:
    raise NextingError(
        f'--each needs Dask ({error}); run `pip install "dask[distributed]"`, or '
        '`pip install ".[fleet]"` in a clone of gvf_nexting'
    ) from None

Task = TypeVar("Task")
Result = TypeVar("Result")

LOOPBACK = "127.0.0.1"
PATIENCE = 60.0  # seconds with no worker before the run stops; higher suits slower job queues
_CONNECT_SECONDS = 10
_LOCAL_CONFIG = {
    "distributed.scheduler.allowed-failures": 1,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Dask's own histories would grow with the fleet.
    "distributed.admin.low-level-log-length": 100,
    "distributed.admin.system-monitor.log-length": 10,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.nanny.pre-spawn-environ.NUMBA_NUM_THREADS": 1,  # a worker is one core
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # it slows large arrays
}


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[Client]:
    """Worker processes that only this machine can reach, and that end with the block."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        with _deaf_to_ctrl_c():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=None,
                # Even with no dashboard the scheduler listens for HTTP, by default on a fixed port.
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                memory_limit=0,  # a worker that Dask pauses would never finish
                local_directory=scratch,
                silence_logs=logging.CRITICAL + 1,
            )
            stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster))


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """What starts inside stays deaf, so Ctrl-C reaches only this thread, which then stops it."""
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise NextingError(
            f"no Dask scheduler answers at {address} ({error}); give the address that "
            "`dask scheduler` prints, or leave out --scheduler to work on this machine"
        ) from None


def run_all(
    client: Client, function: Callable[[Task], Result], tasks: Iterable[Task]
) -> Iterator[tuple[Task, Result | None]]:
    """Yield each task's result as it comes, or None if the task kills every worker that takes it.

    Dask redoes a dead worker's tasks a few times, and then blames all that were waiting there.
    So a task is held guilty only once it has also failed with no other under way.
    """
    suspects = []
    try:
        for task, result in _attempt(client, function, deque(tasks)):
            if result is None:
                suspects.append(task)
            else:
                yield task, result
        for task in suspects:
            yield from _attempt(client, function, deque([task]))
    except NextingError:
        raise
    except Exception as error:  # Dask has no common error for a lost link or a missing package
        raise NextingError(
            f"the cluster failed ({error!r}); check that its scheduler is up, and that it and the "
            "workers have this version of gvf_nexting, then run the command again to resume"
        ) from None


def _attempt(
    client: Client, function: Callable[[Task], Result], waiting: deque[Task]
) -> Iterator[tuple[Task, Result | None]]:
    """One task for each thread is under way, so memory is flat and none queues behind another."""
    running: dict[Any, Task] = {}
    staffed_at = time.monotonic()
    while waiting or running:
        if client.status != "running":
            raise ConnectionError("the scheduler has gone")
        if threads := sum(client.nthreads().values()):
            staffed_at = time.monotonic()
        elif time.monotonic() - staffed_at > PATIENCE:
            raise NextingError(
                f"the scheduler has had no worker for {PATIENCE:g} s; start some with "
                "`dask worker`, and run the command again to resume"
            )
        while waiting and len(running) < max(threads, 1):
            task = waiting.popleft()
            running[client.submit(function, task, pure=False)] = task
        with contextlib.suppress(asyncio.TimeoutError):
            wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
        for future in [future for future in running if future.done()]:
            task = running.pop(future)
            try:
                yield task, future.result()
            except KilledWorker:
                yield task, None
