"""Symbols and nodes that act alike are stepped once, and no others are taken for them."""

import numpy as np
import pytest
from msgspec import structs

import hardwire
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.networks.dtypes import arithmetic_named
from hardwire.verify import verify
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.rules.invariant import NodeChecker
from hardwire.verify.checker.setting import setting_for
from hardwire.verify.checker.transitions import Transitions
from hardwire.verify.prover.plan import Goal, Plan
from hardwire.verify.prover.strategy import close
from hardwire.verify.specification import Question

from support.common import edited

# Addition modulo 5, in which x and y add 1 as s1 does. Each state is entered on several symbols.
SUMS = "dfa sums\nalphabet s0 s1 s2 s3 s4 x y\nstart q0\naccept q0\n" + "".join(
    f"q{q} -> q{(q + a) % 5} on s{a}{' x y' * (a == 1)}\n" for q in range(5) for a in range(5)
)
MACHINE = hardwire.parse(SUMS)
# Every state dies on b.
RING = hardwire.parse(
    "dfa ring\nalphabet a b\nstart q0\naccept q0\n"
    + "".join(f"q{q} -> q{(q + 1) % 20} on a\n" for q in range(20))
)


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
    assert len(list(checker.unsettled_steps())) <= 7 * 5 < len(proof.nodes) * 5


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
    assert any(step.node is node for step in checker.unsettled_steps())


@pytest.mark.parametrize("target", ["lstm", "gru"])
def test_a_cell_is_passed_over_only_if_its_gate_is_always_shut(target):
    network = hardwire.compile(MACHINE, target)
    proof, units = close(goal(network), Plan()).invariant, len(network.units)
    assert len(list(NodeChecker(proof, goal(network)).unsettled_steps())) <= 8 * 5
    for unit in range(2, units, 5):

        def keep(tensors, unit=unit):  # on one symbol. In both cells this gate comes second
            tensors["rnn.weight_ih_l0"][units + unit, 2] = 1024

        def leak(tensors, unit=unit):
            tensors["rnn.bias_ih_l0"][units + unit] = tensors["rnn.bias_hh_l0"][units + unit] = -20

        wrong, leaky = (NodeChecker(proof, goal(edited(network, f))) for f in (keep, leak))
        with pytest.raises(Rejected, match=r"may leave the invariant .* on s2"):
            wrong.check()
        assert len(list(leaky.unsettled_steps())) == len(proof.nodes) * 5


def test_a_hull_settles_fatal_steps_and_hides_no_wrong_one(monkeypatch):
    network = hardwire.compile(RING, "srnn")
    proof = close(goal(network, RING), Plan()).invariant
    checker = NodeChecker(proof, goal(network, RING))
    checker.check()
    assert sum(step.symbol == "b" for step in checker.unsettled_steps()) < 4
    for unit in range(2, len(network.units), 4):

        def survive(tensors, unit=unit):
            tensors["rnn.weight_ih_l0"][unit, 1] = tensors["rnn.weight_ih_l0"][unit, 0]

        wrong = goal(edited(network, survive), RING)
        with pytest.raises(Rejected, match=r"may leave the invariant from state q\d+ on b"):
            NodeChecker(proof, wrong).check()
        assert close(wrong, Plan(pools_dead=True, hulls=True)).failure

    def overflow(nodes):
        raise MayOverflow

    monkeypatch.setattr(checker.stepper, "hull", overflow)
    checker.check()
    assert sum(step.symbol == "b" for step in checker.unsettled_steps()) > 20


def test_the_table_of_transitions_is_the_interpreters():
    machine = hardwire.parse(
        "pda p\nalphabet a b c d\ndepth 4\nstart p\naccept p\n"
        "p -> p on a do push x\np -> p on b do push y, push x\np -> q on eps if top == x do pop\n"
        "q -> p on c if top == y do pop, pop\nq -> q on d if empty\nq -> p on d do pop, push y"
    )
    interpreter = Interpreter(machine)
    table = Transitions(Question(machine), list(machine.alphabet), frozenset())
    table.number(interpreter.start, True)
    for point, (configs, _) in enumerate(table.points):
        row = [table.points[after][0] for after in table.row(point)]
        assert row == [interpreter.step(configs, symbol) for symbol in machine.alphabet]
    assert len(table.points) > 20


def test_every_target_of_a_pop_is_checked():
    machine = hardwire.load("example:dyck2")
    setting = goal(hardwire.compile(machine, "stack-rnn"), machine)
    proof = close(setting, Plan()).invariant
    NodeChecker(proof, setting).check()
    pops = [(node, n) for node in proof.nodes for n, e in enumerate(node.edges) if e.targets[1:]]
    for node, place in pops[:: len(pops) // 4]:
        edge = node.edges[place]
        for n, target in enumerate(proof.nodes[t] for t in edge.targets):
            view, far = proof.views[target.view], np.full(len(target.at), 7.0).tolist()
            other = structs.replace(view, configs=() if view.configs else proof.views[0].configs)
            for change in ({"lo": far, "hi": far}, {"view": len(proof.views)}):
                nodes = [*proof.nodes, structs.replace(target, **change)]
                targets = (*edge.targets[:n], len(proof.nodes), *edge.targets[n + 1 :])
                node.edges[place] = structs.replace(edge, targets=targets)
                forged = structs.replace(proof, nodes=nodes, views=[*proof.views, other])
                checker = NodeChecker(forged, setting)
                if "view" in change:
                    with pytest.raises(Rejected, match="is not listed"):
                        checker._fans.checked(node.view, machine.alphabet, node.edges)
                else:
                    assert any(step.target is nodes[-1] for step in checker.unsettled_steps())
        node.edges[place] = edge


def test_nodes_are_twins_whatever_their_states_are_called():
    machine = hardwire.ngram("abcabacbbccaacb", 3, characters=True)
    setting = goal(hardwire.compile(machine, "relu"), machine)
    checker = NodeChecker(proof := close(setting, Plan()).invariant, setting)
    checker.check()
    stepped = {step.node.view for step in checker.unsettled_steps()}
    assert len(stepped) < len(proof.views) / 2


def test_nodes_with_different_top_cells_are_no_twins():
    machine = hardwire.load("example:dyck2")
    setting = goal(hardwire.compile(machine, "stack-rnn"), machine)
    checker = NodeChecker(proof := close(setting, Plan()).invariant, setting)
    inputs = [
        {(checker.stepper.signature(s.node), proof.views[s.node.view].top, s.symbol) for s in steps}
        for steps in (checker.steps(), checker.unsettled_steps())
    ]
    assert inputs[0] == inputs[1]


def test_the_provers_hulls_are_the_checkers():
    moves = "q -> q on a{0} do push s{0}\nq -> q on b{0} if top == s{0} do pop\n"
    head = "pda d\nalphabet a0 a1 a2 a3 b0 b1 b2 b3\ndepth 4\nstart q\naccept q if empty\n"
    machine = hardwire.parse(head + "".join(map(moves.format, range(4))))
    setting = goal(hardwire.compile(machine, "lstm"), machine)
    proof = close(setting, Plan(pools_dead=True, hulls=True)).invariant
    checker = NodeChecker(proof, setting)
    checker.check()
    steps = checker.unsettled_steps()
    assert proof.max_length is None
    assert sum(not proof.views[step.target.view].configs for step in steps) < 100
