"""Small networks trained to perfect accuracy on short strings, as research code would."""

import torch
from torch import nn

import hardwire

from support.common import strings_up_to


def labelled_prefixes(machine, strings):
    symbols = torch.tensor([[*map(machine.alphabet.index, s)] for s in strings])
    labels = [[machine.accepts(s[: n + 1]) for n in range(len(s))] for s in strings]
    return nn.functional.one_hot(symbols, len(machine.alphabet)).float(), torch.tensor(labels)


def trained(machine, stock, length=8, hidden=8):
    """Right on every non-empty string up to `length`."""
    strings = [s for s in strings_up_to(machine.alphabet, length) if len(s) == length]
    inputs, labels = labelled_prefixes(machine, strings)
    loss = nn.BCEWithLogitsLoss(pos_weight=((~labels).sum() / labels.sum()).sqrt())
    for seed in range(5):
        torch.manual_seed(seed)
        rnn, readout = stock(inputs.shape[2], hidden, batch_first=True), nn.Linear(hidden, 1)
        optimiser = torch.optim.Adam([*rnn.parameters(), *readout.parameters()], 0.05)
        for _ in range(500):
            logits = readout(rnn(inputs)[0])[..., 0]
            if (logits * (2 * labels - 1)).min() > 1:
                return hardwire.from_torch(rnn, readout)
            optimiser.zero_grad()
            loss(logits, labels.float()).backward()
            optimiser.step()
    raise AssertionError("training did not reach perfect accuracy")
