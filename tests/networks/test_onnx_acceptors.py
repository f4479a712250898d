"""Other programs' ONNX graphs are read as their authors meant them."""

import warnings

import onnx
import pytest
import torch
from torch import nn

import hardwire
from hardwire import HardwireError
from hardwire.verify import verify

from support.checkpoints import draft
from support.common import compiled, example

HAS_B = hardwire.parse('regex has_b\nalphabet a b\npattern ".*b.*"\n')


def written(path, ending, output="float[B, 1] y", **metadata):
    """`z` is -2 with no input 1, and at least 2 with one."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]> g (int64[B, T] x) => ({output})
        <float[2] w = {{0, 4}}, float two = {{2}}, float one = {{1}}, int64[1] last = {{1}}>
        {{ e = Gather(w, x)  s = ReduceSum(e, last)  z = Sub(s, two)  n = Neg(z)  {ending} }}"""
    )
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path := path / "n.onnx")
    return path


def judged(path, **describe):
    return verify(HAS_B, hardwire.load(path, describe=describe), min_length=1, max_length=4)


@pytest.mark.parametrize(
    "ending",
    [
        "y = Identity(z)",
        "y = Sigmoid(z)",
        "p = Sigmoid(n)  y = Sub(one, p)",
        "p = Sigmoid(z)  y = Log(p)",
        "c = Concat<axis = 1>(n, z)  p = Softmax(c)  y = Gather<axis = 1>(p, last)",
        "c = Concat<axis = 1>(n, z)  p = LogSoftmax(c)  y = Gather<axis = 1>(p, last)",
    ],
)
def test_a_final_function_is_obeyed(ending, tmp_path):
    assert judged(written(tmp_path, ending)).verdict == "checked"


def test_a_probability_is_held_to_its_threshold(tmp_path):
    verdict = judged(written(tmp_path, "y = Sigmoid(z)"), threshold=0.9)
    assert verdict.counterexample == ("b",)
    with pytest.raises(HardwireError, match="ends in a probability"):
        judged(tmp_path / "n.onnx", output_kind="logit")


def test_an_unclear_output_is_asked_about(tmp_path):
    path = written(tmp_path, "m = Exp(n)  d = Add(one, m)  y = Div(one, d)")
    with pytest.raises(HardwireError, match="output_kind"):
        judged(path)
    assert judged(path, output_kind="probability").verdict == "checked"


def test_a_stored_vocabulary_is_obeyed(tmp_path):
    assert judged(written(tmp_path, "y = Identity(z)", vocab='["b", "a"]')).verdict == "refuted"


@pytest.mark.parametrize(
    "said", [{"activation": "tanh"}, {"read_at": "ends"}, {"threshold": 0.9}, {"accept_class": 0}]
)
def test_a_key_that_cannot_apply_is_refused(said, tmp_path):
    with pytest.raises(HardwireError, match=f"{next(iter(said))}|two logits"):
        judged(written(tmp_path, "y = Identity(z)"), **said)


class Theirs(nn.Module):
    """Tomita 3, which a reversed or transposed reading gets wrong, with some traits of form."""

    def __init__(self, traits):
        super().__init__()
        module = compiled("tomita3", "lstm").to_torch()
        self.traits, self.rnn, self.readout = traits, module.rnn, module.readout
        self.rnn.batch_first = False
        self.start = [
            torch.tensor(compiled("tomita3", "lstm").tensors.get(k, 0)) for k in ("h0", "c0")
        ]

    def forward(self, x, other=None):
        x = x if "one-hot" in self.traits else torch.eye(2)[x]
        x = x[None] if "unbatched" in self.traits else x
        x = x if "time-major" in self.traits else x.transpose(0, 1)
        zeros = torch.zeros(1, x.shape[1], self.rnn.hidden_size)
        start = tuple(zeros + state for state in self.start)
        steps, (h, _) = self.rnn(x, start)
        if "lengths" in self.traits:
            return self.readout(steps[other - 1, torch.arange(x.shape[1])])
        if "each" in self.traits:
            logits = self.readout(steps)[..., 0]
            return logits if "time-major" in self.traits else logits.T
        logit = self.readout(h)
        return (h[0], logit[0]) if "states" in self.traits else logit


def exported(path, traits):
    x, axes = torch.zeros(2, 3, dtype=torch.long), {0: "p", 1: "q"}
    if "unbatched" in traits:
        x, axes = x[0], {0: "p"}
    if "fixed" in traits:
        del axes[int("time-major" in traits)]
    inputs = {"x": torch.eye(2)[x] if "one-hot" in traits else x}
    inputs |= (
        {"seq_lens": torch.tensor([2, 2, 2][: x.shape["time-major" in traits]])}
        if "lengths" in traits
        else {}
    )
    dynamic = {name: axes if name == "x" else {0: "r"} for name in inputs}
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": list(inputs), "dynamic_axes": dynamic, "dynamo": False}
        torch.onnx.export(Theirs(traits), tuple(inputs.values()), path, **options)
    return path


def assert_tomita3(path, **describe):
    subject, options = hardwire.load(path, describe=describe), {"min_length": 1, "max_length": 6}
    assert verify(example("tomita3"), subject, method="enumerate", **options).verdict == "checked"
    assert verify(example("tomita4"), subject, method="enumerate", **options).verdict == "refuted"


@pytest.mark.parametrize(
    "traits",
    [
        "one-hot states",
        "one-hot unbatched",
        "time-major lengths",
        "lengths",
        "fixed",
        "time-major fixed each",
        "each",
        "one-hot time-major each",
    ],
)
def test_graphs_as_people_export_them(traits, tmp_path):
    assert_tomita3(exported(tmp_path / "n.onnx", traits))


def test_a_quantised_network(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(exported(tmp_path / "n.onnx", ""), tmp_path / "q.onnx")
    assert "com.microsoft" in {node.domain for node in onnx.load(tmp_path / "q.onnx").graph.node}
    assert_tomita3(tmp_path / "q.onnx")


def test_external_data_is_read_only_from_the_files_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model, path = onnx.load(exported(tmp_path / "n.onnx", "")), folder / "n.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    assert_tomita3(path)
    (folder / "data").rename(tmp_path / "data")
    (folder / "link").symlink_to(tmp_path / "data")
    (folder / "short").write_bytes(b"0")
    outside = dict.fromkeys(["../data", "link", str(tmp_path / "data")], "outside")
    for location, cause in (outside | {"data": "missing", "short": "ends too soon"}).items():
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(HardwireError, match=cause):
            hardwire.load(path)


def test_which_output_is_the_answer_is_not_guessed(tmp_path):
    path = written(tmp_path, "", "float[B, 1] z, float[B, 1] n")
    with pytest.raises(HardwireError, match="could be the answer") as error:
        judged(path)
    assert judged(path, **draft(error)).verdict == "checked"
    assert judged(path, output_name="n").verdict == "refuted"


@pytest.mark.parametrize(
    ("ending", "output", "cause"),
    [
        ("y = Sqrt(z)", "float[B, 1] y", "NaN for the string a"),
        ("y = Concat<axis = 1>(z, z, z)", "float[B, 3] y", "output of shape"),
        ("y = ReduceSum(z)", "float[1, 1] y", "output of shape"),
    ],
)
def test_bad_logits_give_no_verdict(ending, output, cause, tmp_path):
    with pytest.raises(HardwireError, match=cause):
        judged(written(tmp_path, ending, output))


@pytest.mark.parametrize(
    ("ending", "keys"),
    [
        ("Identity", {"head": "next"}),
        ("Sigmoid", {"head": "next"}),
        ("Softmax", {"head": "lm", "threshold": 0.1}),
    ],
)
def test_a_graph_that_predicts_at_each_token(ending, keys, tmp_path):
    def verdict(pattern):
        machine = hardwire.parse(f'regex r\nalphabet a b\npattern "{pattern}"\n')
        return verify(machine, hardwire.load(path, describe=keys | {"before": [2]}), max_length=4)

    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]> g (int64[B, T] x) => (float[B, T, 3] y)
        <float[3, 3] w = {{-4, 4, -4, 4, -4, 4, 4, -4, 4}}>
        {{ z = Gather(w, x)  y = {ending}(z) }}"""
    )
    onnx.save(model, path := tmp_path / "n.onnx")
    assert verdict("(ab)*").verdict == "checked"
    assert verdict("(ab)?").counterexample == ("a", "b")
