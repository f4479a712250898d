"""The engine that runs a network's twins on the kernels, one string in each lane of a vector."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.kernels import native
from hardwire.verify.enumerate.kernels.calls import GAP, CallList, Weights
from hardwire.verify.enumerate.kernels.growth import Growth
from hardwire.verify.enumerate.kernels.subtree import Subtree
from hardwire.verify.subjects.rounding import Rounding

_STEPS = 32  # symbols of whole strings in one call; even, since two states take turns
_GATE = 12  # what one gate of one unit costs, in multiply-adds of a product
_AT_ONCE = 2**28  # multiply-adds, beside which NumPy's cost for each call is small


class Kernels:
    name = "Hardwire's kernels"

    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        self._network, self._rounding = network, Rounding(network)
        self._decision = network.decision._replace(argmax=False)  # a NaN must stay one
        self._twins = [Weights(twin, alphabet) for twin in self._rounding.twins]
        self._growth = Growth(network, self._twins[0].cell, self._rounding.nudge)
        self._alphabet, self._copies = alphabet, lru_cache(4)(self._copy_calls)
        self._subtree = lru_cache(4)(lambda *shape: Subtree(self._twins, *shape))

    def subtrees(self, roots: Array, depth: int) -> Iterator[tuple[Array, Array]]:
        tree = self._subtree(roots.shape[1], depth)
        rows, begin, count = native.new_rows(tree.rows), 0, native.LANES
        # NumPy is quicker on many roots at once, but a change of plan runs them all again.
        while begin < len(roots):
            plan = tree.plan
            yield self._below(tree, roots[begin : begin + count], rows)
            begin += count
            if tree.plan is not plan:
                count = native.LANES
            elif self.work(count) * (tree.rows - tree.logits) < _AT_ONCE:
                count *= 2

    def _below(self, tree: Subtree, roots: Array, rows: Array) -> tuple[Array, Array]:
        """Sends the second twin deeper for as long as the worst case leaves a score in doubt."""
        while True:
            logits, gaps, peak = tree.run(plan := tree.plan, roots, rows)
            scores, gaps = self._scores(logits, len(roots)), self._rounding.trusted(gaps)
            factors = self._growth.factors(tree.depth, peak)
            growth, least = factors[:, plan.steps, None], np.abs(scores).min((1, 2))
            # The greatest gap of any root serves for all, unless it leaves a score in doubt.
            slack = self._slack(growth, gaps.max(1, keepdims=True)[plan.nearest])
            close = np.flatnonzero(~(least > slack[:, 0]))
            if not len(close):
                return scores, slack
            slack = slack.repeat(len(roots), 1)
            slack[close] = self._slack(growth[:, close], gaps[plan.nearest[close]])
            close = close[~(np.abs(scores[close]).min(1) > slack[close]).all(1)]
            if not plan.steps[close].any():
                return scores, slack
            # How many steps of the worst case each ending's score leaves room for.
            worst = np.maximum.accumulate(self._slack(factors[:, 1:], gaps.max()))
            room = np.full(len(least), tree.depth)
            room[close] = np.minimum((least[close, None] > worst).sum(1), plan.steps[close] - 1)
            tree.measure_within(room)

    def _slack(self, growth: Array, gaps: Array) -> Array:
        """From `Growth.factors` for each ending, and the gaps from which it grows."""
        with np.errstate(invalid="ignore", over="ignore"):
            return self._rounding.slack(growth[0] * gaps + growth[1]).astype(np.float32)

    def copies(self, symbols: Array, lengths: Array) -> list[Array]:
        scores = []
        for calls, size, first, out in self._copies(symbols.shape[1]):
            rows, parts = native.new_rows(size), []
            for begin in range(0, len(symbols), native.LANES):
                block, ends = (x[begin : begin + native.LANES] for x in (symbols, lengths))
                rows[:first], rows[first:out, : len(block)] = 0, block.T
                native.run(calls, rows)
                every = self._scores(rows[out:], len(block))
                parts.append(every[ends - 1, :, np.arange(len(block))])
            scores.append(np.concatenate(parts))
        return scores

    @cached_property
    def _copy_weights(self) -> list[Weights]:
        return [Weights(copy, self._alphabet) for copy in self._rounding.copies()]

    def _copy_calls(self, length: int) -> list[tuple[Array, int, int, int]]:
        """For each: the calls that read out every prefix of a string, the rows that they need,
        and the first of the symbols and of the logits."""
        made = []
        for weights in self._copy_weights:
            calls = CallList([weights], length)
            state, spare = calls.start(calls.state(), calls.state(), length)
            symbols, out = calls.allocate(length), calls.allocate(length * calls.stride)
            for n in range(length):
                calls.step_each(state, spare, length - n - 1, symbols + n)
                state, spare = spare, state
                calls.read_out(state, out + n * calls.stride, GAP, GAP)
            made.append((calls.finish()[0], calls.rows, symbols, out))
        return made

    def work(self, strings: int) -> int:
        """About the multiply-adds that a step of `along` takes for one twin."""
        weights = self._twins[0]
        products = sum(p.cost for p in (*weights.recurrent, *weights.upward, *weights.readout))
        gates = weights.columns.shape[1] * (_GATE * len(weights.recurrent) + 3 * weights.symbols)
        return int(-(-strings // native.LANES) * native.LANES * (products + gates))

    def along(self, strings: Array, measured: bool) -> tuple[Array, Array]:
        """For a network with no stack, and strings (batch, length): every prefix's scores
        (batch, length + 1, some), and each string's slack. Unless `measured`, its gap counts as 0.
        """
        start, steps, size, symbols, out = self._along_calls[measured]
        length, parts, gaps = strings.shape[1], [], []
        for begin in range(0, len(strings), native.LANES):
            rows, block = native.new_rows(size), strings[begin : begin + native.LANES].T
            native.run(start, rows)
            scores = [self._scores(rows[out:], lanes := block.shape[1])[:1].copy()]
            for at in range(0, length, _STEPS):
                tick(f"running the network: symbol {at:,}" if at % 2**13 == 2**12 else "")
                count = min(_STEPS, length - at)
                rows[symbols : symbols + count, :lanes] = block[at : at + count]
                native.run(steps[: count * len(steps) // _STEPS], rows)
                scores.append(self._scores(rows[out:], lanes)[:count].copy())
            parts.append(np.concatenate(scores).transpose(2, 0, 1))
            gaps.append(np.sqrt(rows[GAP, :lanes]))
        rounding = self._rounding
        return np.concatenate(parts), rounding.slack(rounding.trusted(np.concatenate(gaps)))

    @cached_property
    def _along_calls(self) -> list[tuple[Array, Array, int, int, int]]:
        """With one twin and with both: the calls for the empty string and for `_STEPS` more
        symbols, the rows that they need, and the first of the symbols and of the logits."""
        variants = []
        for count in (1, 2):
            calls = CallList(self._twins[:count], 0)
            state, spare = calls.start(calls.state(), calls.state(), 0)
            symbols, out = calls.allocate(_STEPS), calls.allocate(_STEPS * calls.stride)
            calls.read_out(state, out, GAP, GAP)
            start = calls.finish()[0]
            for n in range(_STEPS):
                calls.step_each(state, spare, 0, symbols + n)
                state, spare = spare, state
                calls.read_out(state, out + n * calls.stride, GAP, GAP)
            variants.append((start, calls.finish()[0], calls.rows, symbols, out))
        return variants

    def _scores(self, rows: Array, lanes: int) -> Array:
        logits = rows.reshape(-1, self._twins[0].readout[-1].rows, rows.shape[1])
        logits = logits[:, : self._network.logit_count, :lanes].transpose(0, 2, 1)
        if self._decision.rival == "softmax":  # whose own rounding no slack allows for
            logits = logits.astype(np.float64)
        return self._decision.scores(logits).transpose(0, 2, 1)
