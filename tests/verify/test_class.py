"""The head `class`: compiled networks agree with naive interpreters, and only those are proved."""

import random

import numpy as np
import pytest
import torch

import hardwire
from hardwire.verify import check_proof, verify

from support.common import edited, slow, strings_up_to
from support.stock import Stock
from support.transducers import random_transducer
from support.wrong import mutant

pytestmark = pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")

FINITE = ("srnn", "relu", "gru", "lstm", "stack-rnn", "linear")
TARGETS = {
    "finite": FINITE,
    "bounded pda": FINITE,
    "counter": ("lstm", "relu"),
    "general counter": ("lstm", "relu", "stack-rnn"),
    "pda": ("stack-rnn",),
}
PAIRS = [(memory, target) for memory, targets in TARGETS.items() for target in targets]
QUICK = [("finite", "linear"), ("finite", "gru"), ("counter", "relu"), ("pda", "stack-rnn")]
SEEDS = [[3], slow(range(4, 16))]


def prefix_logits(network, strings, folder):
    """(strings, longest + 1, logits), by stock torch alone."""
    if network.architecture != "linear":
        network.save(folder / "net.safetensors")
        return Stock(folder / "net.safetensors").logits(strings)
    t = {name: torch.tensor(np.array(tensor)) for name, tensor in network.tensors.items()}
    rows = []
    for string in strings:
        states = [t["h0"]]
        for symbol in string:
            states.append(t["transition.weight"][network.alphabet.index(symbol)] @ states[-1])
        rows.append(torch.stack(states) @ t["readout.weight"].T + t["readout.bias"])
    return rows


def first_error(naive, network, strings, folder):
    """The length of the shortest prefix whose output's logit is not strictly the largest."""
    lengths = [
        length
        for string, logits in zip(strings, prefix_logits(network, strings, folder), strict=True)
        for length, (output, row) in enumerate(
            zip(naive.steps(string), logits.tolist(), strict=False)
        )
        if output and not row.pop(naive.outputs.index(output)) > max(row)
    ]
    return min(lengths, default=None)


def trials(naive, seed):
    return [
        *strings_up_to(naive.alphabet, 3),
        *naive.plain.long_strings(random.Random(seed), 30, 2),
    ]


def judged(memory, emits, seed):
    """The first random machine from that seed on that has two outputs among its short strings."""
    while True:
        naive = random_transducer(memory, emits, seed)
        if len({*map(naive.output, strings_up_to(naive.alphabet, 3))} - {None}) > 1:
            return naive, hardwire.parse(naive.text)
        seed += 100


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("emits", [False, True])
@pytest.mark.parametrize(("memory", "target"), PAIRS)
def test_compiled_networks_agree_and_are_proved(memory, target, emits, seeds, tmp_path):
    for seed in seeds:
        naive, machine = judged(memory, emits, seed)
        network = hardwire.compile(machine, target)
        assert network.head == "class"
        assert first_error(naive, network, trials(naive, seed), tmp_path) is None
        verdict = verify(machine, network, method="prove", proof=tmp_path / "proof")
        assert verdict.verdict == "proved", (seed, verdict)
        assert check_proof(tmp_path / "proof", machine, network).verdict == "proved"


def tied(network, rng):
    """One output's logit is made a copy of another's."""

    def copy(tensors):
        layer = "readout.2" if "readout.2.bias" in tensors else "readout"
        source, target = rng.sample(range(len(tensors[f"{layer}.bias"])), 2)
        for part in ("weight", "bias"):
            tensors[f"{layer}.{part}"][target] = tensors[f"{layer}.{part}"][source]

    return edited(network, copy)


@pytest.mark.parametrize(
    ("memory", "target", "count"),
    [(*pair, 2) for pair in QUICK] + [slow(*p, 40) for p in PAIRS if p[0] != "bounded pda"],
)
def test_mutants_and_ties_are_never_proved_past_an_error(memory, target, count, tmp_path):
    rng = random.Random(target)
    naive, machine = judged(memory, rng.random() < 0.5, 5)
    original, strings, erring = hardwire.compile(machine, target), trials(naive, 0), 0
    for change in [tied, mutant] * count:
        network = change(original, rng)
        if (error := first_error(naive, network, strings, tmp_path)) is not None:
            erring += 1
            reach = verify(machine, network, method="prove", max_length=error).max_length
            assert reach is not None
            assert reach < error
    assert erring


DELAY = "mealy delay\nalphabet a b\noutputs x y\nstart s\n" + "".join(
    f"{q} -> {s} on {s}{emit}\n"
    for q, emit in [("s", ""), ("a", " do emit x"), ("b", " do emit y")]
    for s in "ab"
)


SEEN = "moore seen\nalphabet a b c\noutputs n a b ab\nstart n\n" + "".join(
    f"output {q} {q}\n{q} -> {q} on c\n{q} -> {a} on a\n{q} -> {b} on b\n"
    for q, a, b in [("n", "a", "b"), ("a", "a", "ab"), ("b", "ab", "b"), ("ab", "ab", "ab")]
)


SIGN = """counter sign
alphabet a b c
counters n
outputs up level down
start p
output up p if n > 0
output level p if n == 0
output down p if n < 0
p -> p on a do n += 1
p -> p on b do n -= 1
p -> p on c if n > 0
"""


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (DELAY, "feedforward"),
        (DELAY, "cnn"),
        (SEEN, "cnn"),
        slow(SEEN, "transformer"),
        (SIGN, "transformer"),
    ],
    ids=lambda text: text.split("\n")[0],
)
@pytest.mark.parametrize("z3", [False, slow(True)])
def test_other_targets_give_the_outputs_that_they_can_see(text, target, z3, tmp_path):
    def right(network):
        module = network.to_torch()
        for string in strings_up_to(machine.alphabet, 4)[1:]:
            logits = module(torch.tensor([[*map(machine.alphabet.index, string)]]))[0].tolist()
            output = machine.output(string)
            if output and not logits.pop(machine.outputs.index(output)) > max(logits):
                return False
        return True

    machine, rng = hardwire.parse(text), random.Random(0)
    network = hardwire.compile(machine, target)
    assert right(network)
    assert verify(machine, network, proof=tmp_path / "proof").verdict == "proved"
    assert check_proof(tmp_path / "proof", machine, network, z3=z3).verdict == "proved"
    wrong = [n for n in (change(network, rng) for change in [tied, mutant] * 4) if not right(n)]
    assert len(wrong) >= 4
    assert not any(verify(machine, n, method="prove", max_length=4) for n in wrong)


def test_a_bidirectional_network_works_forwards():
    machine = hardwire.parse(DELAY)
    network = hardwire.compile(machine, bidirectional=True)
    assert (network.output("a b"), verify(machine, network).verdict) == ("x", "proved")


@pytest.mark.slow
def test_the_word_problem_of_s5_is_proved_for_all_lengths():
    machine = hardwire.load("example:group/S5")
    verdict = verify(machine, hardwire.compile(machine, "linear"))
    assert (verdict.verdict, verdict.max_length) == ("proved", None)


def test_a_head_must_suit_its_machine():
    with pytest.raises(hardwire.HardwireError, match="takes the head `class`, not `next`"):
        hardwire.compile(hardwire.parse(DELAY), head="next")
    with pytest.raises(hardwire.HardwireError, match="needs a machine with outputs"):
        hardwire.compile(hardwire.load("example:anbn"), head="class")
