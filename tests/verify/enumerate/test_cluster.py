"""Enumeration on a Dask cluster that the test starts, on the loopback interface."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import dask
import pytest
from distributed import Client, LocalCluster

from hardwire import HardwireError
from hardwire.verify import several
from hardwire.verify.enumerate import tasks, workers

from support.planted import (
    EDGES,
    EVERYTHING,
    accepting,
    all_but,
    assert_found,
    enumerated,
    nth,
    small_plan,
)

LOCAL = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}


def local_cluster(count, **options):
    options = {"processes": False, "threads_per_worker": 1, "silence_logs": 50} | options
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # for its health route
    return LocalCluster(n_workers=count, scheduler_kwargs=quiet, **LOCAL, **options)


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    small_plan(monkeypatch)


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


def test_a_fault_at_any_edge_is_found(address, monkeypatch):
    def screen(*arguments):
        threads.add(threading.current_thread().name)
        return real(*arguments)

    real, threads = tasks._pick, set()
    monkeypatch.setattr(tasks, "_pick", screen)
    assert enumerated(EVERYTHING, scheduler=address).verdict == "checked"
    assert threads
    assert all("Dask" in name for name in threads)
    for string in [EDGES[0], *EDGES[4:8]]:
        assert_found(string, scheduler=address)


def test_tasks_are_sent_ahead_so_that_workers_run_together(address, tmp_path):
    def meet(folder, number):
        (folder / str(number)).touch()
        for _ in range(3000):
            if len(os.listdir(folder)) > 1:
                return number
            time.sleep(0.01)
        return None

    with workers.workers(tmp_path, 1, address) as pool:
        started = (pool.submit(meet, n) for n in range(4))
        assert [wait() for wait in pool.ahead(started)] == [0, 1, 2, 3]


def test_each_checkpoint_gets_its_row(address, cli, tmp_path):
    (tmp_path / "key.machine").write_text(str(EVERYTHING))
    (tmp_path / "other.machine").write_text(str(all_but(nth(3))))
    accepting().save("net.safetensors")
    files = "key.machine", "net.safetensors", "missing.pt", "other.machine", "example:anbn"
    options = "--method=enumerate", "--max-length=11", "--json"
    status, output, _ = cli("verify", *files, *options, "--scheduler", address)
    rows = [json.loads(line)["verdict"] for line in output.splitlines()]
    assert (status, rows) == (2, ["checked", "error", "refuted", "refuted"])
    assert output == cli("verify", *files, *options)[1]


@pytest.mark.parametrize("lost", ["worker", pytest.param("scheduler", marks=pytest.mark.slow)])
def test_a_lost_task_is_never_checked(lost, monkeypatch, tmp_path):
    """The last task's worker, or the whole cluster, goes away while the task is under way."""

    def screen(findings, task, *rest):
        if task.roots[0, 0] == 1 and not gone.is_set():
            victim = cluster.workers[0] if lost == "worker" else cluster.scheduler
            cluster.sync(victim.close, **({"executor_wait": False} if lost == "worker" else {}))
            gone.set()
        return real(findings, task, *rest)

    real, gone = tasks._pick, threading.Event()
    monkeypatch.setattr(tasks, "_pick", screen)
    monkeypatch.setattr(workers, "_PATIENCE", 0.3)
    monkeypatch.setattr(workers, "_CONNECTING", 1)
    with local_cluster(1) as cluster:
        options = {"scheduler": cluster.scheduler_address, "resume": tmp_path / "progress"}
        verdict = enumerated(all_but(nth(2047)), **options)
        assert gone.wait(20)
    assert (verdict.verdict, verdict.max_length <= 8) == ("unknown", True)
    assert "cluster" in verdict.detail
    assert_found(nth(2047), resume=tmp_path / "progress")


def test_a_scheduler_that_has_gone(monkeypatch, cli):
    with local_cluster(0) as cluster:
        address = cluster.scheduler_address
    monkeypatch.setattr(workers, "_CONNECTING", 0.2)
    status, _, errors = cli("verify", *["example:parity"] * 3, "--scheduler", address)
    assert (status, "cannot reach a Dask scheduler" in errors) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("deaths", [1, 99])
def test_worker_processes_that_die(deaths, tmp_path, monkeypatch):
    def sabotage():
        from hardwire.verify.enumerate import tasks

        def screen(findings, task, *rest):
            if task.roots[0, 0] == 1 and len(dead := os.listdir(tmp_path)) < deaths:
                (tmp_path / str(len(dead))).touch()
                os._exit(1)
            return real(findings, task, *rest)

        real, tasks._pick = tasks._pick, screen

    monkeypatch.setattr(workers, "_PATIENCE", 300)  # a busy computer restarts a worker slowly
    # A task that always kills is given up at once, so that its verdict waits for no restart.
    patience = dask.config.set({"distributed.scheduler.allowed-failures": int(deaths == 1)})
    with patience, local_cluster(1, processes=True) as cluster, Client(cluster) as client:
        client.register_worker_callbacks(sabotage)
        verdict = enumerated(all_but(nth(2047)), scheduler=cluster.scheduler_address, time=300)
    assert os.listdir(tmp_path)
    assert verdict.verdict == ("refuted" if deaths == 1 else "unknown")
    assert deaths == 1 or "kept dying" in verdict.detail


def test_a_stuck_worker_does_not_hold_several_subjects_past_their_time(cli, monkeypatch):
    def block(sign):
        while not os.path.exists(sign):
            time.sleep(0.02)

    monkeypatch.setattr(several, "_GRACE", 2)
    with local_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:
        blocker = client.submit(block, os.path.abspath("thaw"), priority=1)
        options = "--time=0", "--json", "--scheduler", cluster.scheduler_address
        try:
            status, output, _ = cli("verify", *["example:parity"] * 4, *options)
            assert not blocker.done()
        finally:
            os.mkdir("thaw")
    rows = [json.loads(line) for line in output.splitlines()]
    assert (status, [row["verdict"] for row in rows]) == (3, ["unknown"] * 3)
    assert all("no word from the cluster" in row["detail"] for row in rows)


@pytest.fixture
def scheduler(tmp_path):
    """A scheduler in a process of its own, which a test may freeze."""
    script = """if True:
        import asyncio, distributed
        async def serve():
            async with distributed.Scheduler(
                host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0"
            ) as scheduler:
                print(scheduler.address, flush=True)
                await scheduler.finished()
        asyncio.run(serve())
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "during"])
def test_a_frozen_scheduler_does_not_hold_a_verdict(when, scheduler, monkeypatch):
    """It stays frozen until the test ends, so a call that waited for it would never return."""

    def freezing(pool, *task):
        process.send_signal(signal.SIGSTOP)
        return submit(pool, *task)

    (process, address), submit = scheduler, workers._Cluster.submit
    monkeypatch.setattr(workers._Cluster, "submit", freezing)
    if when == "before":
        process.send_signal(signal.SIGSTOP)
    verdict = enumerated(EVERYTHING, scheduler=address, time=5)
    assert (verdict.verdict, "seconds ran out" in verdict.detail) == ("unknown", True)


def test_a_worker_without_hardwire(address):
    class Missing:
        """Unpickles as Hardwire's objects do where it is not installed."""

        def __reduce__(self):
            return __import__, ("hardwire_that_is_not_installed",)

    with (
        workers.workers(Missing(), 1, address) as pool,
        pytest.raises(HardwireError, match=r"(?s)No module named.*install this release"),
    ):
        pool.submit(max, 0)()
