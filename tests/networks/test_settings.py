"""What a file or its user says of a network is obeyed or refused, and never passed over."""

import argparse
import collections
import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import hardwire
from hardwire import HardwireError
from hardwire.verify import verify

from support.checkpoints import Model, assert_computes, draft, loaded
from support.common import compiled, example


class Vocab:
    def __init__(self):
        self.freqs = collections.Counter("aab")
        self.stoi, self.itos = collections.defaultdict(int, b=0, a=1), ["b", "a"]


@pytest.mark.parametrize(
    "beside",
    [
        {"nonlinearity": "relu"},
        {"hyper_parameters": {"activation": "ReLU"}},
        {"args": argparse.Namespace(model="RNN_RELU")},
        {"config": {"model": {"act_fn": nn.ReLU}}},
        {"config": {"activation": torch.relu}},
        {"config": json.dumps({"model": {"hidden_act": "relu"}})},
    ],
    ids=["key", "lightning", "namespace", "class", "function", "json"],
)
def test_a_stored_activation(beside, tmp_path):
    content = {"state_dict": Model("relu").state_dict()} | beside
    assert_computes(loaded(content, tmp_path), Model("relu"))
    with pytest.raises(HardwireError, match="is relu, but tanh was given"):
        loaded(content, tmp_path, activation="tanh")


@pytest.mark.parametrize(
    "beside",
    [
        {"vocab": {"b": 0, "a": 1}},
        {"vocab": Vocab()},
        {"alphabet": "ba"},
        {"chars": np.array(["b", "a"])},
        {"stoi": {np.str_("a"): np.int64(1), np.str_("b"): np.int64(0)}},
        {"hparams": {"symbols": ("b", "a")}},
        {"char2idx": {"a": 1, "b": 0}, "chars": ["a", "b"]},
        {"idx_to_token": {1: "a", 0: "b"}},
        {"id2char": {"1": "a", "0": "b"}},
        {"src_vocab": ["b", "a"], "tgt_vocab": ["x", "y"], "vocab_size": 2},
    ],
    ids=lambda beside: next(iter(beside)),
)
def test_a_stored_vocabulary(beside, tmp_path):
    content = {"model": Model().state_dict()} | beside
    assert_computes(network := loaded(content, tmp_path), Model(), "ba")
    assert verify(example("anbn"), network, max_length=1).assumed["inputs"] == ["b", "a"]
    with pytest.raises(HardwireError, match="says that a is input 1, not 0"):
        hardwire.load(tmp_path / "model.pt", alphabet="a b")


def test_settings_in_safetensors_metadata(tmp_path):
    metadata = {"nonlinearity": "relu", "vocab": '{"b": 0, "a": 1}'}
    save_file(Model("relu").state_dict(), tmp_path / "n.safetensors", metadata)
    assert_computes(hardwire.load(tmp_path / "n.safetensors"), Model("relu"), "ba")


def test_padding_is_no_symbol_and_a_start_token_is_asked_about(tmp_path):
    model = Model(embed=4, tokens=3)
    for vocab in (["<pad>", "b", "a"], {"b": 1, "a": 2}):
        assert_computes(loaded({"m": model.state_dict(), "vocab": vocab}, tmp_path), model, "-ba")
    content = {"m": model.state_dict(), "vocab": ["b", "a", "[CLS]"]}
    with pytest.raises(HardwireError, match="what is fed around") as error:
        loaded(content, tmp_path)
    assert loaded(content, tmp_path, **draft(error)).wiring.before == (2,)


@pytest.mark.parametrize(
    "beside",
    [
        {"id2label": {0: "accept", 1: "reject"}},
        {"label2id": {"accept": np.int64(0), "reject": np.int64(1)}},
        {"classes": np.array(["accept", "reject"])},
        {"classes": np.array(["accept", "reject"], object)},
        {"classes": [True, False]},
        {"pos_label": 0},
        {"positive_class": 1, "classes": [1, 2]},
        {"pos_index": 0, "classes": ["1", "0"]},
        {"pos_label": False, "classes": [False, True]},
        {"negative_class": np.int64(1)},
        {"positive_label": "dog", "classes": ["dog", "cat"]},
        {"accept_class": np.uint8(0), "other": np.array([]), "when": np.datetime64("2020")},
    ],
    ids=lambda beside: next(iter(beside)),
)
def test_stored_class_names(beside, tmp_path):
    content = {"m": Model(logits=2).state_dict()} | beside
    assert loaded(content, tmp_path).wiring.accept_class == 0


def test_only_weight_norm_is_folded_in_a_live_module():
    class Scaled(nn.Module):
        def forward(self, scale, weight):
            return scale * weight

        def right_inverse(self, weight):
            return torch.ones(len(weight), 1), weight

    readout = nn.utils.parametrizations.weight_norm(nn.Linear(3, 1))
    network = hardwire.from_torch(nn.GRU(2, 3), readout)
    assert np.array_equal(network.tensors["readout.weight"], readout.weight.detach().numpy())
    readout = nn.utils.parametrize.register_parametrization(nn.Linear(3, 1), "weight", Scaled())
    with pytest.raises(HardwireError, match="other than weight_norm"):
        hardwire.from_torch(nn.GRU(2, 3), readout)


@pytest.mark.parametrize(
    ("beside", "cause"),
    [
        ({"activation": "gelu"}, "is gelu"),
        ({"activation": "relu"}, "is relu, which these stock layers do not apply"),
        ({"output_activation": "softmax"}, "does not suit"),
        ({"pooling": "mean"}, "only one state"),
        ({"threshold": 0.7}, "is 0.7"),
        ({"reverse": True}, "reverse is on"),
        ({"args": argparse.Namespace(flip_labels=1, reverse=False)}, "flip_labels is on"),
        ({"direction": "backward"}, "read from the left"),
        ({"pos_label": 0}, "class 0 accepts"),
        ({"pos_label": "dog"}, "which class accepts"),
        ({"pooling_strategy": "mean_pool"}, "only one state"),
        ({"config": {"max_pool": True, "residual": False}}, "max_pool is on"),
        ({"best_threshold": np.float64(0.7)}, "is 0.7"),
        ({"optimal_thresh": np.float32(0.75)}, "is 0.75"),
        ({"h0": np.ones((1, 3), np.float32)}, "may be an initial state"),
        ({"threshold": [0.7, 0.3]}, "not one number"),
        ({"label2id": {"accept": 0, "reject": 1}}, "class 0 accepts"),
        ({"vocab": np.array([["b", "a"]])}, "does not plainly give"),
        ({"vocab": collections.Counter("abb")}, "does not plainly give"),
        ({"vocab": ["a", "b", "c"]}, "3 symbols for 2 inputs"),
        ({"stoi": {"a": 0, "b": 1}, "itos": ["b", "a"]}, "differently"),
    ],
)
def test_settings_that_cannot_be_obeyed(beside, cause, tmp_path):
    content = {"model": Model().state_dict()} | beside
    with pytest.raises(HardwireError, match=cause):
        loaded(content, tmp_path)
    assert_computes(loaded(content, tmp_path, ignore=list(beside)), Model())


def test_settings_that_differ_on_the_accepting_class_are_refused(tmp_path):
    content = {"m": Model(logits=2).state_dict(), "pos_label": 0, "neg_label": 0}
    with pytest.raises(HardwireError, match="neg_label and pos_label differ"):
        loaded(content, tmp_path)
    content = {"m": content["m"], "pos_label": 1, "classes": ["accept", "reject"]}
    with pytest.raises(HardwireError, match="classes and pos_label differ"):
        loaded(content, tmp_path)


def test_a_square_embedding_must_be_named_unless_it_is_symmetric(tmp_path):
    model = Model(embed=2)
    with pytest.raises(HardwireError, match=r"or an nn\.Linear") as error:
        loaded(model.state_dict(), tmp_path)
    assert_computes(loaded(model.state_dict(), tmp_path, **draft(error)), model)
    assert_computes(loaded(model, tmp_path), model)
    model.embed.weight.data = torch.eye(2)
    assert_computes(loaded(model.state_dict(), tmp_path), model)


def test_where_a_bidirectional_checkpoint_is_read_must_be_said(tmp_path):
    model = nn.ModuleDict({"rnn": nn.GRU(2, 3, bidirectional=True), "fc": nn.Linear(6, 1)})
    with pytest.raises(HardwireError, match=r"output\[-1\]") as error:
        loaded(model.state_dict(), tmp_path)
    assert loaded(model.state_dict(), tmp_path, **draft(error)).wiring.read_at == "ends"
    assert loaded({"m": model.state_dict(), "read_at": "last"}, tmp_path).wiring.read_at == "last"
    model.fc.weight.data[:, 3:] = 0  # now both readings are one function
    assert loaded(model.state_dict(), tmp_path).bidirectional


def test_the_depth_of_suzguns_stack_must_be_said(tmp_path):
    ours = (
        hardwire.StackRNN(2, 4, 1).state_dict()
        | nn.ModuleDict({"fc": nn.Linear(4, 1)}).state_dict()
    )
    ours = {name: tensor for name, tensor in ours.items() if not name.startswith("readout")}
    assert loaded(ours, tmp_path).wiring.stack_depth is None
    theirs = {name.replace("stack.read", "W_sh"): tensor for name, tensor in ours.items()}
    with pytest.raises(HardwireError, match="memory_size") as error:
        loaded(theirs, tmp_path)
    assert loaded(theirs, tmp_path, **draft(error)).wiring.stack_depth == 104
    assert loaded({"m": theirs, "memory_size": 7}, tmp_path).wiring.stack_depth == 7
    with pytest.raises(HardwireError, match="cannot be a `stack_depth`"):
        loaded({"m": theirs, "memory_size": "deep"}, tmp_path)


def test_a_pickled_linear_is_no_embedding(tmp_path):
    model = Model(embed=2)
    pickled = nn.ModuleDict({"embed": nn.Linear(2, 2, False), "rnn": model.core, "fc": model.out})
    pickled.embed.weight.data = model.embed.weight.data.T  # a view, with strides of its own
    assert_computes(loaded(pickled, tmp_path), model)


@pytest.mark.parametrize(
    ("last", "logits", "obeyed"),
    [
        (nn.Sigmoid(), 1, True),
        (nn.LogSoftmax(-1), 2, True),
        (nn.Sigmoid(), 2, False),
        (nn.Softmax(-1), 1, False),
        (nn.Softmax(0), 2, False),
        (nn.ReLU(), 2, False),
    ],
    ids=str,
)
def test_a_pickled_final_function(last, logits, obeyed, tmp_path):
    model = Model(logits=logits)
    parts = nn.ModuleDict({"rnn": model.core, "head": nn.Sequential(model.out, last)})
    if obeyed:
        assert_computes(loaded(parts, tmp_path), model)
        parts.head = nn.Sequential(last, model.out)
    with pytest.raises(HardwireError, match="nothing explains") as error:
        loaded(parts, tmp_path)
    assert '"ignore"' not in str(error.value)


@pytest.mark.parametrize("suffix", [".safetensors", ".pt", ".onnx"])
def test_our_own_files_obey_or_refuse(suffix, tmp_path):
    model, path = Model("gru", logits=2), tmp_path / f"n{suffix}"
    hardwire.from_torch(model.core, model.out).save(path)
    for said in ({"alphabet": "b a"}, {"describe": {"inputs": ["b", "a"]}}):
        assert_computes(hardwire.load(path, **said), model, "ba")
    flipped = hardwire.load(path, describe={"accept_class": 0, "activation": "tanh"})
    assert flipped.accepts("01") != hardwire.load(path).accepts("01")
    flipped.save(path)
    assert hardwire.load(path, describe={"accept_class": 1}).wiring.accept_class == 1
    compiled("parity").save(path)
    assert hardwire.load(path, alphabet="0 1").metadata == compiled("parity").metadata
    for key, value in {
        "inputs": ["1", "0"],
        "activation": "relu",
        "head": "next",
        "before": [0],
        "ignore": ["h0"],
        "accept_class": 0,
    }.items():
        with pytest.raises(HardwireError, match=f"{key}|is input"):
            hardwire.load(path, describe={key: value})


def test_the_alphabet_and_the_inputs_must_agree(tmp_path):
    loaded(Model().state_dict(), tmp_path)
    with pytest.raises(HardwireError, match="--alphabet says a b, but `inputs` says b a"):
        hardwire.load(tmp_path / "model.pt", alphabet="a b", describe={"inputs": ["b", "a"]})


def test_unnamed_inputs_mean_the_same_to_accepts_and_verify():
    rnn, readout = nn.RNN(2, 1, bias=False), nn.Linear(1, 1, bias=False)
    rnn.weight_ih_l0.data[0] = torch.tensor([-12.0, 12])
    rnn.weight_hh_l0.data[:], readout.weight.data[:] = 0, 1
    network = hardwire.from_torch(rnn, readout)
    assert network.accepts("01")

    def verdict(alphabet, last):
        machine = hardwire.parse(f'regex r\nalphabet {alphabet}\npattern ".*{last}"')
        return verify(machine, network, min_length=1).verdict

    assert (verdict("1 0", "1"), verdict("1 0", "0")) == ("proved", "refuted")
    assert verdict("b a", "a") == "proved"
    with pytest.raises(HardwireError, match="1 could be input 1, or input 0"):
        verdict("1 2", "2")
