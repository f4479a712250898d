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
from hardwire.verify.checker.certificate import CUT, FORK, STOP, Anchors, Rejected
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


def test_a_pda_is_followed_to_the_length_asked():
    """The network is right until the stack has been emptied, and one more 0 and a 1 follow."""
    machine = hardwire.parse(
        "pda m\nalphabet 0 1\nstart p\naccept q\n"
        + "".join(f"{s} -> q on 1 do push x\n" for s in "pq")
        + "".join(f"{s} -> p on 0 if top == x do pop\n" for s in "pq")
    )
    within = hardwire.parse(
        "dfa w\nalphabet 0 1\nstart a\naccept a b c d\n"
        "a -> b on 1\nb -> c on 1\nc -> d on 1\nd -> d on any"
    )
    question = {"min_length": 1, "method": "prove", "within": within}
    assert verify(machine, rotating(), max_length=7, **question).verdict == "proved"
    assert verify(machine, rotating(), max_length=8, **question).verdict == "unknown"


@pytest.mark.slow
def test_a_traced_cell_is_proved():
    module = rotating().to_torch()
    rnn = module.rnn

    def step(h, x):
        kept = torch.nn.functional.silu(h) + torch.nn.functional.softplus(h) - torch.exp(-h * h)
        return torch.tanh(h @ rnn.weight_hh_l0.T + x @ rnn.weight_ih_l0.T) * 0.9 + 0.05 * kept

    for by, verdict in ((0, "proved"), (-0.9, "unknown")):
        cell = hardwire.from_step(
            step, torch.zeros(1, 7), lambda h, by=by: module.readout(h) + by, inputs=["0", "1"]
        )
        assert verify(ENDS_IN_1, cell, min_length=1, method="prove").verdict == verdict


def test_extraction_ends_in_a_proof_by_anchors():
    pytest.importorskip("aalpy")
    found = hardwire.extract(rotating(bias=(-0.01,)), method="auto")
    assert found.verdict.verdict == "proved"
    assert anchors_of(found.verdict)
    assert verify(ENDS_IN_1, found.machine)


def growing(bias, dtype):
    """From the first 1 on, two units grow by half at each symbol. Their sum is the logit."""
    rnn, readout = torch.nn.RNN(2, 2, nonlinearity="relu", bias=False), torch.nn.Linear(2, 1)
    rnn.weight_hh_l0.data = torch.tensor([[1.7, -0.4], [0.9, -0.3]])
    rnn.weight_ih_l0.data = torch.tensor([[-0.1, 1.0], [-0.1, 0.3]])
    readout.weight.data, readout.bias.data = torch.ones(1, 2), torch.tensor([bias])
    return hardwire.from_torch(rnn.to(dtype), readout.to(dtype), inputs=["0", "1"])


@pytest.mark.parametrize("dtype", [torch.float32, slow(torch.float64)], ids=str)
def test_a_growing_state_is_proved_until_it_may_overflow(dtype):
    some_1 = hardwire.parse(
        "dfa some\nalphabet 0 1\nstart p\naccept q\np -> p on 0\np -> q on 1\nq -> q on any"
    )
    network = growing(-0.5, dtype)
    states = network.to_torch().rnn(torch.eye(2, dtype=dtype)[1].expand(1, 2000, 2))[0][0]
    finite = int(states.isfinite().all(1).sum())
    verdict = verify(some_1, network, method="prove")
    assert finite * (0.9 if dtype == torch.float32 else 0.4) < verdict.max_length <= finite
    assert "may overflow" in verdict.detail
    assert verify(some_1, network, method="prove", max_length=100).verdict == "proved"
    assert verify(some_1, growing(-1.4, dtype), method="prove").max_length < 1


@cache
def with_a_cut():
    """One unit holds the last symbol, and the other is a slow average, which no symbol resets."""
    rnn, readout = torch.nn.RNN(2, 2, bias=False), torch.nn.Linear(2, 1)
    rnn.weight_hh_l0.data = torch.tensor([[0.0, 0.0], [0.0, 0.99]])
    rnn.weight_ih_l0.data = torch.tensor([[-3.0, 3.0], [-0.02, 0.02]])
    readout.weight.data, readout.bias.data = torch.tensor([[1.0, 1.0]]), torch.zeros(1)
    network = hardwire.from_torch(rnn, readout, inputs=["0", "1"])
    ledger = Ledger(Goal(**vars(setting(network)), min_length=1), 10**6, 0)
    prover = AnchorProver(ledger)
    while ledger.proved < math.inf and prover.deepen():
        pass
    return network, ledger.proof


def test_a_slow_unit_is_proved_by_cuts_whose_pieces_are_all_checked():
    network, proof = with_a_cut()
    assert proof.max_length is None
    assert proof.cuts
    first = 1 + len(proof.anchors)
    for end in proof.branches[: proof.branches.index(CUT)]:
        first += 2 * (end == FORK)
    landing = [at for at, end in enumerate(proof.branches) if end >= 0]
    pieces = [at for at in range(first, first + proof.cuts[0][1]) if at in landing]
    assert pieces
    for at in pieces:
        forged = copy.deepcopy(proof)
        forged.branches[at] = STOP
        forged.shares.pop(landing.index(at))
        with pytest.raises(Rejected, match="stops short"):
            check(forged, setting(network))


def cut_at_once(proof):
    proof.branches, proof.cuts = [CUT, *[STOP] * len(proof.anchors), 0, 0], [(0, 2)]
    proof.shares = [(1, 1, 1)] * 2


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


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (cut_at_once, "cut before it has read"),
        (whole("cuts", lambda cuts: cuts[1:]), "no pieces"),
        (whole("cuts", lambda cuts: [(2, n) for _, n in cuts]), "ill formed"),
        (whole("cuts", lambda cuts: [(at, 0) for at, _ in cuts]), "ill formed"),
        (whole("cuts", lambda cuts: [(at, 17) for at, _ in cuts]), "ill formed"),
        (whole("cuts", lambda cuts: [(at, n - 1) for at, n in cuts]), "not complete"),
        (whole("cuts", lambda cuts: [(1 - at, n) for at, n in cuts]), "may leave"),
    ],
)
def test_a_forged_cut_is_rejected(forge, cause):
    network, proof = with_a_cut()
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
