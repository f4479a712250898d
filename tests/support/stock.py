"""Runs a network file with safetensors and stock torch. Imports nothing of ours."""

import json
from functools import partial

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn


class Stock:
    def __init__(self, path):
        self.tensors = load_file(path)
        with safe_open(path, "pt") as file:
            self.metadata = json.loads(file.metadata()["hardwire"])
        self.alphabet, self.architecture = self.metadata["alphabet"], self.metadata["architecture"]
        self.dtype = self.tensors["rnn.weight_hh_l0"].dtype
        self.hidden = hidden = self.tensors["rnn.weight_hh_l0"].shape[1]
        relu = partial(nn.RNN, nonlinearity="relu")
        stock = {"lstm": nn.LSTM, "gru": nn.GRU, "relu": relu}.get(self.architecture, nn.RNN)
        self.rnn = self._loaded(stock(len(self.alphabet), hidden, batch_first=True), "rnn.")
        logits = len(self.tensors.get("readout.2.bias", self.tensors.get("readout.bias")))
        readout = nn.Linear(hidden, logits)
        if "readout.0.bias" in self.tensors:
            inner = len(self.tensors["readout.0.bias"])
            readout = nn.Sequential(nn.Linear(hidden, inner), nn.ReLU(), nn.Linear(inner, logits))
        self.readout = self._loaded(readout, "readout.")

    def _loaded(self, module, prefix):
        part = {k.removeprefix(prefix): t for k, t in self.tensors.items() if k.startswith(prefix)}
        module.to(self.dtype).load_state_dict(part)
        return module

    def _initial(self, name, batch):
        zero = torch.zeros(1, self.hidden, dtype=self.dtype)
        return self.tensors.get(name, zero)[:, None].repeat(1, batch, 1)

    def accepts(self, strings):
        last = self.logits(strings)[torch.arange(len(strings)), [len(s) for s in strings]]
        return (last[:, 0] > 0).tolist()

    @torch.no_grad()
    def logits(self, strings):
        """After every prefix: (strings, longest + 1, logits)."""
        longest = max(1, *map(len, strings))
        padded = [[*map(self.alphabet.index, s)] + [0] * (longest - len(s)) for s in strings]
        inputs = nn.functional.one_hot(torch.tensor(padded), len(self.alphabet)).to(self.dtype)
        h0, c0 = self._initial("h0", len(strings)), self._initial("c0", len(strings))
        if self.architecture == "stack-rnn":
            outputs = self._stack_rnn(inputs, h0[0])
        else:
            outputs, _ = self.rnn(inputs, (h0, c0) if self.architecture == "lstm" else h0)
        return self.readout(torch.cat([h0[-1][:, None], outputs], 1))

    def _stack_rnn(self, inputs, h):
        def linear(name, x):
            return x @ self.tensors[f"stack.{name}.weight"].T + self.tensors[f"stack.{name}.bias"]

        batch, length, _ = inputs.shape
        s = torch.zeros(length + 2, batch, len(self.tensors["stack.value.bias"]), dtype=self.dtype)
        outputs = []
        for t in range(length):
            h = self.rnn(inputs[:, t : t + 1], (h + linear("read", s[0]))[None])[1][0]
            a = torch.softmax(linear("action", h), 1)
            new = torch.zeros_like(s)
            new[0] = a[:, :1] * torch.sigmoid(linear("value", h)) + a[:, 1:] * s[1]
            new[1:-1] = a[:, :1] * s[:-2] + a[:, 1:] * s[2:]
            s = new
            outputs.append(h)
        return torch.stack(outputs, 1)
