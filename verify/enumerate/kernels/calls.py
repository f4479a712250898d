"""A network's steps as lists of kernel calls, each on as many strings as a row has lanes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardwire.networks.architectures.recurrent import Recurrent
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.sparse import Matrix, Sparse, held
from hardwire.verify.enumerate.kernels import native
from hardwire.verify.enumerate.kernels.native import TILE

_CALL = 8  # integers: a kernel's address, and room for its arguments
# The first rows: the greatest size of a value in a state, and the square of the gap so far.
PEAK, GAP = 0, 1
ALWAYS = -1  # the owner of a call that is never left out
_SPARSE_COST = 3  # of an entry, against one of a dense matrix


class Product:
    """weight @ x + bias, laid out for the kernel that is quicker. It writes `rows` rows."""

    def __init__(self, weight: Matrix, bias: Array) -> None:
        self.rows, size, tiles = len(weight), weight.shape[1], -(-len(weight) // TILE)
        row, column, values = Sparse.of(weight).entries(size)
        if _SPARSE_COST * len(values) <= tiles * TILE * size:
            ends = row.searchsorted(np.arange(self.rows + 1)).astype(np.int64)
            self._arrays = [values, bias.copy(), ends, column.astype(np.int64)]
            self.kernel, counts, self.cost = "sparse", [self.rows], _SPARSE_COST * len(values)
        else:
            packed, self.rows = np.zeros((tiles, size, TILE), np.float32), tiles * TILE
            packed[row // TILE, column, row % TILE] = values
            self._arrays = [packed, np.pad(bias, (0, self.rows - len(bias)))]
            self.kernel, counts, self.cost = "dense", [tiles, size], packed.size
        addresses = [array.ctypes.data for array in self._arrays]
        self.arguments = *addresses[:2], *counts, *addresses[2:]


class Weights:
    """A float32 network that `engines.is_known`, with the symbols of `alphabet` in that order."""

    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        tensors, layers = network.tensors, range(network.layers)

        def product(weight: str) -> Product:
            return Product(held(tensors)[weight], tensors[weight.replace("weight", "bias")])

        self.network = network
        self.cell = "srnn" if network.stack_width else network.architecture
        self.recurrent = [product(f"rnn.weight_hh_l{k}") for k in layers]
        self.upward = [product(f"rnn.weight_ih_l{k}") for k in layers[1:]]
        names = ["readout"] if "readout.bias" in tensors else ["readout.0", "readout.2"]
        self.readout = [product(f"{name}.weight") for name in names]
        self.zeros = np.zeros(self.readout[0].rows, np.float32)

        # A one-hot input only adds a column: here are the symbols', then the start and end tokens'.
        columns = tensors["rnn.weight_ih_l0"].T.astype(np.float64)
        columns = (
            tensors["embedding.weight"] @ columns if "embedding.weight" in tensors else columns
        )
        tokens, wiring = dict(zip(network.alphabet, network.tokens, strict=True)), network.wiring
        columns = columns[[*map(tokens.__getitem__, alphabet), *wiring.before, *wiring.after]]
        self.columns = np.ascontiguousarray(columns + tensors["rnn.bias_ih_l0"], np.float32)
        self.symbols = len(alphabet)
        self.before = range(self.symbols, self.symbols + len(wiring.before))
        self.after = range(self.before.stop, len(columns))

        assert isinstance(network.definition, Recurrent)
        zero = np.zeros((network.layers, network.hidden), np.float32)
        initial = np.hstack([tensors.get(name, zero) for name in network.definition.starts]).ravel()
        self.initial = Product(np.zeros((len(initial), 1), np.float32), initial)
        self.stack = []  # reading the top cell; then the action and the value, as one product
        if network.stack_width:
            both = (
                np.concatenate([tensors[f"stack.{name}.{part}"] for name in ("action", "value")])
                for part in ("weight", "bias")
            )
            self.stack = [product("stack.read.weight"), Product(*both)]


class State(NamedTuple):
    """The first row of each part."""

    layers: list[int]  # each one's hidden units, followed by an LSTM's cells
    products: list[int]  # each one's recurrent product, which all of a string's children share
    stack: int


States = list[State]  # one for each twin


class CallList:
    """Steps one twin or both. The first gives the logits. All rows must be 0 at the start."""

    def __init__(self, twins: Sequence[Weights], steps: int) -> None:
        """No string is to be longer than `steps`, which bounds the stack."""
        self._twins, self._calls, self.rows = twins, list[list[int]](), GAP + 1
        self.owner = ALWAYS  # marks the second twin's calls, so that they can be left out
        self._kept = 0  # the cells of the stack that the last step wrote
        weights = twins[0]
        network = self._network = weights.network
        self.stride = weights.readout[-1].rows  # of one string's logits, with any padding
        self._depth = min(
            steps + len(weights.before) + len(weights.after), network.wiring.stack_depth or 2**62
        )
        products = (*weights.recurrent, *weights.upward, *weights.readout, *weights.stack)
        self._scratch = self.allocate(max(product.rows for product in products) + TILE)
        self._spares = [self.state(), self.state()] if weights.after else []

    def allocate(self, rows: int) -> int:
        self.rows += rows
        return self.rows - rows

    def state(self) -> States:
        def one(weights: Weights) -> State:
            products = [self.allocate(product.rows) for product in weights.recurrent]
            size, first = weights.initial.rows, self.allocate(weights.initial.rows)
            stack = self.allocate((self._depth + 1) * self._network.stack_width)
            return State(list(range(first, stack, size // self._network.layers)), products, stack)

        return list(map(one, self._twins))

    def finish(self) -> tuple[Array, Array]:
        """The calls since the last `finish`, and their owners."""
        calls, self._calls = np.array(self._calls, np.int64).reshape(-1, 1 + _CALL), []
        return np.ascontiguousarray(calls[:, 1:]), calls[:, 0]

    def start(self, state: States, spare: States, left: int) -> tuple[States, States]:
        """Gives the one that then holds the empty string's state, and the other."""
        for twin, weights in enumerate(self._twins):
            self._product(twin, weights.initial, state[twin].layers[0], GAP)
        self.compare(state, GAP, GAP)
        for n, column in enumerate(before := self._twins[0].before, 1):
            self.share(state)
            self.step(state, spare, left + len(before) - n, column)
            state, spare = spare, state
            self.compare(state, GAP, GAP)
        return state, spare

    def share(self, states: States) -> None:
        """The part of a step that does not depend on the symbol."""
        for twin, (weights, state) in enumerate(zip(self._twins, states, strict=True)):
            for product, out, x in zip(
                weights.recurrent, state.products, state.layers, strict=True
            ):
                if weights.stack:
                    self._product(twin, weights.stack[0], self._scratch, state.stack)
                    self._call(twin, "add", self._scratch, x, self._network.hidden)
                self._product(twin, product, out, self._scratch if weights.stack else x)

    def step_each(self, old: States, new: States, left: int, symbols: int) -> None:
        """A whole step in which each lane reads its own symbol, from the row `symbols`."""
        self.share(old)
        for twin, weights in enumerate(self._twins):
            table = weights.columns.ctypes.data, weights.columns.shape[1], weights.symbols
            self._call(twin, "pick", self._scratch, symbols, *table)
            self._step(twin, old[twin], new[twin], left, None)

    def step(self, old: States, new: States, left: int, column: int) -> None:
        """Follows `share`. At most `left` more symbols will be read, so no deeper cell is kept."""
        for twin in range(len(self._twins)):
            self._step(twin, old[twin], new[twin], left, column)

    def compare(self, states: States, out: int, gap: int) -> None:
        """Writes the greater of the row `gap` and the twins' squared distance.

        Of a stack only the top cell counts, which lies just past the layers, if it was written.
        """
        if len(states) == 2:
            first, second = (state.layers[0] for state in states)
            rows = states[0].stack - first + self._network.stack_width * (self._kept > 0)
            self._call(1, "compare", out, gap, first, second, rows, PEAK)

    def read_out(self, state: States, out: int, gap: int, old_gap: int) -> None:
        """Writes the logits from the row `out` on, and the string's gap."""
        weights = self._twins[0]
        self.compare(state, gap, old_gap)
        for n, column in enumerate(weights.after):
            self.share(state)
            self.step(state, self._spares[n % 2], -n - 1, column)
            self.compare(state := self._spares[n % 2], gap, gap)
        x = state[0].layers[-1]
        for inner in weights.readout[:-1]:
            self._product(0, inner, self._scratch, x)
            x = self._scratch
            self._call(0, "relu_shared", x, x, inner.rows, x, weights.zeros.ctypes.data)
        self._product(0, weights.readout[-1], out, x)

    def _step(self, twin: int, old: State, new: State, left: int, column: int | None) -> None:
        weights, units, width = self._twins[twin], self._network.hidden, self._network.stack_width
        for k, product in enumerate(old.products):
            kernel, driven = weights.cell, self._scratch
            if k:
                self._product(twin, weights.upward[k - 1], driven, new.layers[k - 1])
            elif column is not None:
                kernel, driven = f"{kernel}_shared", weights.columns[column].ctypes.data
            self._call(twin, kernel, new.layers[k], old.layers[k], units, product, driven)
        self._kept = min(left + len(weights.after), self._depth) * bool(weights.stack)
        if self._kept:
            self._product(twin, weights.stack[1], self._scratch, new.layers[0])
            self._call(
                twin, "stack", new.stack, old.stack, self._scratch, width, self._kept * width
            )

    def _product(self, twin: int, product: Product, out: int, x: int) -> None:
        self._call(twin, product.kernel, out, x, *product.arguments)

    def _call(self, twin: int, kernel: str, *arguments: int) -> None:
        owner, padding = self.owner if twin else ALWAYS, [0] * (_CALL - 1 - len(arguments))
        self._calls.append([owner, native.address(kernel), *arguments, *padding])
