"""Other programs' ONNX graphs are read as their authors meant them."""

import onnx
import pytest

import hardwire
from hardwire import HardwireError
from hardwire.verify import verify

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
