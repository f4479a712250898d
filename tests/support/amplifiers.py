"""Networks whose answer turns on the last bit of a sum, and the ways that people run a network."""

import copy
import random

import torch

import hardwire

LENGTH = 9
_TERMS, _STAGES = 24, 5


def ways(network, strings):
    """The logits (ways, strings) of stock torch, with no code of the verifier."""
    module, stepwise = network.to_torch(), network.to_torch(stepwise=True)
    with torch.no_grad():
        logits = [module(strings), stepwise(strings)]
        logits += [torch.cat([module(part) for part in strings.split(n)]) for n in (1, 2, 3)]
    return torch.stack(logits).float()


def amplifier(seed, where, activation="tanh", dtype=torch.float32):
    """A network that accepts everything unless an amplified rounding error turns on an alarm.

    `where` that can happen is on "all" strings of length `LENGTH`, on "one", or on those that go
    on from one "prefix". Gives the network, and such a string.
    """
    rng, relu = random.Random(seed), activation == "relu"
    torch.manual_seed(seed)
    key = [rng.randrange(2) for _ in range(LENGTH)]
    watched = {"all": 0, "one": LENGTH, "prefix": 4}[where]
    total = _TERMS  # the unit whose sum is rounded; those before it are constants
    stages = range(total + 1, total + 1 + _STAGES)  # each amplifies the one before
    off = range(stages.stop, stages.stop + LENGTH)  # the n-th is 0 just after n symbols of the key
    memory, alarm, units = off.stop, off.stop + 1, off.stop + 2
    embedding = torch.nn.Embedding(2, 2 + _TERMS)
    embedding.weight.data = torch.cat([torch.eye(2), torch.rand(_TERMS).expand(2, -1)], 1)
    rnn = torch.nn.RNN(2 + _TERMS, units, nonlinearity=activation)
    readout = torch.nn.Linear(units, 1)
    ih, hh, bias, _ = (parameter.data.zero_() for parameter in rnn.parameters())
    bias[:total], bias[total] = torch.rand(_TERMS), 0.3 + 2 * relu
    (hh[total, :total] if dtype == torch.float32 else ih[total, 2:]).normal_(std=0.125)
    hh[memory, memory], ih[memory, :2] = 0.6, torch.tensor([0.1, 0.4])  # so that nothing merges
    h0, on = torch.zeros(1, units), 1 if relu else 12
    h0[0, off[1] : off.stop], bias[off[0]] = 1, on
    for n, unit in enumerate(off[1:]):
        hh[unit, unit - 1], ih[unit, 1 - key[n]] = on, on * (n < watched)
    readout.weight.data.zero_()[0, alarm], readout.bias.data[0] = -1, 0.5

    def made():
        parts = (copy.deepcopy(part).to(dtype) for part in (rnn, readout, embedding))
        return hardwire.from_torch(*parts, h0=h0.to(dtype), inputs=["a", "b"])

    # The sum as one way of running gives it. Another way may give it a last bit more or less.
    seen, module = [], made().to_torch(stepwise=True)
    module.hidden.register_forward_hook(lambda *call: seen.append(call[2][0, 0, total].item()))
    module(torch.zeros((rng.choice([1, 64]), 2), dtype=torch.long))
    gain, sign = 64 if dtype == torch.float32 else 4, rng.choice([-1, 1])
    for unit, gate in zip([*stages, alarm], off[-1 - _STAGES :], strict=True):
        hh[unit, unit - 1 if unit in stages else stages[-1]], hh[unit, gate] = gain, -(2**13)
    hh[stages[0], total], bias[stages[0]] = gain * sign, -gain * sign * seen[-1]
    ih[alarm, 1 - key[-1]] = -(2**13) * (watched == LENGTH)
    return made(), torch.tensor([key])


def balanced(seed, rate=1.9):
    """A network that accepts everything while its last unit stays on an unstable fixed point.

    In a batch of two it stays there exactly. Any error in a sum grows by `rate` at each step.
    """
    torch.manual_seed(seed)
    total, units = _TERMS, _TERMS + 2
    rnn, readout = torch.nn.RNN(2, units), torch.nn.Linear(units, 1)
    _, hh, bias, _ = (parameter.data.zero_() for parameter in rnn.parameters())
    bias[:total], bias[total] = torch.rand(_TERMS), 0.3
    hh[total, :total].normal_(std=0.125)
    h0 = rnn(torch.zeros(3, 2, 2))[1][:, 0].detach()
    hh[-1, -1], hh[-1, total], bias[-1] = rate, 1, -h0[0, total]
    readout.weight.data.zero_()[0, -1], readout.bias.data[0] = (-1) ** seed, 0.5
    return hardwire.from_torch(rnn, readout, h0=h0, inputs=["a", "b"])
