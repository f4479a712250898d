"""Several subjects against one machine: in turn, or each on a worker of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, within_memory
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.networks.network import Network
from hardwire.verify.driver import verify
from hardwire.verify.enumerate.workers import Lost, workers
from hardwire.verify.verdict import Interrupted, Verdict

_GRACE = 5.0  # seconds past its own time, for a worker to load torch and to report


def verify_each(
    machine: Machine, paths: Sequence[str], load: Callable[[str], Any], **options: Any
) -> Iterator[Callable[[], Verdict]]:
    """For each path, a function that gives its verdict or raises its error.

    Files are read here, so a cluster need not see them. A lone subject's prefixes are spread.
    """

    def here(path: str) -> Verdict:
        with within_memory():
            return verify(machine, load(path), **options)

    if len(paths) == 1 or not options.get("scheduler"):
        yield from (partial(here, path) for path in paths)
        return
    remote = partial(partial(verify, **options), scheduler=None, workers=1)
    first, seconds, grace = options.get("min_length", 0), options["time"], _GRACE

    def unknown(why: object) -> Verdict:
        lengths = {"min_length": first, "max_length": first - 1}
        return Verdict(verdict="unknown", dtype=None, detail=str(why), **lengths)

    def start(path: str) -> Callable[[], Verdict]:
        try:
            if isinstance(subject := load(path), Machine | Network):
                return pool.submit(remote, subject)
            return partial(remote, machine, subject)  # it cannot be sent, so it runs here
        except (HardwireError, Lost) as error:
            return partial(_raise, error)

    def finish(wait: Callable[[], Verdict]) -> Verdict:
        """The earlier subjects are done, so this one has begun, and its time bounds the wait."""
        nonlocal grace
        try:
            with time_limit(seconds + grace), within_memory():
                return wait()
        except OutOfTime:
            grace = 0
            return unknown(f"the {seconds:g} seconds ran out, with no word from the cluster")
        except Lost as lost:
            return unknown(lost)
        except KeyboardInterrupt:
            raise Interrupted(unknown("interrupted")) from None

    with ExitStack() as stack:
        try:
            with time_limit(seconds + grace):
                pool = stack.enter_context(workers(machine, 1, address := options["scheduler"]))
        except OutOfTime:
            raise HardwireError(f"cannot reach a Dask scheduler at {address} in time") from None
        yield from (partial(finish, wait) for wait in pool.ahead(map(start, paths)))


def _raise(error: Exception) -> Verdict:
    raise error
