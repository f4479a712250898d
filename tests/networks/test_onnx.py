"""ONNX files: ours in onnxruntime alone and under every method, and other programs'."""

import json
import os
import random
import sys
import warnings
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from torch import nn

import hardwire
from hardwire import HardwireError, HardwireWarning, Network
from hardwire.networks import dtypes
from hardwire.networks.metadata import Attention, Metadata
from hardwire.networks.modules.feedforward import Feedforward
from hardwire.networks.modules.transformer import Transformer
from hardwire.networks.runtime import Runtime
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow
from hardwire.verify.selftest.assumptions import measure
from hardwire.verify.smt.symbolic import Symbolic

from support import counting_languages, naive
from support.common import ROOT, assert_agrees, compiled, example, strings_up_to
from support.languages import LANGUAGES, PAIRS
from support.wrong import mutant

TABLE = {name: language for name, (language, _) in LANGUAGES.items()} | {
    "local": naive.Pattern("a{0,3}(ba{0,3})*"),
    "testable": naive.Pattern("a[ab]*a|b[ab]*b"),
}
MORE_PAIRS = [("local", "cnn"), ("testable", "cnn")]


class Plain:
    """Runs a file with none of our code."""

    def __init__(self, path):
        onnx.checker.check_model(path, full_check=True)
        self.session = onnxruntime.InferenceSession(path)
        metadata = json.loads(self.session.get_modelmeta().custom_metadata_map["hardwire"])
        self.alphabet = metadata["alphabet"]

    def __call__(self, symbols, output="logit"):
        return self.session.run([output], {"symbols": np.asarray(symbols, np.int64)})[0]

    def accepts(self, strings):
        return [bool(self([[*map(self.alphabet.index, s)]])[0] > 0) for s in strings]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def stored(network, path):
    network.save(path)
    return hardwire.load(path)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        pair if n % 7 == 0 or pair in MORE_PAIRS else pytest.param(*pair, marks=pytest.mark.slow)
        for n, pair in enumerate(PAIRS + MORE_PAIRS)
    ],
)
def test_the_table_of_languages(name, target, path):
    machine = hardwire.parse(TABLE[name].text)
    network = stored(hardwire.compile(machine, target), path)
    assert_agrees(TABLE[name], Plain(path))
    verdict = verify(machine, network, method="prove")
    assert verdict.verdict == "proved", verdict.detail
    assert verdict.assumed["runtime"].startswith("onnxruntime")


def assert_same_logits(network, path):
    loaded, module = stored(network, path), network.to_torch()
    plain, output = Plain(path), "logit" if network.logit_count == 1 else "logits"
    for shape in [(3, 0), (1, 1), (4, 9)]:
        symbols = torch.randint(len(network.alphabet), shape)
        assert plain(symbols, output) == pytest.approx(module(symbols).detach().numpy(), abs=1e-5)
    assert len(plain(np.zeros((0, 5)), output)) == 0
    ours, theirs = Runtime(loaded), Runtime(network)
    state = ours.step(ours.start(), np.zeros(2, int), np.arange(2))
    assert ours.scores(state) == pytest.approx(theirs.whole(np.arange(2)[:, None]), abs=1e-5)
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize("kind", ["RNN", "relu", "GRU", "LSTM"])
@pytest.mark.parametrize("ways", ["forward", "ends", "last"])
def test_random_stacked_layers_match_torch(kind, ways, path):
    torch.manual_seed(0)
    both, options = ways != "forward", {"nonlinearity": "relu"} if kind == "relu" else {}
    operator = kind.replace("relu", "RNN")
    rnn = getattr(nn, operator)(5, 3, 2, bidirectional=both, **options)
    h0, c0 = torch.randn(2, 2 + 2 * both, 3)
    readout = nn.Sequential(nn.Linear(3 + 3 * both, 4), nn.ReLU(), nn.Linear(4, 1 + both))
    wiring = {"before": [0], "after": [1, 0]} if kind == "GRU" else {}
    network = hardwire.from_torch(
        rnn, readout, nn.Embedding(4, 5), h0, c0 if kind == "LSTM" else None,
        inputs=[None, None, "b", "a"], read_at=ways if both else "ends", **wiring,
    )  # fmt: skip
    assert operator in assert_same_logits(network, path)


def made(module, architecture, units, head="accept", **metadata):
    tensors = {name: t.numpy() for name, t in module.state_dict().items()}
    names = tuple(map(str, range(units)))
    return Network(Metadata(architecture, ("a", "b"), head, names, **metadata), tensors)


@pytest.mark.parametrize("depth", [None, 2])
def test_a_soft_stack_matches_torch(depth, path):
    torch.manual_seed(0)
    network = made(hardwire.StackRNN(2, 4, 3), "stack-rnn", 4).rewired(stack_depth=depth)
    assert "Loop" in assert_same_logits(network, path)


def test_a_feedforward_next_head_matches_torch(path):
    torch.manual_seed(0)
    module = Feedforward(2, 3, 4, 5, 2, nn.Linear(5, 3))
    assert_same_logits(made(module, "feedforward", 10, "next"), path)


def test_the_commands(cli):
    assert "proved in float32" in cli("compile", "example:anbn", "-o", "n.onnx")[1]
    assert cli("run", "n.onnx", "", "a^90000 b^90000", "aab")[1].split()[1:] == ["accept", "reject"]
    status, out, _ = cli(
        "verify", "example:anbn", "n.onnx", "--method", "enumerate", "--max-length", 8
    )
    assert (status, "onnxruntime on this CPU" in out) == (0, True)
    assert cli("verify", "example:anb2n", "n.onnx", "--method", "search")[0] == 1
    assert cli("verify", "example:anbn", "n.onnx", "--proof", "p")[0] == 0
    assert "onnxruntime or torch" in cli("check-proof", "p", "example:anbn", "n.onnx")[1]
    assert "runs in float32" in cli("verify", "example:anbn", "n.onnx", "--dtype", "float16")[2]
    assert (
        "holds float32" in cli("compile", "example:anbn", "--dtype", "float64", "-o", "m.onnx")[2]
    )
    assert not os.path.exists("m.onnx")


def test_the_same_network_gives_the_same_bytes(path):
    again = path.with_name("again.onnx")
    stored(compiled("dyck2"), path).save(again)
    assert path.read_bytes() == again.read_bytes()


def test_z3_agrees_on_a_gru(path):
    network, proof = stored(compiled("parity", "gru"), path), path.with_name("p")
    assert verify(example("parity"), network, proof=proof)
    assert "z3 agrees" in check_proof(proof, example("parity"), network, z3=True).detail


@pytest.mark.parametrize("target", ["gru", "srnn"])
def test_a_network_that_is_wrong_only_in_onnxruntime(target, path):
    """It accepts everything unless its one tanh passes 1, which torch's never does."""
    everything = hardwire.parse("dfa all\nalphabet a\nstart q\naccept q\nq -> q on a")
    rnn, readout = (nn.GRU if target == "gru" else nn.RNN)(1, 1), nn.Linear(1, 1)
    with torch.no_grad():
        for weight in rnn.parameters():
            weight.zero_()
        rnn.bias_ih_l0[:] = torch.tensor([200, -200, 50] if target == "gru" else [8.5])
        readout.weight[:], readout.bias[:] = -(2**22), 2**22 + 1
    network = hardwire.from_torch(rnn, readout)
    if target == "gru":
        proof = path.with_name("p")
        assert verify(everything, network, proof=proof).verdict == "proved"
        assert verify(everything, stored(network, path)).counterexample == ("a",)
        with pytest.raises(HardwireError, match="rejected"):
            check_proof(proof, everything, hardwire.load(path))
    assert verify(everything, stored(network, path), method="prove").max_length == 0


@np.errstate(all="ignore")
def test_a_forget_gate_past_one_may_overflow():
    kernel, one = Intervals(dtypes.ONNX), Box(np.ones(1), np.ones(1))
    unbounded, nearly = (
        Box(np.zeros(1), np.full(1, np.inf)),
        Box(np.full(1, 17.0), np.full(1, 17.0)),
    )
    assert kernel.accumulate(one, unbounded, one).lo == 1
    with pytest.raises(MayOverflow):
        kernel.accumulate(kernel.sigmoid(nearly), unbounded, one)


@pytest.mark.parametrize("gate", [-(2.0**-20), 1 + 2.0**-20])
def test_a_blend_whose_gate_leaves_its_range_passes_both_its_values(gate):
    gates, values = Box(*np.full((2, 1), gate)), Box(-np.ones(1), np.ones(1))
    reach = abs(gate) + abs(1 - gate)
    box = Intervals(dtypes.ONNX_GRU).blend(gates, values, values)
    domain = Symbolic(dtypes.ONNX_GRU)
    value = domain.blend(domain.number(gate), domain.given(-1, 1), domain.given(-1, 1))
    assert all(x.lo <= -reach and reach <= x.hi < 1.00001 for x in (box, value))


def test_selftest_shows_that_torchs_assumptions_fail_in_onnxruntime():
    bold = replace(dtypes.DTYPES["float32"], runtime="onnxruntime")
    assert next(m for m in measure(bold) if m.failures).what.startswith("tanh")


@pytest.mark.parametrize(
    ("name", "target", "count"),
    [("tomita3", "gru", 4)]
    + [
        pytest.param(*pair, 100, marks=pytest.mark.slow)
        for pair in [
            ("tomita3", "gru"),
            ("anbn", "lstm"),
            ("dyck1", "stack-rnn"),
            ("tomita4", "cnn"),
        ]
    ],
)
def test_mutants_are_never_proved_past_an_error(name, target, count, path):
    machine, rng, outcomes = example(name), random.Random(1), []
    strings = strings_up_to(machine.alphabet, 8)
    strings += [(machine.alphabet[0],) * 200 + (machine.alphabet[1],) * n for n in (199, 200, 201)]
    labels = list(map(machine.accepts, strings))
    for _ in range(count):
        network = stored(mutant(mutant(compiled(name, target), rng), rng), path)
        reach = verify(machine, network, method="prove").max_length
        answers = zip(strings, Plain(path).accepts(strings), labels, strict=True)
        errors = [len(string) for string, answer, label in answers if answer != label]
        assert not errors or (reach is not None and reach < errors[0])
        outcomes.append(bool(errors))
    print(f"{sum(outcomes)} wrong of {count}")
    assert any(outcomes)


def rewritten(path, edit, network=None):
    (network or compiled("parity")).save(path)
    edit(model := onnx.load(path))
    path.write_bytes(model.SerializeToString())
    return hardwire.load(path)


def _node(model, operator):
    return next(node for node in model.graph.node if node.op_type == operator)


def _relabel(model):
    entry = model.metadata_props[0]
    entry.value = entry.value.replace('"srnn"', '"relu"')


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        (lambda m: setattr(m.graph.node[-1], "op_type", "Neg"), "refuted"),
        (
            lambda m: _node(m, "RNN").attribute.append(helper.make_attribute("clip", 0.01)),
            "refuted",
        ),
        (lambda m: setattr(m.opset_import[0], "version", 16), "checked"),
        (_relabel, "checked"),
    ],
)
def test_metadata_is_not_believed(edit, verdict, path):
    with pytest.warns(HardwireWarning, match="not the graph that its metadata describes"):
        subject = rewritten(path, edit)
    assert verify(example("parity"), subject, min_length=1, max_length=5).verdict == verdict
    assert verify(example("parity"), subject, method="prove").verdict == "unknown"


def test_edited_weights_are_judged_as_they_are(path):
    def negate(model):
        model.doc_string = "a remark changes nothing"
        tensor = next(t for t in model.graph.initializer if t.name == "readout.weight")
        tensor.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(tensor), tensor.name))

    network = rewritten(path, negate)
    assert isinstance(network, Network)
    assert verify(example("parity"), network).verdict == "refuted"


def _outside(tensor):
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")


def _body(model):
    return _node(model, "Loop").attribute[0].g


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: _outside(m.graph.initializer[0]), "kept in another file"),
        (lambda m: _outside(_body(m).node[0].attribute[0].t), "kept in another file"),
        (lambda m: setattr(_body(m).node[-1], "domain", "com.example"), "not a standard"),
        (lambda m: setattr(m.graph.node[-1], "op_type", "RandomNormalLike"), "random"),
        (lambda m: m.ClearField("graph"), "not a whole ONNX file"),
    ],
)
def test_files_that_are_refused_unrun(edit, cause, path):
    def edit_body_or_graph(model):
        _body(model).node.sort(key=lambda node: node.op_type != "Constant")
        edit(model)

    with pytest.raises(HardwireError, match=f"net.onnx: .*{cause}"):
        rewritten(path, edit_body_or_graph, compiled("dyck1", "stack-rnn"))


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_truncated(kept, path):
    compiled("dyck2").save(path)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(HardwireError, match="truncated"):
        hardwire.load(path)


def test_a_name_that_is_not_text(path):
    compiled("parity").save(path)
    path.write_bytes(path.read_bytes().replace(b"OneHot", b"One\xffot"))
    with pytest.raises(HardwireError, match="not a whole ONNX file"):
        hardwire.load(path)


def test_without_the_extra(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("hardwire.networks.onnx")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    status, _, err = cli("compile", "example:parity", "-o", "n.onnx")
    assert (status, ".[onnx]" in err) == (2, True)


class Theirs(nn.Module):
    """Parity on a GRU, with two logits, as someone would write it for torch's exporter."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.eye(2))
        module = compiled("parity", "gru").to_torch()
        self.rnn, self.readout = module.rnn, module.readout

    def forward(self, tokens):
        logit = self.readout(self.rnn(self.embedding(tokens))[1][0])
        return torch.cat([-logit, logit], 1)


def exported(path, axes):
    with warnings.catch_warnings(action="ignore"):
        example_input = (torch.zeros(1, 3, dtype=torch.long),)
        torch.onnx.export(
            Theirs(),
            example_input,
            path,
            input_names=["ids"],
            dynamic_axes={"ids": axes},
            dynamo=False,
        )


@pytest.mark.parametrize("axes", [{0: "batch", 1: "length"}, {1: "length"}])
def test_a_file_from_torchs_exporter(axes, cli):
    exported("t.onnx", axes)
    asked = "verify", "example:parity", "t.onnx", "--min-length", 1, "--max-length", 6
    status, out, _ = cli(*asked)
    assert (status, out.startswith("checked in float32"), "onnxruntime" in out) == (0, True, True)
    assert cli(*asked, "--accept-class", 0)[0] == cli(*asked, "--alphabet", "1 0")[0] == 1
    assert cli("run", "t.onnx", "--alphabet", "0 1", "1", "11")[1].split() == ["accept", "reject"]
    assert "--alphabet" in cli("run", "t.onnx", "1")[2]


def test_what_their_graph_cannot_take_is_an_error(cli):
    exported("t.onnx", {1: "length"})
    assert "--min-length 1" in cli("verify", "example:parity", "t.onnx")[2]
    assert "cannot run strings of length" in cli("run", "t.onnx", "--alphabet", "0 1 2", "2")[2]
    exported("t.onnx", {0: "batch"})
    assert "any length" in cli("verify", "example:parity", "t.onnx")[2]


def parsed(path, nodes):
    header = '<ir_version: 8, opset_import: ["" : 17]> g (int64[B, T] x) => (float[B] y)'
    onnx.save(onnx.parser.parse_model(f"{header} {{ {nodes} }}"), path)
    return hardwire.load(path)


def test_search_finds_a_long_error_in_their_file(path):
    """It accepts while there are fewer than 40 ones."""
    subject = parsed(
        path,
        """axes = Constant<value_ints = [1]>()  most = Constant<value_float = 39.5>()
        f = Cast<to = 1>(x)  ones = ReduceSum<keepdims = 0>(f, axes)  y = Sub(most, ones)""",
    )
    everything = hardwire.parse("dfa all\nalphabet 0 1\nstart q\naccept q\nq -> q on any")
    verdict = verify(everything, subject, method="search", min_length=1)
    assert verdict.counterexample.count("1") >= 40


def test_a_graph_that_never_ends_runs_out_of_time(path):
    subject = parsed(
        path,
        """n = Constant<value_int = 1000000000000>()  f = Cast<to = 1>(x)
        s = ReduceMax<axes = [1], keepdims = 0>(f)
        y = Loop<body = b (int64 i, bool c, float[B] v) => (bool d, float[B] w)
            { d = Identity(c)  w = Neg(v) }>(n, "", s)""",
    )
    assert "ran out" in verify(example("parity"), subject, min_length=1, time=0.3).detail


@pytest.mark.parametrize("name", ["anbn", "dyck2"])
def test_frozen_files_are_still_proved(name):
    frozen = ROOT / "tests/frozen"
    machine = hardwire.load(frozen / f"machine-1-{name}.machine")
    network = hardwire.load(frozen / f"network-1-{name}.onnx")
    assert verify(machine, network, method="prove").verdict == "proved"


@pytest.mark.parametrize("causal", [False, True])
def test_random_attention_matches_torch(causal, path):
    torch.manual_seed(0)
    module = Transformer(2, 6, heads=2, layers=3, causal=causal)
    assert_same_logits(made(module, "transformer", 6, attention=Attention(2, causal)), path)


@pytest.mark.parametrize(
    "name",
    [
        name if name == "majority" else pytest.param(name, marks=pytest.mark.slow)
        for name in counting_languages.LANGUAGES
    ],
)
def test_the_transformers_languages(name, path):
    machine, network = counting_languages.machine(name), counting_languages.transformer(name)
    assert verify(machine, stored(network, path), method="prove", max_length=1000)
    strings = ["".join(string) for string in strings_up_to(machine.alphabet, 5)]
    strings += counting_languages.near_boundary(name, 1000, random.Random(0), 10)
    assert Plain(path).accepts(strings) == list(
        map(counting_languages.LANGUAGES[name].has, strings)
    )


def test_a_string_whose_attention_would_not_fit_is_refused(path):
    network = stored(counting_languages.transformer("dyck1"), path)
    with pytest.raises(HardwireError, match="too many values"):
        network.accepts("(" * 30_000)


@pytest.mark.parametrize("target", ["gru", "feedforward"])
def test_a_language_model_keeps_its_probabilities(target, path):
    moves = "q -> q on a with 0.5\nq -> r on b with 0.25\nr -> q on a with 0.8"
    stops = "stop q with 0.25\nstop r with 0.2"
    machine = hardwire.parse(f"pdfa p\nalphabet a b\nstart q\n{moves}\n{stops}")
    network = stored(hardwire.compile(machine, target), path)
    after_b = torch.tensor(Plain(path)([[0, 1]], "logits")).softmax(1)[0]
    assert after_b.tolist() == pytest.approx([0.8, 0, 0.2], abs=1e-5)
    assert network.log_probability("ab") == pytest.approx(np.log(0.5 * 0.25 * 0.2), abs=1e-4)
    assert verify(machine, network, method="prove").verdict == "proved"
