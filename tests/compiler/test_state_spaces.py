"""Mamba and the delta rule. This is the one quick file that imports transformers, which is slow."""

import json
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import hardwire
from hardwire import HardwireError
from hardwire.networks.architectures import deltanet
from hardwire.networks.io.folders import FolderReading, pretrained_network
from hardwire.networks.io.storage import save_network
from hardwire.verify import check_proof, verify
from hardwire.verify.schedule import Schedule

from support import floats
from support.cascades import bounded_dyck, cups_text, random_dfa, star_free_dfas
from support.common import ROOT, example
from support.wrong import mutant

pytestmark = pytest.mark.filterwarnings("ignore:.*unreachable")
DTYPES = ("float32", "bfloat16")
QUICK = [("mamba", "tomita4", "bfloat16"), ("deltanet", "parity", "float32")]


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def full_cases():
    star_free = [*map(example, ["flip-flop", "tomita1", "tomita2", "tomita4", "tomita7"])]
    star_free += [
        hardwire.parse(bounded_dyck(5)),
        *star_free_dfas(4, 5),
        *star_free_dfas(2, 4, "abc"),
    ]
    permuting = [example("parity"), example("group/Z5"), hardwire.parse(cups_text(5))]
    others = [*map(example, ["flip-flop", "tomita3", "group/Z6", "group/S3"]), random_dfa(5, 4)]
    return [("mamba", m) for m in star_free] + [("deltanet", m) for m in permuting + others]


def table_of(machine):
    """The machine as it is written, as plain data."""
    moves = {state: {} for state in machine.states}
    for move in machine.moves:
        moves[move.source][move.symbol] = move.target
    answers = {accept.state: accept.output or "accept" for accept in machine.accepting}
    dead = None if machine.outputs else "reject"
    return {"start": machine.starts[0], "moves": moves, "answers": answers, "dead": dead}


@torch.no_grad()
def errs(machine, network, strings):
    """Whether the stock model is wrong on a prefix of one of these strings of symbols' numbers."""
    table, names = table_of(machine), network.logit_names or ("reject", "accept")
    said = network.to_torch(prefixes=True)(torch.tensor(strings)).float().argmax(2).tolist()
    for string, winners in zip(strings, said, strict=True):
        state = table["start"]
        for symbol, winner in zip([*string, 0], winners, strict=True):
            if table["answers"].get(state, table["dead"]) not in (None, names[winner]):
                return True
            state = table["moves"].get(state, {}).get(machine.alphabet[symbol])
    return False


def random_strings(machine, count, length):
    return np.random.default_rng(0).integers(len(machine.alphabet), size=(count, length)).tolist()


@pytest.mark.parametrize(("target", "name", "dtype"), QUICK)
def test_a_folder_is_written_read_back_and_proved(cli, tmp_path, target, name, dtype):
    folder, proof, machine = tmp_path / "new" / "model", tmp_path / "proof", f"example:{name}"
    assert (
        cli("compile", machine, "--to", target, "--dtype", dtype, "-o", folder, "--no-proof")[0]
        == 0
    )
    files = sorted(path.name for path in folder.iterdir())
    assert files == ["config.json", "hardwire.json", "model.safetensors"]
    verdict = verify(example(name), network := hardwire.load(folder), method="prove", proof=proof)
    assert (verdict.verdict, verdict.max_length, verdict.dtype) == ("proved", None, dtype)
    assert "cache" in verdict.assumed["recurrence"]
    assert check_proof(proof, example(name), network).verdict == "proved"
    assert network.units[0].startswith("level 0: ")


@pytest.mark.parametrize(("target", "name"), [("mamba", "tomita7"), ("deltanet", "tomita3")])
def test_the_stock_model_agrees_and_a_counterexample_is_replayed(transformers, target, name):
    network = hardwire.compile(machine := example(name), to=target)
    assert not errs(machine, network, random_strings(machine, 40, 9))
    verdict = verify(other := example("tomita4"), network)
    assert network.accepts(verdict.counterexample) != other.accepts(verdict.counterexample)


def test_a_trace_shows_where_the_ball_is(transformers):
    network = hardwire.compile(machine := example("parity"), to="deltanet")
    steps = hardwire.trace(machine, network, "1 0 1").to_json()["steps"]
    assert [step["network"]["on"] for step in steps] == [
        [f"level 0: ball 0 at {n}"] for n in "0110"
    ]


def stock_config(transformers, target):
    sizes = {"vocab_size": 5, "hidden_size": 6, "num_hidden_layers": 2}
    if target == "mamba":
        return transformers.MambaConfig(**sizes, state_size=3, conv_kernel=3, use_bias=True)
    heads = {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "num_attention_heads": 1}
    heads |= {"linear_key_head_dim": 3, "linear_value_head_dim": 2, "linear_conv_kernel_dim": 3}
    return transformers.OlmoHybridConfig(
        **sizes, **heads, intermediate_size=7, pad_token_id=None, eos_token_id=None
    )


@pytest.mark.parametrize("target", ["mamba", "deltanet"])
@torch.no_grad()
def test_the_graph_of_a_saved_model_computes_what_that_does(transformers, tmp_path, target):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(stock_config(transformers, target)).eval()
    for name, tensor in model.named_parameters():
        tensor.normal_(std=0 if name.startswith("model.layers.1.") else 0.6)
    model.save_pretrained(tmp_path)
    tokens, outputs = {"a": [1], "b": [2, 4, 3]}, [None, "accept", None, "reject", None]
    reading = {
        "format": 1,
        "head": "accept",
        "before": [0, 2],
        "tokens": tokens,
        "outputs": outputs,
    }
    (tmp_path / "hardwire.json").write_text(json.dumps(reading))
    network = hardwire.load(tmp_path)
    for string in "", "b", "abbaab":
        ids = torch.tensor([[0, 2, *(token for symbol in string for token in tokens[symbol])]])
        stock, symbols = model(ids).logits[0, -1, [3, 1]].numpy(), [*map("ab".index, string)]
        assert floats.logits(network, symbols) == pytest.approx(stock, abs=1e-4)
        ours = network.to_torch()(torch.tensor([symbols], dtype=torch.long))[0]
        assert ours.numpy() == pytest.approx(stock, abs=1e-5)


@pytest.mark.parametrize("old", [("OlmoHybridForCausalLM", None), ("__version__", "5.3.0")])
def test_a_missing_model_is_named(transformers, monkeypatch, old):
    network = hardwire.compile(example("parity"), to="deltanet")
    monkeypatch.setitem(vars(sys.modules["transformers"]), *old)
    with pytest.raises(HardwireError, match="has no OlmoHybridForCausalLM"):
        network.accepts("1")
    assert verify(example("parity"), network, method="prove", dtype="float64").verdict == "unknown"


@pytest.mark.parametrize(
    ("machine", "options", "message"),
    [
        ("parity", {}, "repeating 1 cycles through the states even -> odd -> even.*negative eigen"),
        ("anbn", {}, "cannot take a machine with one counter"),
        ("tomita1", {"head": "next"}, "heads `accept` and `class`"),
        ("tomita1", {"dtype": "float16"}, "float32 and bfloat16"),
    ],
)
def test_what_has_no_construction_is_refused(machine, options, message):
    with pytest.raises(HardwireError, match=message):
        hardwire.compile(example(machine), to="mamba", **options)


def test_nothing_is_overwritten(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for output, message in [(".", "exists"), ("notes", "exists"), ("m.pt", "as a folder")]:
        code, _, error = cli("compile", "example:tomita1", "--to", "mamba", "-o", tmp_path / output)
        assert code == 2
        assert message in error
    assert cli("compile", "example:parity", "--to", "mamba", "-o", tmp_path / "model")[0] == 2
    with pytest.raises(HardwireError, match="exists"):
        hardwire.compile(example("tomita1"), to="mamba").save(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes", "mine")]


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config", {"model_type": "gpt2"}, "model_type"),
        ("config", {"hidden_size": "wide"}, "bad config.json"),
        ("config", {"layer_norm_epsilon": float("nan")}, "NaN or infinite"),
        ("config", {"state_size": 2}, "has shape"),
        ("config", {"dtype": "bfloat16"}, "but the weights are float32"),
        ("config", {"tie_word_embeddings": True}, "tensors differ"),
        ("config", {"auto_map": {"AutoModel": "code.Model"}}, "auto_map"),
        ("config", {"is_causal": False}, "is_causal"),
        ("config", {"rope_theta": 5e5}, "rope_theta"),
        ("hardwire", {"format": 2}, "bad hardwire.json"),
        ("hardwire", {"after": [0]}, "unknown field `after`"),
        ("hardwire", {"before": []}, "need tokens"),
        ("hardwire", {"tokens": {"0": [99], "1": [1]}}, "need tokens"),
        ("hardwire", {"outputs": ["accept"]}, "names 1 logits"),
    ],
)
def test_a_folder_that_does_not_add_up_is_refused(tmp_path, file, changes, message):
    save_network(hardwire.compile(example("tomita1"), to="mamba"), tmp_path)
    path = tmp_path / f"{file}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(HardwireError, match=message):
        hardwire.load(tmp_path)


@pytest.mark.parametrize(
    ("target", "changes"),
    [
        ("mamba", {"hidden_act": "tanh"}),
        ("mamba", {"use_mambapy": True}),
        ("deltanet", {"linear_allow_neg_eigval": False}),
        ("deltanet", {"rope_parameters": {"rope_theta": 0}}),
    ],
)
def test_another_computation_is_not_proved(tmp_path, target, changes):
    machine = example("tomita1" if target == "mamba" else "parity")
    hardwire.compile(machine, to=target).save(tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    assert verify(machine, hardwire.load(tmp_path), method="prove", time=1).verdict != "proved"


def test_the_context_that_rotations_scale_by_reaches_the_module(tmp_path):
    hardwire.compile(example("parity"), to="deltanet").save(tmp_path)
    path, changes = tmp_path / "config.json", {"max_position_embeddings": 8, "is_causal": True}
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    assert json.loads(hardwire.load(tmp_path).layout.folder.config)["max_position_embeddings"] == 8


def test_a_key_that_may_overflow_float16_in_its_norm_is_not_proved():
    """It accepts if the key 256 is normalized to 1, and not if its square is infinite."""
    heads = "num_attention_heads", "num_key_value_heads", "linear_num_key_heads"
    sizes = "hidden_size", "intermediate_size", "linear_key_head_dim", "linear_value_head_dim"
    config = deltanet.Config(
        **dict.fromkeys((*heads, *sizes, "linear_num_value_heads", "linear_conv_kernel_dim"), 1),
        vocab_size=2,
        num_hidden_layers=2,
        layer_types=("linear_attention", "full_attention"),
    )
    tensors = {
        name: np.full(shape, "layers.1" not in name and "mlp" not in name, np.float32)
        for name, shape in deltanet.DeltaNet().all_shapes(config).items()
    }
    for part, weight in ("k", 256), ("a", 256), ("o", -8):
        tensors[f"model.layers.0.linear_attn.{part}_proj.weight"][:] = weight
    tensors["lm_head.weight"][1] = -1
    reading = FolderReading(1, "accept", (0,), {"a": (1,)}, ("reject", "accept"))
    network = pretrained_network("deltanet", config, reading, tensors)
    machine = hardwire.parse('regex all\nalphabet a\npattern "a*"')
    assert verify(machine, network, method="prove", dtype="bfloat16").verdict == "proved"
    assert "a key's norm" in verify(machine, network, method="prove", dtype="float16").detail


def test_attention_and_float64_are_not_proved():
    network = hardwire.compile(machine := example("parity"), to="deltanet")
    assert "float64" in verify(machine, network, method="prove", dtype="float64").detail
    name = "model.layers.2.self_attn.o_proj.weight"
    attending = replace(network, tensors={**network.tensors, name: network.tensors[name] + 1})
    assert "attention" in verify(machine, attending, method="prove").detail


def test_a_permutation_takes_as_few_tokens_as_swaps(tmp_path):
    hardwire.compile(hardwire.parse(cups_text(4)), to="deltanet").save(tmp_path)
    tokens = json.loads((tmp_path / "hardwire.json").read_text())["tokens"]
    assert [len(tokens[p]) for p in ("p0123", "p0321", "p1032", "p1203", "p1230")] == [
        1,
        1,
        2,
        2,
        3,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_stock_code_alone_agrees_in_one_pass_and_from_a_cache(transformers, tmp_path, dtype):
    cases = []
    for n, (target, machine) in enumerate(full_cases()):
        hardwire.compile(machine, to=target, dtype=dtype).save(folder := tmp_path / str(n))
        cases.append(table_of(machine) | {"folder": str(folder), "dtype": dtype, "long": 200})
    (path := tmp_path / "cases.json").write_text(json.dumps(cases))
    script = ROOT / "tests/support/transformers_oracle.py"
    run = subprocess.run([sys.executable, "-P", script, path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
    assert min(json.loads(run.stdout)) > 1000


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_is_proved_for_all_lengths(tmp_path, dtype):
    for target, machine in full_cases():
        network, proof = hardwire.compile(machine, to=target, dtype=dtype), tmp_path / "proof"
        verdict = verify(machine, network, method="prove", proof=proof, time=300)
        assert (verdict.verdict, verdict.max_length) == ("proved", None), (target, machine)
        assert check_proof(proof, machine, network).verdict == "proved"


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("target", "name"), [("mamba", "tomita4"), ("deltanet", "parity")])
def test_no_mutant_is_proved_past_an_error(transformers, monkeypatch, target, name, dtype):
    # The later stages go on until the time is up, and add nothing to exact steps.
    monkeypatch.setattr(Schedule, "prove", lambda self: [self._prover.prove])
    monkeypatch.setattr("hardwire.verify.driver.sample_late", lambda *_, **__: None)
    original, rng = (
        hardwire.compile(machine := example(name), to=target, dtype=dtype),
        random.Random(0),
    )
    strings, outcomes = random_strings(machine, 16, 80), set()
    for _ in range(20):
        network = mutant(original, rng)
        verdict = verify(machine, network, method="prove")
        reach = 80 if verdict.max_length is None else min(verdict.max_length, 80)
        assert reach < 1 or not errs(machine, network, [string[:reach] for string in strings])
        outcomes.add((verdict.verdict == "proved", errs(machine, network, strings)))
    assert {(True, False), (False, True)} <= outcomes
