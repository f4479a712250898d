"""Large enumerations, planned small: no string is missed, and no engine is believed too far."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import hardwire
from hardwire.verify import Interrupted
from hardwire.verify.enumerate import device, engines, merging, shortcut, sweep, tasks
from hardwire.verify.enumerate.kernels import lanes
from hardwire.verify.subjects.network import NetworkSubject

from support.common import ROOT, edited, strings_up_to
from support.planted import (
    EDGES,
    EVERYTHING,
    LAST,
    accepting,
    all_but,
    assert_found,
    enumerated,
    nth,
    small_plan,
)

_APART = 199
PATHS = {"kernels": {}, "threads": {"workers": 2}, "torch": {"device": "stock"}}


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    small_plan(monkeypatch)


def runtime(verdict):
    return verdict.assumed["runtime"]


def skew(monkeypatch, change):
    """Passes the kernels' scores through `change(scores, roots)`."""

    def subtrees(self, roots, depth):
        return ((change(scores, roots), slack) for scores, slack in real(self, roots, depth))

    real = lanes.Kernels.subtrees
    monkeypatch.setattr(lanes.Kernels, "subtrees", subtrees)


@pytest.mark.parametrize("path", PATHS)
def test_a_fault_at_any_edge_is_found(path):
    verdict = enumerated(EVERYTHING, **PATHS[path])
    assert (verdict.verdict, "kernels" in runtime(verdict)) == ("checked", path != "torch")
    assert ("kernels" in str(verdict).splitlines()[0]) == bool(verdict.engine) == (path != "torch")
    for string in EDGES:
        assert_found(string, **PATHS[path])


@pytest.mark.slow
@pytest.mark.parametrize("path", ["kernels", "torch"])
def test_a_fault_on_every_string_in_turn_is_found(path):
    for string in strings_up_to("ab", LAST):
        assert_found(string, **PATHS[path])


@pytest.mark.slow
@pytest.mark.parametrize("path", ["kernels", "torch"])
def test_faults_on_many_strings_at_once_are_all_found(path):
    """Some twenty at a time, far enough apart that no task has too many for the kernels."""
    strings = strings_up_to("ab", LAST)
    for start in range(_APART):
        faults = [tuple(string) for string in strings[start::_APART]]
        verdict = enumerated(all_but(*faults), count=len(faults) + 1, **PATHS[path])
        assert [string for string, _ in verdict.counterexamples] == faults
        assert ("kernels" in runtime(verdict)) == (path == "kernels")
        assert_found(faults[start % len(faults)], **PATHS[path])


def test_going_straight_to_the_kernels_misses_nothing(monkeypatch):
    monkeypatch.setattr(shortcut, "_FEWEST_BITS", 0)
    monkeypatch.setattr(shortcut, "_PROBE_BITS", 4)
    for string in [(), nth(1, 1), nth(2, 2), nth(9, 4), nth(31, 5), nth(1024)]:
        assert_found(string)
    saturated = enumerated(EVERYTHING, hardwire.compile(EVERYTHING))
    assert "merged" in runtime(saturated)
    monkeypatch.setattr(NetworkSubject, "__init__", None)  # so that torch cannot run
    assert "from length 1, Hardwire's kernels" in runtime(enumerated(EVERYTHING))


def test_a_fault_in_the_weights_is_found(monkeypatch):
    monkeypatch.setattr(merging, "_can_merge", lambda _: False)
    for target in ("srnn", "relu", "gru", "lstm", "stack-rnn"):
        network = hardwire.compile(all_but(nth(1234)), target)
        verdict = enumerated(EVERYTHING, network)
        assert (verdict.counterexample, verdict.shortest) == (nth(1234), True)
        assert ("kernels" in runtime(verdict)) == (target != "relu")  # its units sit on their knees


@pytest.mark.parametrize("path", PATHS)
def test_the_shortest_faults_come_first_wherever_they_lie(path):
    faults = [nth(511, 9), nth(3, 10), nth(1000, 10), nth(0)]
    assert enumerated(all_but(*faults), **PATHS[path]).counterexample == faults[0]
    assert enumerated(all_but(*faults), min_length=10, **PATHS[path]).counterexample == faults[1]
    several = enumerated(all_but(*faults), count=3, **PATHS[path]).counterexamples
    assert [string for string, _ in several] == faults[:3]


def test_strings_that_are_not_asked_about_do_not_count():
    faults = all_but(nth(5), nth(1500))
    assert enumerated(faults, within=all_but(nth(5))).counterexample == nth(1500)
    assert enumerated(faults, errors="false-rejects").verdict == "checked"
    starts_with_b = hardwire.parse('regex b\nalphabet a b\npattern "b[ab]*"')
    assert enumerated(faults, within=starts_with_b).counterexample == nth(1500)


def test_a_network_that_is_wrong_on_most_long_strings():
    short = hardwire.parse('regex short\nalphabet a b\npattern "[ab]{0,9}"')
    assert enumerated(short).counterexample == nth(0, 10)


def barely_wrong():
    """A network whose three least logits of the last length are just below 0, and those strings."""
    with torch.no_grad():
        logits = accepting().to_torch()(torch.tensor(strings_up_to((0, 1), LAST)[-(2**LAST) :]))
    third = logits.sort().values[2].item()
    network = edited(accepting(), lambda t: t["readout.bias"].__isub__(third + 3e-7))
    wrong = enumerated(EVERYTHING, network, device="stock", min_length=LAST, count=9)
    assert 3 <= len(wrong.counterexamples) < 9
    return network, wrong.counterexamples


def test_a_logit_near_zero_is_decided_by_the_stock_module(monkeypatch):
    network, wrong = barely_wrong()
    skew(monkeypatch, lambda logits, _: np.maximum(logits, 1e-7))
    assert enumerated(EVERYTHING, network, min_length=LAST, count=9).counterexamples == wrong


@pytest.mark.parametrize("workers", [1, 2])
def test_a_late_deviation_voids_all_that_the_kernels_checked(monkeypatch, workers):
    """They hide a fault at length 8, and give themselves away only at length 11."""
    network = hardwire.compile(all_but(nth(77, 8)))
    monkeypatch.setattr(merging, "_can_merge", lambda _: False)
    skew(monkeypatch, lambda logits, roots: np.abs(logits) + (roots.shape[1] == 8))
    assert enumerated(EVERYTHING, network, max_length=8).verdict == "checked"
    verdict = enumerated(EVERYTHING, network, workers=workers)
    assert (verdict.counterexample, verdict.shortest) == (nth(77, 8), True)
    assert "kernels" not in runtime(verdict)


def test_kernels_that_are_wrong_on_a_whole_task_are_given_up(monkeypatch):
    skew(monkeypatch, lambda logits, roots: 2 * logits if roots[0, 0] == 1 else logits)
    assert runtime(verdict := enumerated(EVERYTHING)).endswith(sweep.STRAYED)
    assert verdict.verdict == "checked"


def test_a_least_length_that_is_out_of_reach():
    assert enumerated(EVERYTHING, min_length=2**52, max_length=2**52, time=0.1).verdict == "unknown"


def test_without_the_extra_torch_runs_and_the_verdict_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda _: None)
    assert 'pip install ".[fast]"' in runtime(enumerated(EVERYTHING))
    assert_found(nth(1024))


def test_a_small_enumeration_starts_no_engine_and_no_worker(monkeypatch):
    monkeypatch.undo()
    monkeypatch.delattr(sweep, "workers")
    assert runtime(enumerated(EVERYTHING, max_length=15)) == "stock torch on this CPU"


def test_a_torch_that_a_task_imports_gets_one_thread_and_then_its_own_again(monkeypatch):
    numbers = [8]
    late = SimpleNamespace(get_num_threads=lambda: numbers[-1], set_num_threads=numbers.append)
    monkeypatch.delitem(sys.modules, "torch")
    with sweep.workers(None, 2, None) as pool:
        pool.submit(lambda *_: monkeypatch.setitem(sys.modules, "torch", late), None)()
        assert pool.submit(lambda *_: numbers[-1], None)() == 1
    assert numbers[-1] == 8


def test_functions_and_machines_are_swept_too(monkeypatch):
    monkeypatch.setattr(merging, "_can_merge", lambda _: False)
    for subject in (EVERYTHING, lambda strings: [1] * len(strings)):
        assert enumerated(all_but(nth(1024)), subject, workers=2).counterexample == nth(1024)


@pytest.mark.parametrize("real", [False, True])
def test_the_device(real, monkeypatch):
    if not real:
        monkeypatch.setattr(device, "require_gpu", lambda: "cpu")
    elif not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    assert "with TF32 off" in runtime(enumerated(EVERYTHING, device="cuda"))
    for string in EDGES[:8] if real else EDGES[5:7]:
        assert_found(string, device="cuda")


def test_without_a_gpu(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, _, errors = cli("verify", "example:parity", "example:parity", "--device", "cuda")
    assert (status, "no CUDA device" in errors) == (2, True)


def interrupted(machine, path, after, **options):
    """Runs that many tasks, and gives them, and the verdict."""

    def run(job, task):
        if len(ran) == after:
            raise KeyboardInterrupt
        ran.append((task.last, task.roots[0].tolist()))
        return real(job, task)

    real, ran = tasks.Job.run, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks.Job, "run", run)
        try:
            return ran, enumerated(machine, resume=path, **options)
        except Interrupted as stop:
            return ran, stop.verdict


def test_finished_tasks_are_believed_and_the_verdict_says_so(tmp_path):
    runs = [interrupted(EVERYTHING, tmp_path / "progress", 1, min_length=LAST) for _ in range(2)]
    assert [(bool(v), "resumed" in str(v)) for _, v in runs] == [(False, False), (True, True)]


def test_a_resumed_run_does_each_task_once(tmp_path):
    every, _ = interrupted(EVERYTHING, None, None)
    runs = [interrupted(EVERYTHING, tmp_path / "progress", 1) for _ in every]
    assert [task for ran, _ in runs for task in ran] == every
    assert [verdict.verdict for _, verdict in runs] == ["unknown", "unknown", "checked"]
    assert "resumed" in runtime(runs[-1][1])
    assert "from length 8, Hardwire's kernels" in runtime(runs[-1][1])
    longer, verdict = interrupted(EVERYTHING, tmp_path / "progress", None, max_length=LAST + 1)
    assert ({last for last, _ in longer}, verdict.max_length) == ({LAST + 1}, LAST + 1)


@pytest.mark.parametrize("string", [*EDGES[:1], *EDGES[5:8], nth(511, 9), nth(0, 2)])
def test_a_resumed_run_finds_the_fault_and_finds_it_again(string, tmp_path):
    runs = [interrupted(all_but(string), tmp_path / "progress", 2)[1] for _ in range(3)]
    assert not any(runs)
    assert [(v.counterexample, v.shortest) for v in runs[1:]] == [(string, True)] * 2


def test_progress_under_another_plan_is_not_taken_for_this_one(tmp_path, monkeypatch):
    interrupted(all_but(nth(1024)), tmp_path / "progress", 2)
    monkeypatch.setattr(sweep, "_TASK_STRINGS", 4096)
    assert_found(nth(1024), resume=tmp_path / "progress")


def test_progress_of_another_question_is_refused_and_kept(tmp_path):
    path = tmp_path / "progress"
    assert enumerated(EVERYTHING, resume=path, max_length=3)
    saved = path.read_text()
    for machine, options in [
        (all_but(nth(0, 2)), {}),
        (EVERYTHING, {"network": accepting(1)}),
        (EVERYTHING, {"dtype": "float16"}),
        (EVERYTHING, {"errors": "false-rejects"}),
        (EVERYTHING, {"within": all_but(())}),
        (EVERYTHING, {"min_length": 1}),
    ]:
        with pytest.raises(hardwire.HardwireError, match="another machine, other weights"):
            enumerated(machine, resume=path, **options)
    for text in (saved[:-9], saved.replace('"checked":3', '"checked":9'), "my notes"):
        path.write_text(text)
        with pytest.raises(hardwire.HardwireError, match=r"damaged|not a whole"):
            enumerated(EVERYTHING, resume=path)
        assert path.read_text() == text


def test_the_frozen_progress_opens(cli, tmp_path, monkeypatch):
    frozen = ROOT / "tests" / "frozen"
    (tmp_path / "progress").write_bytes((frozen / "progress-1-anbn.json").read_bytes())
    monkeypatch.setattr(NetworkSubject, "step", None)
    files = frozen / "machine-1-anbn.machine", frozen / "network-1-anbn.safetensors"
    options = "--method=enumerate", "--max-length=40", "--resume=progress", "--json"
    assert json.loads(cli("verify", *files, *options)[1])["verdict"] == "checked"


def test_a_resumed_comparison_of_machines_says_so(cli):
    arguments = "verify", "example:anbn", "example:anbn", "--resume=progress", "--max-length"
    assert "resumed" not in cli(*arguments, 6)[1]
    assert "resumed from a file of progress" in cli(*arguments, 8)[1]
