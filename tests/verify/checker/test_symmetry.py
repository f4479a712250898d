"""Symbols and nodes that act alike are stepped once, and no others are taken for them."""

import pytest
from msgspec import structs

import hardwire
from hardwire.networks.dtypes import arithmetic_named
from hardwire.verify import verify
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.rules.invariant import NodeChecker
from hardwire.verify.checker.setting import setting_for
from hardwire.verify.prover.plan import Goal, Plan
from hardwire.verify.prover.strategy import close
from hardwire.verify.specification import Question

from support.common import edited

# Addition modulo 5, in which x and y add 1 as s1 does. Each state is entered on several symbols.
SUMS = "dfa sums\nalphabet s0 s1 s2 s3 s4 x y\nstart q0\naccept q0\n" + "".join(
    f"q{q} -> q{(q + a) % 5} on s{a}{' x y' * (a == 1)}\n" for q in range(5) for a in range(5)
)
MACHINE = hardwire.parse(SUMS)


def goal(network, machine=MACHINE, within=None):
    setting = setting_for(Question(machine, within), network, arithmetic_named("float32"))
    return Goal(**vars(setting), min_length=0)


@pytest.fixture(scope="module")
def network():
    return hardwire.compile(MACHINE, "srnn")


@pytest.fixture
def proof(network):
    return close(goal(network), Plan()).invariant


def test_each_class_is_stepped_once(network, proof):
    assert goal(network).symbols == ["s0", "s1", "s2", "s3", "s4"]
    checker = NodeChecker(proof, goal(network))
    checker.check()
    assert len(list(checker.steps())) == len(proof.nodes) * 7
    # The five states, the start, and the one node from which the others are told by difference.
    assert len(list(checker.steps(once=True))) <= 7 * 5 < len(proof.nodes) * 5


def test_a_symbol_that_differs_in_the_weights_alone_is_stepped(network, proof):
    def confuse(tensors):
        tensors["rnn.weight_ih_l0"][:, 6] = tensors["rnn.weight_ih_l0"][:, 2]

    wrong = edited(network, confuse)
    with pytest.raises(Rejected, match=r"may leave the invariant .* on y"):
        NodeChecker(proof, goal(wrong)).check()
    assert verify(MACHINE, wrong, method="prove").verdict != "proved"


def test_a_symbol_that_differs_in_a_machine_alone_is_stepped(network, proof):
    other = hardwire.parse(SUMS.replace("q3 -> q4 on s1 x y", "q3 -> q4 on s1 x\nq3 -> q0 on y"))
    with pytest.raises(Rejected, match="successor of state q3 on y"):
        NodeChecker(proof, goal(network, other)).check()
    within = hardwire.parse("dfa w\nalphabet s0 s1 s2 s3 s4 x y\nstart p\naccept p\np -> p on x")
    assert "x" in goal(network, within=within).symbols


def test_every_forged_edge_is_rejected_though_its_twins_are_right(network, proof):
    for node in proof.nodes[-6:]:
        for place in (1, 5, 6):
            right, view = node.edges[place], proof.nodes[node.edges[place].targets[0]].view
            others = (n for n in range(1, len(proof.nodes)) if (n,) != right.targets)
            wrong = next(n for n in others if proof.nodes[n].view == view)
            node.edges[place] = structs.replace(right, targets=(wrong,))
            with pytest.raises(Rejected):
                NodeChecker(proof, goal(network)).check()
            node.edges[place] = right


def test_a_unit_whose_weights_differ_from_its_twins_is_stepped(network, proof):
    for unit in range(1, len(network.units), 3):

        def cut(tensors, unit=unit):
            weights = tensors["rnn.weight_hh_l0"]
            weights[:, 0] -= weights[:, unit]  # so that it changes nothing while it is off
            weights[:, unit] = 0

        with pytest.raises(Rejected, match="may leave the invariant"):
            NodeChecker(proof, goal(edited(network, cut))).check()


def test_a_wider_box_is_no_twin(network, proof):
    node = proof.nodes[-1]
    node.at, node.lo, node.hi = [*node.at, 0], [*node.lo, 0.75], [*node.hi, 1.0]
    checker = NodeChecker(proof, goal(network))
    assert any(step.node is node for step in checker.steps(once=True))
