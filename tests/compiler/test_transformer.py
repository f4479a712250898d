"""The `transformer` target: its languages, its refusals, its module and its files."""

import math
import random
from collections import Counter
from dataclasses import replace

import msgspec
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import hardwire
from hardwire.base.strings import parse_string
from hardwire.networks.metadata import Attention, Metadata
from hardwire.networks.modules import transformer as modules
from hardwire.networks.runtime import Runtime

from support.common import edited, example, strings_up_to
from support.counting_languages import LANGUAGES, machine, near_boundary, parsed, transformer


def assert_right(name, strings, dtype="float32"):
    expected = [LANGUAGES[name].has("".join(string)) for string in strings]
    assert Runtime(transformer(name, dtype)).accepts(list(map(tuple, strings))) == expected
    return expected


@pytest.mark.parametrize("name", LANGUAGES)
def test_right_on_all_short_strings_and_masked_only_if_need_be(name):
    alphabet = machine(name).alphabet
    assert len(set(assert_right(name, strings_up_to(alphabet, 12 - 2 * len(alphabet))))) == 2
    assert transformer(name).metadata.attention.causal == LANGUAGES[name].causal


@pytest.mark.parametrize("name", ["majority", "equal counts", "dyck1", "anbn"])
def test_right_at_length_1000_next_to_the_boundary(name):
    strings = near_boundary(name, 1000, random.Random(0), 6)
    assert len(set(assert_right(name, strings))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", LANGUAGES)
def test_right_on_every_string_to_a_greater_length_and_as_far_as_compiled(name):
    alphabet = machine(name).alphabet
    assert_right(name, strings_up_to(alphabet, {2: 14, 3: 9, 4: 7}[len(alphabet)]))
    for length in (1000, transformer(name).metadata.max_length):
        assert len(set(assert_right(name, near_boundary(name, length, random.Random(1), 40)))) == 2


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "float16"])
def test_other_dtypes_are_right_as_far_as_they_are_compiled_for(dtype):
    for name in ("majority", "anbn"):
        length = min(200, transformer(name, dtype).metadata.max_length)
        assert_right(name, near_boundary(name, length, random.Random(0), 8), dtype)


def test_a_mask_can_be_asked_for():
    network = hardwire.compile(machine("majority"), "transformer", mask="causal")
    assert network.metadata.attention.causal
    assert [network.accepts(s) for s in ("", "1", "10", "011")] == [False, True, False, True]
    with pytest.raises(hardwire.HardwireError, match="only a transformer has a mask"):
        hardwire.compile(machine("majority"), "lstm", mask="none")
    with pytest.raises(hardwire.HardwireError, match="unknown mask"):
        hardwire.compile(machine("majority"), "transformer", mask="future")


@pytest.mark.parametrize("name", ["anbn", "anbncn", "dyck1", "dyck2", "tomita3"])
def test_without_a_mask_the_refusal_shows_two_permutations(name):
    with pytest.raises(hardwire.HardwireError, match="it sees no order") as refusal:
        hardwire.compile(example(name), "transformer", mask="none")
    pair = refusal.value.cause.split("but ")[1].removesuffix(" is not")
    yes, no = (
        parse_string(text, example(name).alphabet)
        for text in pair.split(" is accepted and its permutation ")
    )
    assert Counter(yes) == Counter(no)
    assert example(name).accepts(yes)
    assert not example(name).accepts(no)


COUNTER = "counter c; alphabet a b; counters n; start q; accept q if n == 0; q -> q on a do n += 1"


@pytest.mark.parametrize(
    ("source", "mask", "why"),
    [
        ("parity", "none", "accepts in odd from one that rejects in even"),
        ("parity", None, "accepts in odd from one that rejects in even"),
        ("dyck2", None, "its stack is more than a count"),
        (f"{COUNTER}; q -> q on b do n = 0", None, "n is reset"),
        (
            f"{COUNTER}; q -> q on b if n > 0 do n -= 1; q -> q on b if n == 0",
            "causal",
            r"(?s)depends on more than the symbol.*b if n > 0.*b if n == 0",
        ),
    ],
)
def test_a_refusal_says_where_only_a_construction_is_lacking(source, mask, why):
    refused = parsed(source) if ";" in source else example(source)
    with pytest.raises(hardwire.HardwireError, match=why) as refusal:
        hardwire.compile(refused, "transformer", mask=mask)
    assert "though one may exist" in refusal.value.cause


def test_a_dtype_too_coarse_for_the_steps_is_refused():
    with pytest.raises(hardwire.HardwireError, match="bfloat16 is too coarse"):
        hardwire.compile(
            parsed(f"{COUNTER}; q -> q on b do n -= 99"), "transformer", dtype="bfloat16"
        )


def by_stock_modules(tensors, symbols, heads, causal):
    """One string's logits, from the documented tensors and nothing of Hardwire's."""

    def loaded(module, prefix):
        module.load_state_dict({k[len(prefix) :]: v for k, v in tensors.items() if prefix in k})
        return module

    x = tensors["embedding.weight"][torch.tensor([-1, *symbols])]
    width, future = x.shape[1], torch.ones(len(x), len(x), dtype=torch.bool).triu(1)
    for k in range(sum(name.endswith("in_proj_bias") for name in tensors)):
        inner = len(tensors[f"layers.{k}.mlp.0.bias"])
        attention = loaded(nn.MultiheadAttention(width, heads), f"layers.{k}.attention.")
        mlp = nn.Sequential(nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width))
        x = x + attention(x, x, x, attn_mask=future if causal else None)[0]
        x = x + loaded(mlp, f"layers.{k}.mlp.")(x)
    return loaded(nn.Linear(width, 1), "readout.")(x[-1 if causal else 0])


@pytest.mark.parametrize("suffix", ["safetensors", "pt"])
def test_a_file_reads_back_and_runs_on_stock_modules(suffix, tmp_path):
    transformer("anbn").save(path := tmp_path / f"net.{suffix}")
    assert hardwire.load(path).metadata == transformer("anbn").metadata
    assert hardwire.load(path).accepts("a^5 b^5")
    tensors = load_file(path) if suffix == "safetensors" else torch.load(path)
    for string in strings_up_to((0, 1), 4):
        expected = LANGUAGES["anbn"].has("".join("ab"[n] for n in string))
        assert (by_stock_modules(tensors, string, 1, True) > 0) == expected


@pytest.mark.parametrize("causal", [False, True])
def test_any_weights_run_as_on_stock_modules_padded_and_in_pieces(causal, monkeypatch):
    torch.manual_seed(0)
    tensors = modules.Transformer(3, 8, heads=2, layers=3, inner=5, causal=causal).state_dict()
    metadata = Metadata(
        "transformer", tuple("abc"), "accept", tuple("12345678"), attention=Attention(2, causal)
    )
    network = hardwire.Network(metadata, {k: v.numpy() for k, v in tensors.items()})
    symbols, lengths = torch.randint(3, (4, 9)), [9, 0, 4, 1]
    expected = torch.cat(
        [by_stock_modules(tensors, s[:n], 2, causal) for s, n in zip(symbols, lengths, strict=True)]
    )
    symbols[2, 4:] = -100
    monkeypatch.setattr(modules, "_LEAST_PIECE", 3)
    monkeypatch.setattr(modules, "_PIECE_SCORES", 1)
    for stepwise in (False, True):
        torch.testing.assert_close(network.to_torch(stepwise)(symbols, lengths), expected)


def test_hooks_read_the_pattern_and_patch_the_stream():
    network, patterns, streams = transformer("dyck1"), [], []
    module, early = network.to_torch(stepwise=True), torch.tensor([[1, 0]])  # ) (
    module.layers[0].attention.register_forward_hook(lambda _, __, out: patterns.append(out[1]))
    module.hidden.register_forward_hook(lambda _, __, stream: streams.append(stream))
    assert module(early) < 0
    torch.testing.assert_close(patterns[0][0, 0, 1], torch.tensor([0.5, 0.5, 0]))
    fatal = network.units.index("fatal if open <= -1")
    assert (streams[1][0, :, fatal] > 0).tolist() == [False, True, False]
    module.hidden.register_forward_hook(lambda _, __, x: x.index_fill(2, torch.tensor(fatal), 0))
    assert module(early) > 0


def test_a_file_with_impossible_parts_is_refused():
    network = transformer("dyck1")
    for attention in (None, Attention(math.factorial(9), True)):
        with pytest.raises(hardwire.HardwireError, match="divides the width"):
            replace(
                network, metadata=msgspec.structs.replace(network.metadata, attention=attention)
            )
    with pytest.raises(hardwire.HardwireError, match=r"layers.1.attention.in_proj_bias is missing"):
        edited(network, lambda tensors: tensors.pop("layers.1.attention.in_proj_bias"))
