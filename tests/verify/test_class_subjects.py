"""Outputs from checkpoints, ONNX files, functions and second machines, and their order."""

import json
import random
import re

import numpy as np
import onnx
import pytest
import torch
from safetensors.numpy import save_file

import hardwire
from hardwire import HardwireError
from hardwire.verify import verify

from support.checkpoints import draft
from support.common import corpus, slow


def moore(table, outputs, alphabet=None):
    """`table[state][symbol]` is the next state, and `outputs[state]` its output."""
    alphabet = alphabet or [f"s{n}" for n in range(len(table[0]))]
    lines = ["moore m", "alphabet " + " ".join(alphabet), "start 0"]
    lines.append("outputs " + " ".join(dict.fromkeys(outputs)))
    for q, row in enumerate(table):
        lines += [f"output {outputs[q]} {q}", *map(f"{q} -> {{}} on {{}}".format, row, alphabet)]
    return hardwire.parse("\n".join(lines))


MOD3 = moore([[1, 0], [2, 1], [0, 2]], ["zero", "one", "two"], ["a", "b"])


def checkpoint(machine, path, inputs=slice(None), outputs=slice(None), **metadata):
    """A compiled GRU as someone else would save it, with its inputs and logits in some order."""
    tensors = {k: np.array(t) for k, t in hardwire.compile(machine, "gru").tensors.items()}
    tensors["rnn.weight_ih_l0"] = tensors["rnn.weight_ih_l0"][:, inputs]
    tensors |= {k: t[outputs] for k, t in tensors.items() if k.startswith("readout")}
    save_file({k: t.copy() for k, t in tensors.items()}, path / "n.safetensors", metadata or None)
    return path / "n.safetensors"


@pytest.mark.parametrize("machine", [MOD3, moore([[1, 0], [0, 1]], ["odd", "even"])])
def test_a_checkpoint_takes_the_head_class_from_its_machine(machine, tmp_path):
    verdict = verify(machine, hardwire.load(checkpoint(machine, tmp_path)))
    assert (verdict.verdict, verdict.head) == ("proved", "class")
    assert list(verdict.assumed["outputs"]) == list(machine.outputs)


def test_a_checkpoint_may_name_its_own_classes(tmp_path):
    labels = json.dumps({"0": "two", "1": "zero", "2": "one"})
    network = hardwire.load(checkpoint(MOD3, tmp_path, outputs=[2, 0, 1], id2label=labels))
    assert network.output("0 1") == "one"
    assert verify(MOD3, network).verdict == "proved"


def test_a_readout_of_the_wrong_width_is_refused(tmp_path):
    path = checkpoint(MOD3, tmp_path, outputs=[0, 1, 2, 0])
    with pytest.raises(HardwireError, match="4 logits for the 3 outputs") as error:
        verify(MOD3, hardwire.load(path))
    # The spare logit is a rival too, and here it ties.
    assert "strictly the largest" in verify(MOD3, hardwire.load(path, describe=draft(error))).detail
    with pytest.raises(HardwireError, match="4 logits, and `outputs` names 2"):
        hardwire.load(path, describe={"outputs": ["zero", "one"]})
    with pytest.raises(HardwireError, match="no logit for two"):
        verify(MOD3, hardwire.load(path, describe={"outputs": ["zero", "one", "tow", None]}))


def random_table(states, symbols, seed):
    rng = random.Random(seed)
    return [[rng.randrange(states) for _ in range(symbols)] for _ in range(states)]


def lock(symbols):
    """Its symbols all look alike until the right ones have come, one after another."""
    table = [[q + 1 if s == q else 0 for s in range(symbols)] for q in range(symbols)]
    return moore([*table, [0] * symbols], [f"o{q % 3}" for q in range(symbols + 1)])


def handshake(idle):
    """Every symbol is ignored until the last has come, and only then do the others differ."""
    rows = [[0] * idle + [1], [*range(2, idle + 2), 1]]
    rows += [
        [1 if s == q else q + 2 for s in range(idle + 1)] if q % 2 else [0] * (idle + 1)
        for q in range(idle)
    ]
    return moore(rows, ["wait", "wait", *(f"o{q // 2}" for q in range(idle))])


def acceptor(machine):
    text = re.sub(r"outputs.*|output o[^0].*", "", str(machine)).replace("output o0", "accept")
    return hardwire.parse(text.replace("moore", "dfa"))


@pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: MOD3,
        slow(lambda: lock(7)),
        lambda: handshake(10),
        lambda: moore(random_table(6, 12, 0), [f"o{q % 4}" for q in range(6)]),
        lambda: acceptor(moore(random_table(6, 9, 1), [f"o{q % 2}" for q in range(6)])),
        lambda: moore([[(q + s) % 7 for s in range(7)] for q in range(7)], list("0123456")),
    ],
)
def test_the_order_that_fits_is_printed_as_a_description(make, tmp_path):
    machine, rng = make(), np.random.default_rng(3)
    outputs = np.roll(np.arange(len(machine.outputs) or 1), 1)
    path = checkpoint(machine, tmp_path, rng.permutation(len(machine.alphabet)), outputs)
    verdict = verify(machine, hardwire.load(path))
    description = json.loads(re.search(r"the description (\{.*\})", verdict.detail)[1])
    assert verify(machine, hardwire.load(path, describe=description)).verdict == "proved"


def test_no_order_is_offered_for_another_machine(tmp_path):
    other = moore([[1, 0], [2, 0], [0, 2]], ["zero", "one", "two"], ["a", "b"])
    verdict = verify(MOD3, hardwire.load(checkpoint(other, tmp_path)))
    assert verdict.counterexamples == ((("a", "b"), "one"),)
    assert verdict.detail.startswith("the machine outputs one; the network outputs zero, by a ")
    assert "description" not in verdict.detail


def test_no_reading_is_offered_for_a_network_that_has_learnt_nothing():
    rnn, readout = torch.nn.GRU(2, 1), torch.nn.Linear(1, 2)
    readout.weight.data.zero_()
    readout.bias.data = torch.tensor([0.0, 1.0])  # read the other way, it is right on most strings
    verdict = verify(hardwire.load("example:anbn"), hardwire.from_torch(rnn, readout))
    assert "short strings disagree" in verdict.detail
    assert "--accept-class" not in verdict.detail


def test_no_order_is_offered_that_only_moves_the_mistake(tmp_path):
    even = moore([[1, 1], [0, 0]], ["even", "odd"], ["a", "b"])
    table = [[q + 1, 10 + (q + 1) % 2] for q in range(9)] + [[11, 10], [11, 11], [10, 10]]
    flawed = moore(table, [["even", "odd"][q % 2] for q in range(12)], ["a", "b"])  # on a^10
    verdict = verify(even, hardwire.load(checkpoint(flawed, tmp_path)))
    assert verdict.counterexample == ("a",) * 10
    assert "short strings" not in verdict.detail


@pytest.mark.parametrize("device", ["cpu", slow("stock")])
def test_enumeration_and_search_find_the_first_wrong_output(device):
    table = [[q + 1, q] for q in range(14)] + [[14, 14]]
    machine = moore(table, [["zero", "one", "two"][q % 3] for q in range(15)], ["a", "b"])
    network = hardwire.compile(machine, "lstm")
    assert (
        verify(MOD3, network, method="enumerate", max_length=14, device=device).verdict == "checked"
    )
    for method in ("enumerate", "search"):
        verdict = verify(MOD3, network, method=method, device=device, workers=1)
        assert verdict.counterexample == ("a",) * 15


def test_two_machines_are_compared_exactly():
    text = "mealy m\nalphabet a b\noutputs two one zero\nstart 0\n" + "".join(
        f"{q} -> {r} on {s} do emit {['zero', 'one', 'two'][r]}\n"
        for q in range(3)
        for s, r in (("a", (q + 1) % 3), ("b", q))
    )
    mealy = hardwire.parse(text)
    assert verify(mealy, MOD3).verdict == verify(MOD3, mealy, min_length=1).verdict == "proved"
    assert "has no output there" in verify(MOD3, mealy).detail
    wrong = hardwire.parse(text.replace("2 -> 2 on b do emit two", "2 -> 2 on b do emit one"))
    verdict = verify(mealy, wrong)
    assert verdict.counterexample == ("a", "a", "b")
    assert re.fullmatch(".* outputs two; .* outputs one", verdict.detail)
    assert verify(mealy, wrong, within=hardwire.parse('regex r\nalphabet a b\npattern "b*a*"'))
    with pytest.raises(HardwireError, match="one of these machines has outputs"):
        verify(MOD3, hardwire.load("example:anbn"))
    with pytest.raises(HardwireError, match="no false-accepts"):
        verify(MOD3, mealy, errors="false-accepts")


def test_a_function_gives_a_logit_for_each_output():
    def counting(modulus):
        return lambda strings: np.eye(3)[[s.count("a") % modulus % 3 for s in strings]]

    assert verify(MOD3, counting(3), max_length=6).verdict == "checked"
    assert verify(MOD3, counting(4), max_length=6).counterexample == ("a",) * 4
    with pytest.raises(HardwireError, match="must give 3 logits"):
        verify(MOD3, lambda strings: torch.zeros(len(strings)))


def test_onnx_files_give_classes(cli, tmp_path):
    hardwire.compile(MOD3).save("ours.onnx")
    assert verify(MOD3, hardwire.load("ours.onnx")).verdict == "proved"
    model = onnx.load("ours.onnx")
    del model.metadata_props[:]
    onnx.save(model, "theirs.onnx")
    assert verify(MOD3, hardwire.load("theirs.onnx"), min_length=1, max_length=6)
    (tmp_path / "d.json").write_text('{"inputs": ["a", "b"], "outputs": ["one", "zero", "two"]}')
    assert cli("run", "theirs.onnx", "a", "aa", "--describe", "d.json")[:2] == (0, "zero\ntwo\n")
    swapped = hardwire.load("theirs.onnx", describe="d.json")
    assert verify(MOD3, swapped, min_length=1, max_length=6).counterexample == ("a",)


@pytest.mark.slow
def test_published_networks_are_refuted_by_strings_no_longer_than_the_known():
    folder = corpus("networks/outputs")
    for row in (folder / "INDEX.tsv").read_text("utf-8").splitlines()[1:]:
        name, machine, inputs, outputs, known = row.split("\t")
        keys = {"inputs": inputs.split(), "outputs": outputs.split()}
        keys["activation"] = "relu" if "_relu_" in name else "tanh"
        if known != "-":
            network = hardwire.load(folder / name, describe=keys)
            verdict = verify(hardwire.load(folder / machine), network, min_length=1)
            assert len(verdict.counterexample) <= len(known), name
