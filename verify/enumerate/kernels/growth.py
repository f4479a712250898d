"""The most that a few more steps can make of a difference between two states.

The last levels of a subtree hold nearly all of its strings. Where this worst case still leaves a
margin, the second twin need not run there. It soon grows too large to be of use for more steps.
"""

from functools import cached_property, lru_cache

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network

_MOST_UNITS = 2**10  # past this, the norms cost more than they save


class Growth:
    """Distances are 2-norms. tanh and ReLU have slopes of at most 1, and a sigmoid of 1/4."""

    def __init__(self, network: Network, cell: str, nudge: float) -> None:
        self._network, self._cell, self._nudge = network, cell, nudge
        plain = network.layers == 1 and not (network.stack_width or network.wiring.after)
        self._is_bounded = plain and network.hidden <= _MOST_UNITS
        self._known = lru_cache(64)(self._factors)

    @cached_property
    def _gates(self) -> tuple[list[float], float, Array]:
        """Each gate's spectral norm, the most that a recurrent sum's sizes come to, and the length
        of the vector of all its sums' sizes."""
        tensors, hidden = self._network.tensors, self._network.hidden
        weight = tensors["rnn.weight_hh_l0"].astype(np.float64)
        norms = [float(np.linalg.norm(gate, 2)) for gate in weight.reshape(-1, hidden, hidden)]
        inputs = np.abs(tensors["rnn.weight_ih_l0"])
        if "embedding.weight" in tensors:
            inputs = inputs @ np.abs(tensors["embedding.weight"]).T
        recurrent = np.abs(weight).sum(1) + np.abs(tensors["rnn.bias_hh_l0"])
        rest = inputs.max(1) + np.abs(tensors["rnn.bias_ih_l0"]) + np.abs(tensors["rnn.bias_hh_l0"])
        sums = (np.linalg.norm(weight, axis=1) + rest).reshape(-1, hidden)
        return norms, float(recurrent.max()), np.linalg.norm(sums, axis=1)

    def factors(self, steps: int, peak: float) -> Array:
        """(2, steps + 1): after n steps, hidden units are at most `a[n] * gap + b[n]` apart.

        No value of the state that they start from is larger than `peak`.
        """
        return self._known(steps, float(np.ceil(peak * 16) / 16))  # rounded up, so that it recurs

    def _factors(self, steps: int, peak: float) -> Array:
        factors = np.full((2, steps + 1), np.inf)
        factors[:, 0] = hidden = cells = np.array([1.0, 0.0])
        for n in range(1, steps + 1 if self._is_bounded else 0):
            norms, heaviest, sizes = self._gates
            scale = max(1.0, peak)
            # How far apart each gate's sums are: what the step is given, and its own new nudge.
            fresh = 2 * self._nudge * sizes * (1 if self._cell == "lstm" else scale)
            gates = [norm * hidden + (0, new) for norm, new in zip(norms, fresh, strict=True)]
            if self._cell == "lstm":
                # With t = tanh(b), sigmoid(a) t moves by at most |t| da / 4 + (1 - t^2) db.
                # That is at most the hypotenuse of da / 4 and db, as t^2 + (1 - t^2)^2 <= 1.
                cells = cells + gates[1] * peak / 4 + np.hypot(gates[0] / 4, gates[2])
                hidden, peak = np.hypot(gates[3] / 4, cells), peak + 1
            elif self._cell == "gru":
                candidate = gates[2] + gates[0] * heaviest * scale / 4
                hidden = hidden + candidate + gates[1] * (scale + 1) / 4
            else:
                hidden, peak = gates[0], heaviest * scale + sizes[0] if self._cell == "relu" else 1
            factors[:, n] = hidden
        return factors
