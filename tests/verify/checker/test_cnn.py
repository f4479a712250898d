"""The `cnn` target and its proof rule."""

import json
import random
import re
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import hardwire
from hardwire import HardwireError, Network
from hardwire.base import limits
from hardwire.networks.metadata import Metadata
from hardwire.networks.modules.convolution import Convolutional
from hardwire.networks.runtime import Runtime
from hardwire.verify import check_proof, verify

from support.common import DTYPES, corpus, edited, example, strings_up_to
from support.wrong import mutant

# A pattern over a, b and c, with the least k and the number of filters.
STRICTLY_LOCAL = {
    "[abc]*": (1, 1),
    "[ab]*": (1, 1),
    "": (1, 1),
    "[abc]+": (2, 1),
    "(ab)*": (2, 5),
    "a*b*c*": (2, 2),
    "a[abc]*c": (2, 3),
    "abc|cba": (3, None),
    "a{0,3}(ba{0,3})*": (4, 2),
    "[abc]{3,}": (4, 3),
    "[abc]*aab": (4, None),
}
TESTABLE = [
    "[abc]*aab[abc]*",
    "[abc]*(ab|cc|bca)[abc]*",
    "a[abc]*a|b[abc]*b",
    "a*|b*|c*",
    "aab[abc]*|[abc]*aab",
    "[ab]*a[ab]*b[ab]*",
    "[abc]*(aa[abc]*bb|bb[abc]*aa)[abc]*",
    "(ab)*|[abc]*cc[abc]*",
]


@cache
def language(pattern):
    machine = hardwire.parse(f'regex r\nalphabet a b c\npattern "{pattern}"')
    return machine, hardwire.compile(machine, "cnn")


def stock_logits(tensors, symbols):
    """From stock modules alone, as docs/cnn.md describes the file."""
    filters, channels, k = tensors["conv.weight"].shape
    stock = nn.ModuleDict(
        {"conv": nn.Conv1d(channels, filters, k), "readout": nn.Linear(filters, 1)}
    )
    if "readout.0.bias" in tensors:
        inner = len(tensors["readout.0.bias"])
        stock["readout"] = nn.Sequential(nn.Linear(filters, inner), nn.ReLU(), nn.Linear(inner, 1))
    stock.load_state_dict(tensors)
    padded = nn.functional.pad(symbols, (k - 1, max(1, k - 1)), value=channels - 1)
    inputs = nn.functional.one_hot(padded, channels).float().transpose(1, 2)
    return stock["readout"](stock["conv"](inputs).tanh().amax(2))[:, 0].detach()


def every_string(length):
    return torch.tensor(list(product(range(3), repeat=length)), dtype=torch.long)


def first_error(pattern, network, longest=6):
    module = network.to_torch()
    for length in range(longest + 1):
        if (module(every_string(length)) > 0).tolist() != labels(pattern, length):
            return length
    return None


@cache
def labels(pattern, length):
    return [bool(re.fullmatch(pattern, "".join(s))) for s in product("abc", repeat=length)]


@pytest.mark.parametrize("pattern", [*STRICTLY_LOCAL, *TESTABLE])
def test_local_languages_run_on_stock_modules_and_are_proved(pattern, tmp_path):
    machine, network = language(pattern)
    network.save(tmp_path / "net.safetensors")
    tensors = load_file(tmp_path / "net.safetensors")
    for length in range(7):
        assert (stock_logits(tensors, every_string(length)) > 0).tolist() == labels(pattern, length)
    verdict = verify(machine, network, method="prove")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    if pattern in STRICTLY_LOCAL:
        k, filters = STRICTLY_LOCAL[pattern]
        assert tensors["conv.weight"].shape == (filters or len(network.units), 4, k)
        assert "readout.weight" in tensors


def test_filters_are_named_after_their_factors():
    assert set(language("a[abc]*c")[1].units) == {"^ $", "^ [b c]", "[a b] $"}
    assert set(language("aab[abc]*|[abc]*aab")[1].units) == {"^ a a b", "a a b $"}
    assert language("[abc]*aab[abc]*")[1].units == ("a a b",)
    assert set(language("[abc]*(aa[abc]*bb|bb[abc]*aa)[abc]*")[1].units) == {"a a", "b b"}


def test_the_empty_language():
    machine = hardwire.parse("dfa none\nalphabet a\nstart q\nq -> q on a")
    assert verify(machine, hardwire.compile(machine, "cnn"), method="prove").max_length is None


@pytest.mark.parametrize("count", [40, pytest.param(3000, marks=pytest.mark.slow)])
def test_every_small_machine_is_compiled_or_refused_with_cause(count):
    rng, kinds = random.Random(0), set()
    for _ in range(count):
        size = rng.randint(2, 5)
        lines = [
            f"{q} -> {rng.randint(max(0, q - 1), size)} on {s}" for q in range(size) for s in "ab"
        ]
        lines += [f"accept {q}" for q in range(size + 1) if rng.random() < 0.5]
        lines += [f"{size} -> {size} on any"]
        machine = hardwire.parse("\n".join(["dfa d", "alphabet a b", "start 0", *lines]))
        try:
            network = hardwire.compile(machine, "cnn")
        except HardwireError as error:
            kinds.add(error.cause.rpartition(": ")[2])
            continue
        kinds.add("readout.weight" in network.tensors)
        assert verify(machine, network, method="prove").max_length is None
        strings = strings_up_to("ab", 6)
        assert Runtime(network).accepts(strings) == list(map(machine.accepts, strings))
    assert kinds == {True, False, "the two have the same k-grams"}


def test_a_refusal_shows_two_strings_with_the_same_k_grams():
    with pytest.raises(HardwireError, match="for every k, it accepts") as refusal:
        language("a*ba*")
    families = re.search("accepts (.*) but rejects (.*):", refusal.value.cause).groups()
    for k in (1, 2, 5):
        yes, no = (f.replace("a^k", "a" * k).replace(" ", "") for f in families)
        assert re.fullmatch("a*ba*", yes)
        assert not re.fullmatch("a*ba*", no)
        grams = [{f"#{s}#"[n : n + k] for n in range(len(s) + 3 - k)} for s in (yes, no)]
        assert grams[0] == grams[1]


def test_other_refusals(monkeypatch):
    with pytest.raises(HardwireError, match="unless its language is regular"):
        hardwire.compile(example("anbn"), "cnn")
    with pytest.raises(HardwireError, match="positions in a CNN's window: 301"):
        language("a{0,300}")
    with pytest.raises(HardwireError, match="150 filters, which bfloat16 would round"):
        hardwire.compile(
            hardwire.parse('regex r\nalphabet a\npattern "a{150,}"'), "cnn", dtype="bfloat16"
        )
    monkeypatch.setattr(limits, "FACTOR_STEPS", limits.Limit(5, "steps"))
    with pytest.raises(limits.LimitError, match="too many steps"):
        language("[abc]*abc[abc]*")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("pattern", ["[abc]*aab", "a[abc]*a|b[abc]*b"])
def test_every_dtype_is_proved_and_runs(pattern, dtype):
    machine, _ = language(pattern)
    network = hardwire.compile(machine, "cnn", dtype=dtype)
    assert first_error(pattern, network, 5) is None
    for arithmetic in (dtype, "real"):
        assert verify(machine, network, method="prove", dtype=arithmetic).max_length is None


@pytest.mark.parametrize("width", [1, 2, 4])
def test_all_ways_to_run_random_weights_agree(width, monkeypatch):
    monkeypatch.setattr("hardwire.networks.model.PIECE_VALUES", 400)
    torch.manual_seed(width)
    tensors = Convolutional(3, 5, width).state_dict()
    metadata = Metadata("cnn", tuple("abc"), "accept", tuple("vwxyz"))
    network = Network(metadata, {name: t.numpy() for name, t in tensors.items()})
    symbols, runtime = torch.randint(3, (4, 20)), Runtime(network)
    expected = torch.stack([stock_logits(tensors, symbols[:, :n]) for n in range(21)], 1)
    assert runtime.prefixes(symbols.numpy(), np.arange(21))[..., 0] == pytest.approx(
        expected, abs=1e-6
    )
    state = runtime.start(4)
    for n in range(6):
        assert runtime.scores(state)[:, 0] == pytest.approx(expected[:, n], abs=1e-6)
        state = runtime.step(state, np.arange(4), symbols[:, n].numpy())
    lengths = torch.tensor([0, 1, 7, 20])
    for stepwise in (False, True):
        module = network.to_torch(stepwise)
        logits = module(symbols, lengths)
        assert torch.allclose(logits, expected[range(4), lengths], atol=1e-6)
        logits.sum().backward()
        assert module.conv.weight.grad.abs().sum() > 0


def test_a_hook_can_silence_a_filter():
    module = language("[abc]*aab[abc]*")[1].to_torch(stepwise=True)
    assert module(torch.tensor([[0, 0, 1]])) > 0
    module.hidden.register_forward_hook(lambda _, __, outputs: -torch.ones_like(outputs))
    assert module(torch.tensor([[0, 0, 1]])) < 0


def test_the_commands(cli):
    assert (
        "proved in float32 for all"
        in cli("compile", "example:tomita4", "--to", "cnn", "-o", "n.pt")[1]
    )
    assert cli("run", "n.pt", "", "1001", "1^5000 0^3")[1].split() == ["accept", "accept", "reject"]
    assert (
        cli("verify", "example:tomita4", "n.pt", "--method", "enumerate", "--max-length", 9)[0] == 0
    )
    assert cli("verify", "example:tomita1", "n.pt", "--method", "search")[0] == 1
    assert cli("verify", "example:tomita4", "n.pt", "--proof", "p")[0] == 0
    assert "z3 agrees" in cli("check-proof", "p", "example:tomita4", "n.pt", "--z3")[1]


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        ([[[0], [0], [0]]], "the output may be wrong"),
        ([[[0, 1], [0], [1]]], "the output may be wrong"),
        ([[[0], [0], []]], "does not fill"),
        ([[[0], [0]]], "does not fill"),
        ([[[0], [0], [4]]], "names no channel"),
        ([], "one pattern for each"),
    ],
)
def test_a_false_certificate_is_rejected(patterns, cause, tmp_path):
    machine, network = language("[abc]*aab[abc]*")
    verify(machine, network, proof=(path := tmp_path / "p"))
    proof = json.loads(path.read_text())
    proof["invariant"]["patterns"] = patterns
    path.write_text(json.dumps(proof))
    with pytest.raises(HardwireError, match=cause):
        check_proof(path, machine, network)


def test_a_proof_reaches_as_far_as_the_network_is_right(tmp_path):
    machine, network = language("[abc]+")[0], language("[abc]{3,}")[1]
    assert verify(machine, network, method="prove").max_length == 0
    assert verify(machine, network, method="prove", min_length=2).verdict == "unknown"
    assert verify(machine, network, method="prove", min_length=3).max_length is None
    assert verify(machine, network, method="prove", errors="false-accepts").max_length is None
    assert (
        verify(machine, network, method="prove", within=language("[abc]*aab")[0]).max_length is None
    )

    machine, network = language("[ab]*")[0], language("a{0,3}(ba{0,3})*")[1]
    path = tmp_path / "p"
    assert verify(machine, network, max_length=3, proof=path).verdict == "proved"
    assert check_proof(path, machine, network, z3=True).max_length == 3
    path.write_text(path.read_text().replace('"max_length":3', '"max_length":4'))
    with pytest.raises(HardwireError, match="may be wrong on a a a a"):
        check_proof(path, machine, network)


def test_a_fault_in_one_window_of_many_is_found():
    symbols = " ".join(f"s{n}" for n in range(40))
    chain = "\n".join(f"{n} -> {n + 1} on s{7 * n + 1}" for n in range(6))
    others = "\n".join(f"{n} -> 1 on s1\n{n} -> 0 on else" for n in range(1, 6))
    head = f"dfa d\nalphabet {symbols}\nstart 0\naccept 0 1 2 3 4 5"
    machine = hardwire.parse(f"{head}\n{chain}\n0 -> 0 on else\n{others}")
    network = hardwire.compile(machine, "cnn")
    assert verify(machine, network, method="prove").max_length is None
    faulty = edited(network, lambda tensors: tensors["conv.weight"][0, 5, 2:3].fill(0))
    verdict = verify(machine, faulty, method="prove")
    assert verdict.max_length == 5
    assert "may be wrong" in verdict.detail
    assert faulty.accepts("s1 s8 s5 s22 s29 s36") != machine.accepts("s1 s8 s5 s22 s29 s36")


def test_rounding_and_overflow_are_not_proved_away():
    machine, network = language("[abc]*aab[abc]*")

    def shifted(by):
        def shift(tensors):
            tensors["conv.weight"][0, :, 0] += by
            tensors["conv.weight"][0, :, 2] -= by

        return edited(network, shift)

    assert verify(machine, shifted(2.0**28), method="prove", dtype="real").max_length is None
    assert verify(machine, shifted(2.0**28), method="prove").verdict == "unknown"
    huge = edited(network, lambda tensors: tensors["conv.weight"].__imul__(1e37))
    assert "overflow" in verify(machine, huge, method="prove").detail


@pytest.mark.parametrize("count", [12, pytest.param(600, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("pattern", "dtype"),
    [
        ("(ab)*", "float32"),
        ("[abc]*aab", "bfloat16"),
        ("a[abc]*a|b[abc]*b", "float16"),
        ("a*|b*|c*", "float32"),
    ],
)
def test_mutants_are_never_proved_past_an_error(pattern, dtype, count):
    machine, rng, proved, erring = language(pattern)[0], random.Random(0), 0, 0
    original = hardwire.compile(machine, "cnn", dtype=dtype)
    for _ in range(count):
        network = original
        for _ in range(rng.randint(1, 4)):
            network = mutant(network, rng)
        reach = verify(machine, network, method="prove").max_length
        proved += reach is None
        if (error := first_error(pattern, network, 5 if count < 100 else 7)) is not None:
            erring += 1
            assert reach is not None
            assert reach < error
    print(f"{proved} proved and {erring} wrong of {count}")
    assert proved
    assert erring


@pytest.mark.parametrize(
    "files",
    [
        "16.16.SL*",
        "*/SL.4.2.3*",
        *(pytest.param(f"**/*{c}.*", marks=pytest.mark.slow) for c in ("SL", ".LT")),
    ],
)
def test_the_corpus(files):
    paths = [p for p in corpus("att").glob(files) if p.suffix == ".att" and "TSL" not in p.name]
    assert paths
    for path in paths:
        machine = hardwire.load(path)
        network = hardwire.compile(machine, "cnn")
        assert verify(machine, network, method="prove").max_length is None
        filters, _, width = network.tensors["conv.weight"].shape
        print(f"{path.stem}: {len(machine.states)} states, {filters} filters, window {width}")
        for labelled in path.parent.glob(f"{path.stem}_Test*.txt"):
            rows = [line.split("\t") for line in labelled.read_text().splitlines()]
            answers = Runtime(network).accepts([tuple(string) for string, _ in rows])
            assert answers == [label == "TRUE" for _, label in rows]
