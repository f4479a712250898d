"""Right networks that no box proves: beside the units that follow the machine, others rotate."""

import numpy as np
import torch

import hardwire

ENDS_IN_1 = hardwire.parse(
    "dfa ends\nalphabet 0 1\nstart p\naccept q\np -> p on 0\np -> q on 1\nq -> p on 0\nq -> q on 1"
)


def rotating(cell="tanh", readout=((1.0,),), bias=(0.0,), seed=0, **description):
    """Unit 0 is near 1 after the symbol 1, and near -1 otherwise. Each logit is a multiple of it,
    plus the noise of six units that turn and fade. A third input, if described, is like a 0."""
    rng, size = np.random.default_rng(seed), 7
    inputs = description.setdefault("inputs", ["0", "1"])
    turn, drive = np.zeros((size, size)), rng.normal(size=(size, len(inputs))) * 0.04
    turn[1:, 1:] = 0.65 * np.linalg.qr(rng.normal(size=(size - 1, size - 1)))[0]
    drive[0] = [3 if symbol == "1" else -3 for symbol in inputs]
    rnn = {"tanh": torch.nn.RNN, "gru": torch.nn.GRU, "lstm": torch.nn.LSTM}[cell](
        len(inputs), size
    )
    gates = {"tanh": [0], "gru": [6, -3, 0], "lstm": [6, -3, 0, 6]}[cell]
    mixes = np.equal(gates, 0)[:, None]
    linear = torch.nn.Linear(size, len(readout))
    weights = {
        rnn.weight_hh_l0: np.kron(mixes, turn),
        rnn.weight_ih_l0: np.kron(mixes, drive),
        rnn.bias_ih_l0: np.repeat(gates, size),
        rnn.bias_hh_l0: np.zeros(size * len(gates)),
        linear.weight: np.c_[readout, rng.choice([-0.4, 0.4], (len(readout), size - 1))],
        linear.bias: np.array(bias),
    }
    for parameter, values in weights.items():
        parameter.data = torch.tensor(values, dtype=torch.float32)
    return hardwire.from_torch(rnn, linear, **description)


@torch.no_grad()
def all_logits(network, length):
    """By stock torch, for every string of 0 and 1 of that length: the strings and their logits."""
    strings = torch.cartesian_prod(*[torch.arange(2)] * length)
    module = network.to_torch()
    return strings.numpy(), module.readout(module.rnn(torch.eye(2)[strings])[0]).numpy()
