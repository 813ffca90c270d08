"""Where slices of work run: in this process, in local ones, or on a Dask cluster."""

import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

import torch

from linksim.simulator.common.errors import LinkError, extra
from linksim.simulator.numerics.devices import choose_device
from linksim.simulator.runs.slices import Done, Outcome, Task, Workbench, slice_seconds
from linksim.simulator.runs.steps import Steps

_CONNECTION_SECONDS = 10
_WATCHED_SECONDS = 1.0  # A worker's news comes with the end of its slice, and cancelling costs the slice under way.


class Pool:
    """This process alone."""

    def __init__(self, device: str, threads: int, device_here: torch.device) -> None:
        self.device, self.threads, self.device_here = device, threads, device_here
        self.width: Callable[[], int] = lambda: 1

    def call(self, bench: Workbench, task: Task[Outcome]) -> Steps[Done[Outcome]]:
        yield from ()
        return task.do(bench, slice_seconds())


class _Workers(Pool):
    def __init__(
        self, device: str, threads: int, executor: Executor, width: Callable[[], int], shares_files: bool, watched: bool
    ) -> None:
        super().__init__(device, threads, torch.device("cpu"))
        self.executor, self.width, self.shares_files = executor, width, shares_files
        self.seconds = min(slice_seconds(), _WATCHED_SECONDS) if watched else slice_seconds()
        self._jobs: weakref.WeakKeyDictionary[Workbench, Any] = weakref.WeakKeyDictionary()

    def call(self, bench: Workbench, task: Task[Outcome]) -> Steps[Done[Outcome]]:
        from linksim.simulator.runs.worker import Job, work

        if bench not in self._jobs:
            self._jobs[bench] = Job.of(bench.checked, self.device, self.threads, self.shares_files)
        job, files = self._jobs[bench], None
        while True:
            future = self.executor.submit(work, job, files, task, self.seconds)
            yield [future]
            try:
                if (result := future.result()) is not None:
                    return result
            except LinkError:
                raise
            except Exception as error:
                raise LinkError(
                    f"a worker failed with {type(error).__name__}: {error}\n"
                    "The same command goes on from the last checkpoint."
                ) from error
            files = job.files()  # That worker lacks them.


@contextmanager
def open_pool(
    device: str, jobs: int, scheduler: str | None, threads: int | None, watched: bool = False
) -> Iterator[Pool]:
    """A run is `watched` if someone follows its events or may cancel it."""
    if jobs < 1 or (threads is not None and threads < 1):
        raise LinkError("jobs and threads are at least 1.")
    if scheduler and jobs > 1:
        raise LinkError("give jobs or a scheduler, not both.")
    before = torch.get_num_threads()
    threads = threads or (1 if scheduler else max(1, before // jobs))
    try:
        torch.set_num_threads(threads)
        if scheduler:
            with _client(scheduler) as client:
                # A cluster that scales by demand starts with no workers, so there is always work waiting.
                def width() -> int:
                    return len(client.nthreads()) + 2

                kind = device if device == "cuda" else choose_device(device).type  # The GPUs may be elsewhere.
                yield _Workers(
                    kind, threads, client.get_executor(pure=False), width, shares_files=False, watched=watched
                )
        elif jobs > 1:
            import loky

            # The timeout ends workers whose parent was killed.
            executor = loky.ProcessPoolExecutor(jobs, timeout=30, env={"OMP_NUM_THREADS": str(threads)})
            try:
                yield _Workers(
                    choose_device(device).type, threads, executor, lambda: jobs, shares_files=True, watched=watched
                )
            finally:
                executor.shutdown(kill_workers=True)
        else:
            here = choose_device(device)
            yield Pool(here.type, threads, here)
    finally:
        torch.set_num_threads(before)


def _client(address: str) -> Any:
    distributed = extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LinkError(f"scheduler {address}: no Dask scheduler answers there ({error}).") from None
