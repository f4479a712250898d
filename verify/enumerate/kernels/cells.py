"""The kernels. They know no network's shape, so one compilation serves all.

Each takes row numbers, addresses of weights and counts, all as integers. The activations keep
their relative accuracy near 0 and saturate exactly, as torch's do.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir

from hardwire.verify.enumerate.kernels.vectors import Code, Value

# (2^f - 1) / f for |f| <= 1/2, highest power first. No Chebyshev node of these falls on 0.
_NODES = np.cos((np.arange(6) + 0.5) * np.pi / 6) / 2
_SERIES = np.polyfit(_NODES, np.expm1(_NODES * math.log(2)) / _NODES, 4).tolist()
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves the nearest integer, biased, in the low bits


def _exponential(x: Value, scale: float) -> tuple[Value, Value, Value]:
    """exp(scale * x) = power * (1 + fraction * series)."""
    rounded = x.fma(scale / math.log(2), _ROUNDER)
    fraction = x.fma(scale / math.log(2), x.like(_ROUNDER) - rounded)
    series = x.like(_SERIES[0])
    for coefficient in _SERIES[1:]:
        series = series.fma(fraction, coefficient)
    return rounded.shifted(23), fraction, series


def _over_sigmoid(x: Value) -> Value:
    """1 / sigmoid(x), which is infinite where the sigmoid is 0."""
    power, fraction, series = _exponential(x.clip(-88.5, 80), -1)
    return power.fma(fraction.fma(series, 1), 1)


def _tanh(x: Value, over: Value | None = None) -> Value:
    """tanh(x) / over, in one division."""
    power, fraction, series = _exponential(x.clip(-10, 10), 2)
    excess = power.fma(fraction * series, power - 1)
    return excess / (excess + 2 if over is None else (excess + 2) * over)


def dense(
    tile: int, k: Code, out: Value, x: Value, weights: Value, bias: Value, tiles: Value, size: Value
) -> None:
    """`weights` is (tiles, size, tile), so that the sums of a tile stay in registers."""

    def one_tile(t: Value) -> None:
        def add_column(j: Value, *sums: Value) -> list[Value]:
            column, row = weights + (t * size + j) * (4 * tile), k[x + j]
            return [row.fma(k.weight(column, n), total) for n, total in enumerate(sums)]

        sums = k.loop(0, size, add_column, *(k.weight(bias, t * tile + n) for n in range(tile)))
        for n, total in enumerate(sums):
            k[out + t * tile + n] = total

    k.loop(0, tiles, one_tile)


def sparse(
    k: Code, out: Value, x: Value, weights: Value, bias: Value, rows: Value, ends: Value, at: Value
) -> None:
    """Compressed rows: those of row i run from `ends[i]` to `ends[i + 1]`, in the columns `at`."""

    def add_entry(n: Value, total: Value) -> list[Value]:
        return [k[x + k.integer(at, n)].fma(k.weight(weights, n), total)]

    def one_row(i: Value) -> None:
        span = k.integer(ends, i), k.integer(ends, i + 1)
        (k[out + i],) = k.loop(*span, add_entry, k.weight(bias, i))

    k.loop(0, rows, one_row)


def pick(k: Code, out: Value, symbols: Value, table: Value, rows: Value, size: Value) -> None:
    """Gives each lane the row of `table` (size, rows) that its symbol names."""

    def one_row(i: Value) -> None:
        def choose(n: Value, chosen: Value, left: Value) -> list[Value]:
            return [left.where("==", 0, k.weight(table, n * rows + i), chosen), left - 1]

        k[out + i], _ = k.loop(0, size, choose, k.row(0), k[symbols])

    k.loop(0, rows, one_row)


def add(k: Code, out: Value, x: Value, rows: Value) -> None:
    def one_row(i: Value) -> None:
        k[out + i] += k[x + i]

    k.loop(0, rows, one_row)


def compare(k: Code, out: Value, gap: Value, a: Value, b: Value, rows: Value, peak: Value) -> None:
    """The greater of `gap` and the squared distance of a and b, as `subjects/twins.py` takes it.

    `peak` keeps the greatest size of a value of a.
    """

    def one_row(i: Value, total: Value, most: Value) -> list[Value]:
        x, y, one, none = k[a + i], k[b + i], k.row(1), k.row(0)
        zeros = [value.where("==", 0, one, none) for value in (x, y)]
        parted = zeros[0].where("!=", zeros[1], math.inf, x - y)
        size = x.where("<", 0, x * -1, x)
        return [parted.fma(parted, total), size.where(">", most, size, most)]

    total, k[peak] = k.loop(0, rows, one_row, k.row(0), k[peak])
    total = total.where("==", total, total, k.row(math.inf))  # a NaN would be lost in a maximum
    k[out] = total.where(">", k[gap], total, k[gap])


def stack(k: Code, new: Value, old: Value, control: Value, width: Value, rows: Value) -> None:
    """`control` has the logits of push and pop, and then those of the value."""
    gap, one = k[control] - k[control + 1], k.row(1)
    push, pop = one / _over_sigmoid(gap), one / _over_sigmoid(gap * -1)

    def top(i: Value) -> None:
        k[new + i] = pop.fma(k[old + i + width], push / _over_sigmoid(k[control + i + 2]))

    def lower(i: Value) -> None:
        k[new + i] = pop.fma(k[old + i + width], push * k[old + i - width])

    k.loop(0, width, top)
    k.loop(width, rows, lower)


# A cell is some passes over the units. In each, `u(g)` is the recurrent part of gate g, and `w(g)`
# its input's part. Short passes let the processor work on several units at once.
Part = Callable[[int], Value]


def _tanh_unit(k: Code, new: Value, old: Value, units: Value, u: Part, w: Part) -> None:
    k[new] = _tanh(u(0) + w(0))


def _relu_unit(k: Code, new: Value, old: Value, units: Value, u: Part, w: Part) -> None:
    x = u(0) + w(0)
    k[new] = x.where("<", 0, 0, x)


def _gru_reset(k: Code, new: Value, old: Value, units: Value, u: Part, w: Part) -> None:
    k[new] = u(2) / _over_sigmoid(u(0) + w(0)) + w(2)


def _gru_update(k: Code, new: Value, old: Value, units: Value, u: Part, w: Part) -> None:
    candidate = _tanh(k[new])
    k[new] = (k[old] - candidate) / _over_sigmoid(u(1) + w(1)) + candidate


def _lstm_cell(k: Code, new: Value, old: Value, units: Value, u: Part, w: Part) -> None:
    kept = k[old + units] / _over_sigmoid(u(1) + w(1))
    k[new + units] = kept + _tanh(u(2) + w(2), _over_sigmoid(u(0) + w(0)))


def _lstm_output(k: Code, new: Value, old: Value, units: Value, u: Part, w: Part) -> None:
    k[new] = _tanh(k[new + units], _over_sigmoid(u(3) + w(3)))


_CELLS = {
    "srnn": [_tanh_unit],
    "relu": [_relu_unit],
    "gru": [_gru_reset, _gru_update],
    "lstm": [_lstm_cell, _lstm_output],
}


def _layer(
    passes: list[Callable[..., None]],
    shared: bool,
    k: Code,
    new: Value,
    old: Value,
    units: Value,
    recurrent: Value,
    driven: Value,
) -> None:
    """`driven` is the address of one column if all lanes share their input, and else a row."""

    def one_unit(one_pass: Callable[..., None], i: Value) -> None:
        def w(gate: int) -> Value:
            return k.weight(driven, units * gate + i) if shared else k[driven + units * gate + i]

        one_pass(k, new + i, old + i, units, lambda gate: k[recurrent + units * gate + i], w)

    for one_pass in passes:
        k.loop(0, units, partial(one_unit, one_pass))


def run(k: Code, calls: Value, count: Value, size: Value) -> None:
    """Makes each call in `calls` (count, size): a kernel's address, and then its arguments."""
    k.loop(0, count, lambda n: k.call(k.integer(calls, n * size), calls + (n * size + 1) * 8))


def module(lanes: int, tile: int) -> Any:
    kernels: dict[str, Callable[..., None]] = {"dense": partial(dense, tile)}
    kernels |= {kernel.__name__: kernel for kernel in (sparse, pick, add, compare, stack, run)}
    for cell, passes in _CELLS.items():
        kernels[cell] = partial(_layer, passes, False)
        kernels[f"{cell}_shared"] = partial(_layer, passes, True)
    written = ir.Module()
    for name, kernel in kernels.items():
        k, count = (
            Code(written, f"hardwire_{name}", lanes),
            len(inspect.signature(kernel).parameters),
        )
        kernel(k, *(k.integer(k.arguments, n) for n in range(count - 1)))
        k.builder.ret_void()
    return written
