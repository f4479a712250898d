"""Threads, or a Dask cluster, behind one interface."""

import os
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from hardwire.base.errors import HardwireError
from hardwire.base.extras import needing
from hardwire.base.progress import OutOfTime, reporting, tick

_S = TypeVar("_S")
_T = TypeVar("_T")
_R = TypeVar("_R")
_POLL, _CONNECTING, _PATIENCE = 0.1, 10, 60  # seconds; the last is for a cluster with no workers


class Lost(Exception):
    """A task was not done, through no fault of its own. The argument says why."""


class Workers(Generic[_S]):
    """Calls functions of one shared value and an item. This kind does so in the caller's thread."""

    def __init__(self, shared: _S) -> None:
        self.shared = shared

    def size(self) -> int:
        return 0

    def submit(self, function: Callable[[_S, _T], _R], item: _T) -> Callable[[], _R]:
        """Gives a function that waits for the result."""
        return partial(function, self.shared, item)

    def ahead(self, started: Iterable[_T]) -> Iterator[_T]:
        """The same items, drawn early enough that the tasks which they submit keep all busy."""
        queue: deque[_T] = deque()
        for item in started:
            queue.append(item)
            if len(queue) > 3 * self.size():
                yield queue.popleft()
        yield from queue


class _Threads(Workers[_S]):
    def __init__(self, shared: _S, count: int, setup: Callable[[], None]) -> None:
        super().__init__(shared)
        self._count, self.pool = count, futures.ThreadPoolExecutor(count, initializer=setup)
        self.stopped = threading.Event()

    def size(self) -> int:
        return self._count

    def submit(self, function: Callable[[_S, _T], _R], item: _T) -> Callable[[], _R]:
        def heed(_: str) -> None:
            if self.stopped.is_set():
                raise OutOfTime

        def work() -> _R:
            with reporting(heed):
                return function(self.shared, item)

        def wait() -> _R:
            while not futures.wait([future], _POLL).done:
                tick()
            return future.result()

        future = self.pool.submit(work)
        return wait


class _Cluster(Workers[_S]):
    """Dask runs a lost worker's tasks again elsewhere. Where it cannot, they end in `Lost`."""

    def __init__(self, shared: _S, client: Any) -> None:
        # As a task and not as scattered data, it outlives the workers that hold it.
        super().__init__(client.submit(pickle.loads, pickle.dumps(shared), pure=False))
        self._client, self._threads, self._asked = client, 0, 0.0

    def size(self) -> int:
        if time.monotonic() - self._asked > 1:
            self._threads = 0
            with suppress(Lost), _losing():
                self._threads = sum(self._client.nthreads().values())
            self._asked = time.monotonic()
        return self._threads

    def submit(self, function: Callable[[_S, _T], _R], item: _T) -> Callable[[], _R]:
        def wait() -> _R:
            staffed = time.monotonic()
            while True:
                with _losing():
                    try:
                        result: _R = future.result(_POLL)
                        return result
                    except TimeoutError:
                        tick("" if self.size() else "waiting for the cluster to have a worker")
                staffed = time.monotonic() if self.size() else staffed
                if time.monotonic() - staffed > _PATIENCE:
                    raise Lost("the cluster has no workers")

        with _losing():
            future = self._client.submit(function, self.shared, item, pure=False)
        return wait


@contextmanager
def _losing() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        raise Lost("workers of the cluster kept dying") from None
    except (futures.CancelledError, ClosedClientError, OSError):
        raise Lost("the cluster was lost") from None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def workers(shared: _S, count: int, scheduler: str | None) -> AbstractContextManager[Workers[_S]]:
    """On leaving, whatever has not been waited for is abandoned."""
    return _cluster(shared, scheduler) if scheduler else _local(shared, count)


@contextmanager
def _local(shared: _S, count: int) -> Iterator[Workers[_S]]:
    if count == 1:
        yield Workers(shared)
        return
    import torch

    alone = partial(torch.set_num_threads, 1)  # MKL keeps this setting for each thread
    threads, each = _Threads(shared, count, alone), torch.get_num_threads()
    alone()
    try:
        yield threads
    finally:
        threads.stopped.set()
        threads.pool.shutdown(cancel_futures=True)
        torch.set_num_threads(each)


@contextmanager
def _cluster(shared: _S, address: str) -> Iterator[Workers[_S]]:
    with needing("cluster"):
        from distributed import Client
    try:
        client: Any = Client(address, timeout=_CONNECTING, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise HardwireError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield _Cluster(shared, client)
