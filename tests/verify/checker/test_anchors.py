"""Anchors prove networks that boxes cannot, and neither wrong networks nor forgeries get by."""

import copy
import math
import random
from functools import cache

import msgspec
import numpy as np
import pytest
import torch

import hardwire
from hardwire.networks.dtypes import DTYPES
from hardwire.verify import check_proof, verify
from hardwire.verify.anchors import anchors_of
from hardwire.verify.checker.certificate import FORK, STOP, Anchors, Rejected
from hardwire.verify.checker.rules.registry import check
from hardwire.verify.checker.setting import setting_for
from hardwire.verify.prover import driver
from hardwire.verify.prover.anchors.driver import AnchorProver
from hardwire.verify.prover.interface import Ledger
from hardwire.verify.prover.plan import Goal
from hardwire.verify.specification import Question

from support.common import edited, slow
from support.rotating import ENDS_IN_1, all_logits, rotating

pytestmark = pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")


@pytest.fixture(autouse=True)
def anchors_alone(monkeypatch):
    monkeypatch.setattr(driver, "PROVERS", [AnchorProver])


def setting(network, machine=ENDS_IN_1):
    return setting_for(Question(machine), network, DTYPES["float32"])


@cache
def honest():
    network = rotating()
    ledger = Ledger(Goal(**vars(setting(network)), min_length=1), 10**6, 0)
    AnchorProver(ledger).deepen()
    assert ledger.proved == math.inf
    return network, ledger.proof


def shifted(network, by):
    return edited(network, lambda tensors: tensors["readout.bias"].__iadd__(np.float32(by)))


def least_margin(network, length=12):
    """Among the strings that are to be accepted."""
    strings, logits = all_logits(network, length)
    return float(logits[..., 0][strings == 1].min())


@pytest.mark.parametrize("cell", [slow("tanh"), slow("gru"), "lstm"])
def test_a_rotating_network_is_proved_and_its_file_checked(cell, tmp_path):
    network, path = rotating(cell), tmp_path / "proof.json"
    verdict = verify(ENDS_IN_1, network, min_length=1, method="prove", proof=path)
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert check_proof(path, ENDS_IN_1, network, min_length=1).verdict == "proved"
    assert check_proof(path, ENDS_IN_1, network).verdict == "unknown"


def test_the_anchors_hold_the_states_that_long_strings_reach():
    network = rotating()
    verdict = verify(ENDS_IN_1, network, min_length=1, method="prove")
    assert "_proof" not in verdict.to_json()
    symbols = torch.randint(2, (50, 30), generator=torch.Generator().manual_seed(0))
    states = network.to_torch().rnn(torch.eye(2)[symbols])[0][:, -1].detach().numpy()
    for state, last in zip(states, symbols[:, -1].tolist(), strict=True):
        anchors = [a for a in anchors_of(verdict) if ENDS_IN_1.accepts(a.string) == last]
        assert min(np.linalg.norm(np.linalg.solve(a.factor, state - a.centre)) for a in anchors) < 1


def test_one_box_for_each_state_is_not_enough(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(AnchorProver, "deepen", lambda self: False)
    monkeypatch.setattr(driver.NodeProver, "refine", lambda self: None)
    assert verify(ENDS_IN_1, rotating(), min_length=1, method="prove").verdict == "unknown"


@pytest.mark.parametrize("cell", ["tanh", slow("gru"), slow("lstm")])
def test_a_readout_shifted_until_one_string_fails_is_not_proved(cell):
    network = rotating(cell)
    margin = least_margin(network)
    wrong = shifted(network, -margin - 1e-5)
    assert least_margin(wrong) < 0
    assert verify(ENDS_IN_1, wrong, min_length=1, method="prove", time=20).max_length < 12
    assert verify(ENDS_IN_1, shifted(network, 0.03 - margin), min_length=1, method="prove")


def test_the_least_length_is_kept_to():
    """The logit for the empty string is the bias."""
    network = rotating(bias=(0.1,))
    assert verify(ENDS_IN_1, network, min_length=1, method="prove").verdict == "proved"
    assert verify(ENDS_IN_1, network, method="prove").max_length == -1


def test_start_and_end_tokens_are_fed():
    def verdict(**tokens):
        network = rotating(bias=(0.1,), inputs=["0", "1", None], **tokens)
        return verify(ENDS_IN_1, network, method="prove").verdict

    assert verdict(before=[2]) == "proved"
    assert verdict(before=[1]) == verdict(before=[2], after=[2]) == "unknown"


def test_within_leaves_out_the_strings_that_fail():
    ones = hardwire.parse("dfa ones\nalphabet 0 1\nstart p\naccept p\np -> p on 1")
    some_1 = hardwire.parse(
        "dfa some\nalphabet 0 1\nstart p\naccept q\np -> p on 0\np -> q on 1\nq -> q on any"
    )
    assert verify(some_1, rotating(), min_length=1, method="prove", within=ones)
    assert not verify(some_1, rotating(), min_length=1, method="prove")


def test_the_heads_next_and_class():
    no_11 = hardwire.parse(
        "dfa m\nalphabet 0 1\nstart p\naccept p q\np -> p on 0\np -> q on 1\nq -> p on 0"
    )
    start = {"inputs": ["0", "1", None], "before": [2]}
    for sign, verdict in ((-1.0, "proved"), (1.0, "unknown")):
        network = rotating("tanh", [[0.0], [sign], [0.0]], [1.0, 0.0, 1.0], head="next", **start)
        assert verify(no_11, network, method="prove").verdict == verdict
    moore = hardwire.parse(
        "moore m\nalphabet 0 1\noutputs x y z\nstart p\noutput x p\noutput y q\n"
        "p -> p on 0\np -> q on 1\nq -> p on 0\nq -> q on 1"
    )
    for third, verdict in ((0.0, "proved"), (1.0, "unknown")):
        readout = [[-1.0], [1.0], [0.0]], [0.0, 0.0, third]
        network = rotating("tanh", *readout, head="class", outputs=["x", "y", "z"], **start)
        assert verify(moore, network, method="prove").verdict == verdict


def test_a_counter_machine_is_followed_to_the_length_asked():
    """The network is right until the machine has counted 12 ones."""
    machine = hardwire.parse(
        "counter m\nalphabet 0 1\ncounters n\nstart s\naccept q if n < 0\n"
        "s -> p on 0 do n -= 12\ns -> q on 1 do n -= 11\np -> p on 0\nq -> p on 0\n"
        "p -> q on 1 do n += 1\nq -> q on 1 do n += 1"
    )
    assert verify(machine, rotating(), min_length=1, max_length=11, method="prove")
    assert verify(machine, rotating(), min_length=1, max_length=12, method="prove").max_length < 12


def landing(proof):
    return next(n for n, end in enumerate(proof.branches) if end >= 0)


def another_position(proof):
    at = landing(proof)
    mine = proof.anchors[proof.branches[at]].position
    proof.branches[at] = next(n for n, a in enumerate(proof.anchors) if a.position != mine)


def stop_short(proof):
    proof.branches[landing(proof)] = STOP
    proof.shares.pop(0)


def land_at_once(proof):
    count = len(proof.anchors)
    proof.branches = [FORK, *range(count), 0, 1]
    proof.shares = [(1, 1, 1)] * (count + 2)


def each_anchor(field, change):
    def forge(proof):
        for anchor in proof.anchors:
            setattr(anchor, field, change(getattr(anchor, field)))

    return forge


def whole(field, change):
    return lambda proof: setattr(proof, field, change(getattr(proof, field)))


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (another_position, "another state"),
        (stop_short, "stops short"),
        (land_at_once, "before it has read"),
        (each_anchor("factor", lambda f: [x / 20 for x in f]), "may leave"),
        (each_anchor("factor", lambda f: [x * 0 for x in f]), "may leave"),
        (each_anchor("factor", lambda f: [x * 50 for x in f]), "may be wrong"),
        (each_anchor("factor", lambda f: [x * 1e300 for x in f]), "may leave"),
        (each_anchor("factor", lambda f: [math.nan, *f[1:]]), "not finite"),
        (each_anchor("centre", lambda c: [math.inf, *c[1:]]), "not finite"),
        (each_anchor("factor", lambda f: f[1:]), "wrong size"),
        (each_anchor("first", lambda n: n + 1), "lengths"),
        (each_anchor("position", lambda n: 99), "position is missing"),
        (each_anchor("boxes", lambda _: [(1, 1.0, -1.0)]), "ill formed"),
        (each_anchor("boxes", lambda _: [(1, math.nan, 1.0)]), "ill formed"),
        (each_anchor("boxes", lambda _: [(7, 0.0, 1.0)]), "ill formed"),
        (each_anchor("boxes", lambda _: [(1, 0.0, 0.0)]), "may leave"),
        (each_anchor("boxes", lambda _: [(1, -1e308, 1e308)]), "overflow"),
        (whole("branches", lambda b: b[:-1]), "not complete"),
        (whole("branches", lambda b: [*b[:-1], 999]), "anchor is missing"),
        (whole("shares", lambda s: s[1:]), "no shares"),
        (whole("shares", lambda s: [(-1, 1, 1)] * len(s)), "not positive"),
        (whole("positions", lambda p: [(1, 0), *p[1:]]), "position is missing"),
        (whole("positions", lambda p: [(0, 2), *p[1:]]), "position is missing"),
        (whole("max_length", lambda _: 0), "no length"),
    ],
)
def test_a_forgery_is_rejected(forge, cause):
    network, proof = honest()
    forge(proof := copy.deepcopy(proof))
    with pytest.raises(Rejected, match=cause):
        check(proof, setting(network))


def test_no_edit_of_a_proof_passes_for_a_wrong_network():
    (network, proof), rng = honest(), random.Random(0)
    wrong = setting(shifted(network, -least_margin(network) - 1e-5))
    for _ in range(30):
        forged = msgspec.json.decode(msgspec.json.encode(proof), type=Anchors)
        forged.max_length = rng.choice([None, 12])
        for anchor in forged.anchors:
            scale = rng.choice([1, 0.9, 0.5, 0])
            anchor.factor = [x * scale for x in anchor.factor]
            anchor.centre[0] += rng.choice([0, 0.01, 0.1])
            anchor.first = rng.choice([0, anchor.first, anchor.first, 13])
        with pytest.raises(Rejected):
            check(forged, wrong)
