"""Threads, or a Dask cluster, behind one interface."""

import itertools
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
from typing import Any, Generic, TypeVar, cast

from hardwire.base.errors import HardwireError
from hardwire.base.extras import needing
from hardwire.base.progress import OutOfTime, reporting, tick

_S = TypeVar("_S")
_T = TypeVar("_T")
_R = TypeVar("_R")
_SWITCH, _POLL, _CONNECTING, _CLOSING = 1e-4, 0.1, 10, 1  # seconds
_PATIENCE = 60  # seconds, for a cluster that is silent or has no workers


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
        self._count, self.pool = count, futures.ThreadPoolExecutor(count)
        self._setup, self.stopped = setup, threading.Event()

    def size(self) -> int:
        return self._count

    def submit(self, function: Callable[[_S, _T], _R], item: _T) -> Callable[[], _R]:
        def heed(_: str) -> None:
            if self.stopped.is_set():
                raise OutOfTime

        def work() -> _R:
            self._setup()
            with reporting(heed):
                return function(self.shared, item)

        def wait() -> _R:
            while not futures.wait([future], _POLL).done:
                tick()
            return future.result()

        future = self.pool.submit(work)
        return wait


class _Cluster(Workers[_S]):
    """Dask runs a lost worker's tasks again elsewhere. Where it cannot, they end in `Lost`.

    A call that needs the scheduler's answer may never return, so the caller's thread makes none.
    """

    def __init__(self, shared: _S, client: Any) -> None:
        # As a task and not as scattered data, it outlives the workers that hold it.
        super().__init__(client.submit(pickle.loads, pickle.dumps(shared), pure=False))
        self._client, self._turns, self._closed = client, itertools.count(), threading.Event()
        self._threads, self._staffed = sum(client.nthreads().values()), time.monotonic()
        _detached(self._watch)

    def _watch(self) -> None:
        while not self._closed.wait(min(1, _PATIENCE / 4)):
            with suppress(Lost), _losing():
                self._threads = sum(self._client.nthreads().values())
                self._staffed = time.monotonic() if self._threads else self._staffed

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def size(self) -> int:
        return self._threads

    def submit(self, function: Callable[[_S, _T], _R], item: _T) -> Callable[[], _R]:
        def wait() -> _R:
            result: futures.Future[_R] = _detached(future.result)
            try:
                while not futures.wait([result], _POLL).done:
                    tick("" if self._threads else "waiting for the cluster to have a worker")
                    if time.monotonic() - self._staffed > _PATIENCE:
                        why = "does not answer" if self._threads else "has no workers"
                        raise Lost(f"the cluster {why}")
            finally:
                if not result.done():
                    _detached(future.cancel)
            with _losing():
                return result.result()

        with _losing():  # the priority has tasks run in the order in which they are waited for
            turn = -next(self._turns)
            future = self._client.submit(function, self.shared, item, pure=False, priority=turn)
        return wait


def _detached(call: Callable[[], _R]) -> futures.Future[_R]:
    """Calls in a thread that nothing waits for, not even the end of the program."""
    result: futures.Future[_R] = futures.Future()

    def run() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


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
    except (ImportError, RuntimeError) as error:
        # The scheduler unpickles tasks too, and wraps what goes wrong.
        if not isinstance(error, ImportError) and "deserializ" not in str(error):
            raise
        cause = f"the cluster cannot load its tasks: {error.__cause__ or error}"
        hint = "install this release of Hardwire for the scheduler and for every worker"
        raise HardwireError(cause.partition("\n")[0], hint=hint) from None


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
    usual: list[int] = []

    def limit(number: int) -> None:
        """Of torch's own threads, from whenever a task first imports it, which is slow."""
        if hasattr(torch := cast(Any, sys.modules.get("torch")), "set_num_threads"):
            usual.append(torch.get_num_threads())
            torch.set_num_threads(number)

    threads = _Threads(shared, count, partial(limit, 1))  # MKL keeps a number for each thread
    limit(1)
    # A thread needs the GIL only for moments between its kernels, so it should not wait long.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(min(interval, _SWITCH))
    try:
        yield threads
    finally:
        threads.stopped.set()
        threads.pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(interval)
        if usual:
            limit(usual[0])


@contextmanager
def _cluster(shared: _S, address: str) -> Iterator[Workers[_S]]:
    with needing("cluster"):
        from distributed import Client

    def connect() -> _Cluster[_S]:
        client: Any = Client(address, timeout=_CONNECTING, set_as_default=False)  # type: ignore[no-untyped-call]
        return _Cluster(shared, client)

    connecting, began = _detached(connect), time.monotonic()
    try:
        try:
            while not futures.wait([connecting], _POLL).done:
                tick(f"connecting to {address}")
                if time.monotonic() - began > _CONNECTING + _CLOSING:
                    raise OSError("it does not answer")
            cluster = connecting.result()
        except (OSError, ValueError) as error:
            raise HardwireError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        yield cluster
    finally:
        closing = _detached(lambda: connecting.result().close())
        futures.wait([closing], _CLOSING if connecting.done() else 0)
