"""A model as someone else would write and save it."""

import json
import re

import torch
from torch import nn

import hardwire

STOCK = {"tanh": nn.RNN, "relu": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
CELLS = {"tanh": nn.RNNCell, "relu": nn.RNNCell, "gru": nn.GRUCell, "lstm": nn.LSTMCell}


class Model(nn.Module):
    def __init__(self, kind="lstm", layers=1, cells=False, bias=True, embed=0, tokens=2, logits=1):
        super().__init__()
        torch.manual_seed(0)
        options = {"bias": bias} | ({"nonlinearity": "relu"} if kind == "relu" else {})
        self.embed, self.tokens = nn.Embedding(tokens, embed) if embed else None, tokens
        sizes = [embed or tokens] + [5] * (layers - 1)
        self.core = STOCK[kind](sizes[0], 5, layers, **options)
        if cells:
            self.core = nn.ModuleList(CELLS[kind](size, 5, **options) for size in sizes)
        self.out = nn.Linear(5, logits, bias)

    def forward(self, tokens):
        x = self.embed(tokens) if self.embed else torch.eye(self.tokens)[tokens]
        if not isinstance(self.core, nn.ModuleList):
            return self.out(self.core(x)[0][-1])
        for cell in self.core:
            states = [None]
            states += (cell(row, states[-1]) for row in x)
            x = [state[0] if isinstance(state, tuple) else state for state in states[1:]]
        return self.out(x[-1])


def loaded(content, tmp_path, **describe):
    torch.save(content, tmp_path / "model.pt")
    return hardwire.load(tmp_path / "model.pt", describe=describe)


def draft(error):
    return json.loads(re.search(r"--describe: (.*)", str(error.value))[1])


def assert_computes(network, model, order="01"):
    """The network's logits are the model's, when input n is the symbol `order[n]`."""
    string = [order.replace("-", "")[k] for k in (1, 0, 0, 1, 1)]
    expected = model(torch.tensor([order.index(symbol) for symbol in string]))
    found = network.to_torch()(torch.tensor([[network.alphabet.index(s) for s in string]]))
    assert torch.allclose(found.flatten(), expected, atol=1e-6)
