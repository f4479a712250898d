"""A network's steps as lists of kernel calls, each on as many strings as a row has lanes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.sparse import Matrix, Sparse, held
from hardwire.verify.enumerate.kernels import native
from hardwire.verify.enumerate.kernels.native import TILE

_CALL = 8  # integers: a kernel's address, and room for its arguments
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

        zero, parts = np.zeros((network.layers, network.hidden), np.float32), ["h0", "c0"]
        parts = parts[: 1 + (self.cell == "lstm")]
        initial = np.hstack([tensors.get(name, zero) for name in parts]).ravel()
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


class CallList:
    """Row 0 keeps the peak of every ReLU. All rows must be 0 at the start."""

    def __init__(self, weights: Weights, steps: int) -> None:
        """No string is to be longer than `steps`, which bounds the stack."""
        self._weights, self._calls, self.rows = weights, list[list[int]](), 1
        network = self._network = weights.network
        self._depth = min(
            steps + len(weights.before) + len(weights.after), network.wiring.stack_depth or 2**62
        )
        products = (*weights.recurrent, *weights.upward, *weights.readout, *weights.stack)
        self._scratch = self.allocate(max(product.rows for product in products) + TILE)
        self._spares = [self.state(), self.state()] if weights.after else []

    def allocate(self, rows: int) -> int:
        self.rows += rows
        return self.rows - rows

    def state(self) -> State:
        size, count = self._weights.initial.rows, self._network.layers
        first = self.allocate(size)
        return State(
            list(range(first, first + size, size // count)),
            [self.allocate(product.rows) for product in self._weights.recurrent],
            self.allocate((self._depth + 1) * self._network.stack_width),
        )

    def finish(self) -> Array:
        """The calls since the last `finish`."""
        calls, self._calls = np.array(self._calls, np.int64).reshape(-1, _CALL), []
        return calls

    def start(self, state: State, spare: State, left: int) -> tuple[State, State]:
        """Gives the one that then holds the empty string's state, and the other."""
        self._product(self._weights.initial, state.layers[0], 0)
        for n, column in enumerate(self._weights.before, 1):
            self.share(state)
            self.step(state, spare, left + len(self._weights.before) - n, column)
            state, spare = spare, state
        return state, spare

    def share(self, state: State) -> None:
        """The part of a step that does not depend on the symbol."""
        weights = self._weights
        for product, out, x in zip(weights.recurrent, state.products, state.layers, strict=True):
            if weights.stack:
                self._product(weights.stack[0], self._scratch, state.stack)
                self._call("add", self._scratch, x, self._network.hidden)
            self._product(product, out, self._scratch if weights.stack else x)

    def step_each(self, old: State, new: State, left: int, symbols: int) -> None:
        """A whole step in which each lane reads its own symbol, from the row `symbols`."""
        columns = self._weights.columns
        self.share(old)
        table = columns.ctypes.data, columns.shape[1], self._weights.symbols
        self._call("pick", self._scratch, symbols, *table)
        self.step(old, new, left, None)

    def step(self, old: State, new: State, left: int, column: int | None) -> None:
        """Follows `share`. At most `left` more symbols will be read, so no deeper cell is kept."""
        weights, units, width = self._weights, self._network.hidden, self._network.stack_width
        for k, product in enumerate(old.products):
            kernel, driven = weights.cell, self._scratch
            if k:
                self._product(weights.upward[k - 1], driven, new.layers[k - 1])
            elif column is not None:
                kernel, driven = f"{kernel}_shared", weights.columns[column].ctypes.data
            self._call(kernel, new.layers[k], old.layers[k], units, product, driven)
        if weights.stack and (cells := min(left + len(weights.after), self._depth)):
            self._product(weights.stack[1], self._scratch, new.layers[0])
            self._call("stack", new.stack, old.stack, self._scratch, width, cells * width)

    def read_out(self, state: State, out: int) -> None:
        """Writes the logits, and any padding of the last product, from the row `out` on."""
        weights = self._weights
        for n, column in enumerate(weights.after):
            self.share(state)
            self.step(state, self._spares[n % 2], -n - 1, column)
            state = self._spares[n % 2]
        x = state.layers[-1]
        for inner in weights.readout[:-1]:
            self._product(inner, self._scratch, x)
            x = self._scratch
            self._call("relu_shared", x, x, inner.rows, x, weights.zeros.ctypes.data)
        self._product(weights.readout[-1], out, x)

    def _product(self, product: Product, out: int, x: int) -> None:
        self._call(product.kernel, out, x, *product.arguments)

    def _call(self, kernel: str, *arguments: int) -> None:
        self._calls.append(
            [native.address(kernel), *arguments, *[0] * (_CALL - 1 - len(arguments))]
        )
