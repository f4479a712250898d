"""The rule for Transformers whose attention is a plain mean. docs/proof-rules.md argues it.

A box of the residual stream is carried through the layers for every situation. Errors are relative
to each term, unlike those of intervals.py: a unit that is 0 or else anywhere from 1 to thousands
must still be told from 0 after a division by the length.
"""

from collections.abc import Iterator
from copy import copy
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from hardwire.automata.analysis.heights import with_height_counted
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.networks.attention import averaging_error
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, in_order
from hardwire.networks.heads import best_of_others
from hardwire.verify.checker.certificate import Averages, Rejected, require
from hardwire.verify.checker.domains.boxes import Box, side_by_side
from hardwire.verify.checker.domains.intervals import Matrix, Sums
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.sign_abstraction import Role, situations
from hardwire.verify.checker.setting import Setting

_OWN = 2.0**-49  # covers a few of our own float64 operations
_FAR = 2.0**110  # no register gets this far
MOST_VALUES = 2**23


class Sum(NamedTuple):
    """`matrix` takes each row of `inputs` into that row of `outputs`."""

    name: str
    matrix: Matrix
    inputs: Box
    outputs: Box


class Mean(NamedTuple):
    """With each situation's `values`, attention gives a situation its row of `outputs`."""

    layer: int
    values: Box
    outputs: Box


class AverageChecker(Checker[Averages]):
    def __init__(self, proof: Averages, setting: Setting) -> None:
        super().__init__(proof, setting)
        network = self.network
        attention, wiring = network.metadata.attention, network.wiring
        if network.architecture != "transformer" or attention is None:
            raise Rejected("this rule is for Transformers")
        plain = network.head_type.classifies or (network.head, network.logit_count) == ("accept", 1)
        require(
            plain and not (wiring.before or wiring.after),
            "a Transformer is proved only with classes or one logit, and no added tokens",
        )
        self.machine = machine = with_height_counted(self.machine)
        self.causal = attention.causal
        self.situations = situations(proof, machine, self.causal)
        widest = max(max(tensor.shape) for tensor in network.tensors.values())
        require(len(self.situations) * widest <= MOST_VALUES, "the network is too wide to check")

        tokens = [situation.token for situation in self.situations]
        inputs = dict(zip((*network.alphabet, None), (*network.tokens, -1), strict=True))
        self._inputs = [inputs[token] for token in tokens]
        # The first layer's values depend on the token alone, so any situation with it will do.
        self.token_rows = [tokens.index(token) for token in (*machine.alphabet, None)]
        self.roles = np.array([situation.role for situation in self.situations])
        ends = np.array([s.ranges for s in self.situations], float).reshape(len(tokens), -1, 2)
        self._ranges = Box(ends[..., 0].clip(-_FAR), ends[..., 1].clip(max=_FAR))
        self._graph, self._sums = network.graph(), cache(_sums)
        self._tiny = max(self.arithmetic.tiny, 2.0**-1022)

    def until(self, max_length: int) -> "AverageChecker":
        """For the same proof of another length. The situations do not depend on that."""
        other = copy(self)
        other.proof = replace(self.proof, max_length=max_length)
        return other

    def check(self) -> None:
        for _ in self.steps():
            tick("checking the proof")

    def steps(self) -> Iterator[Sum | Mean]:
        """Each step of the network, once it is bounded. The last is the readout."""
        graph, (state,) = self._graph, self._graph.state
        values = {graph.token: Box(*[np.array(self._inputs)] * 2)}  # by its number
        yield from self._bounded(state.next, values, self.proof.max_length + 1)
        *inner, step = self._bounded(graph.logits, {state.value: values[state.next]}, 0)
        yield from inner
        expected = np.array([situation.expected for situation in self.situations])
        right = np.where(expected > 0, step.outputs.lo[:, 0] > 0, step.outputs.hi[:, 0] <= 0)
        wrong = ~right & (expected != 0)
        if self.machine.outputs:
            names, given = self.network.logit_names, [s.output for s in self.situations]
            asked = np.array([[name == output for name in names] for output in given])
            wins = (asked & (step.outputs.lo > best_of_others(step.outputs.hi))).any(1)
            wrong = ~wins & np.array([output is not None for output in given])
        for row in np.flatnonzero(wrong).tolist():
            raise Rejected(f"the output may be wrong {self.where(row)}")
        yield step

    def _bounded(
        self, output: Node, values: dict[Node, Box], positions: int
    ) -> Iterator[Sum | Mean]:
        """Adds to `values` all that `output` needs, with a row for each situation."""
        layers = count()
        for node in in_order([output], values):
            match node.op, [values[x] for x in node.args]:
                case "constant", []:
                    values[node] = Box(*[np.tile(node.data["values"], (len(self.roles), 1))] * 2)
                case "lookup", [token]:
                    rows = node.data["weights"][0].dense.T[token.lo].astype(np.float64)
                    values[node] = Box(rows, rows)
                case "relu", [x]:
                    values[node] = _relu(x)
                case "sum", xs:
                    yield (step := self._sum(node, side_by_side(*xs)))
                    values[node] = step.outputs
                case "attention", [x]:
                    query, key, value = map(Box, np.hsplit(x.lo, 3), np.hsplit(x.hi, 3))
                    scored, k = query.size.any(0) & key.size.any(0), next(layers)
                    require(not scored.any(), f"the attention of layer {k} is not a plain mean")
                    yield (mean := self._mean(k, value, positions))
                    values[node] = mean.outputs
                case op, _:
                    raise Rejected(f"there is no rule for the operation `{op}`")

    def where(self, row: int) -> str:
        token, ranges, role, *_ = self.situations[row]
        where = "at the start token" if token is None else f"on {quote(token)}"
        if self.causal and role != Role.FOLLOWED:
            where += ", where the machine " + ("dies" if role == Role.FATAL else "is dead")
        for counter, (lo, hi) in zip(self.machine.counters, ranges, strict=False):
            where += f", with the steps of {quote(counter)} summing to {lo:g} to {hi:g}"
        return where

    @np.errstate(all="ignore")
    def _sum(self, node: Node, x: Box) -> Sum:
        """In any order, each of k terms that are not 0 meets at most k roundings."""
        sums = self._sums(node)
        positive, negative, present = (part.T for part in sums.small or sums.parts)
        above, below = _relu(x), _relu(Box(-x.hi, -x.lo))
        # What the positive terms come to, and the negative ones.
        up = Box(*(a @ positive + b @ negative for a, b in zip(above, below, strict=True)))
        down = Box(*(b @ positive + a @ negative for a, b in zip(above, below, strict=True)))
        terms = (x.size != 0).astype(float) @ present
        growth = np.expm1(terms * self.arithmetic.roundoff)
        error = growth + (terms + 4) * _OWN * (1 + growth)
        # Any weight, input, product or partial sum may be flushed to 0.
        flushed = 2 * terms + x.size @ present + sums.weight * (terms > 0)
        flushed *= 2 * self._tiny * (1 + error)
        self._require_room(np.maximum(up.hi, down.hi) * (1 + error) + flushed)
        lo = up.lo * (1 - error) - down.hi * (1 + error) - flushed
        hi = up.hi * (1 + error) - down.lo * (1 - error) + flushed
        return Sum(node.name, sums.matrix, x, Box(lo, hi))

    @np.errstate(all="ignore")
    def _mean(self, layer: int, values: Box, positions: int) -> Mean:
        """The computed mean is the true mean of values that are each off by a relative error."""
        error = averaging_error(self.arithmetic, positions) + _OWN
        require(
            error < 1 and positions <= 2**52,
            f"{self.arithmetic.name} cannot average that many positions",
        )
        slip = 4 * positions * self._tiny
        off = Box(
            values.lo - error * abs(values.lo) - slip, values.hi + error * abs(values.hi) + slip
        )
        self._require_room(off.size * positions)  # a kernel may divide last
        least = self._least_first if layer == 0 else self._least_later
        return Mean(layer, values, Box(least(off.lo, positions), -least(-off.hi, positions)))

    def _least_first(self, values: Array, positions: int) -> Array:
        """For any slope, a symbol's value is slope * step + rest, so the sum follows a register."""
        by_token = values[self.token_rows]
        symbols, start = by_token[:-1], by_token[-1]
        least = np.broadcast_to(by_token.min(0), values.shape)
        for n, register in enumerate(self.proof.registers):
            steps = np.array(register.steps, float)
            slope = steps @ symbols / max(steps @ steps, 1)
            fitted = np.outer(steps, slope)
            rest = (symbols - fitted - _OWN * (abs(symbols) + abs(fitted))).min(0).clip(max=0)
            part = np.minimum(*(np.outer(end[:, n], slope) for end in self._ranges))
            total = part + start - _OWN * (abs(part) + abs(start))
            share = np.minimum(total, total / positions)
            bound = share + rest - _OWN * (abs(share) + abs(rest)) - self._tiny
            least = np.where(np.isfinite(bound), np.maximum(least, bound), least)
        return np.asarray(least)

    def _least_later(self, values: Array, positions: int) -> Array:
        """A live position sees only live ones, and a dead one sees one that is fatal."""
        anywhere: Array = values.min(0)
        if Role.FATAL not in self.roles:
            return np.asarray(np.broadcast_to(anywhere, values.shape))
        alive, fatal = (values[self.roles == role].min(0) for role in (Role.FOLLOWED, Role.FATAL))
        lift = (fatal - anywhere) / positions
        dead = anywhere + lift - _OWN * (abs(anywhere) + lift) - self._tiny
        return np.asarray(np.where((self.roles == Role.FOLLOWED)[:, None], alive, dead))

    def _require_room(self, sizes: Array) -> None:
        room = (sizes * (1 + _OWN) <= self.arithmetic.largest).all()
        require(room, f"a sum may overflow {self.arithmetic.name}")


def _sums(node: Node) -> Sums:
    blocks = (weight.dense.reshape(node.size, -1) for weight in node.data["weights"])
    return Sums(csr_array(np.hstack([block.astype(np.float64) for block in blocks])))


def _relu(x: Box) -> Box:
    return Box(np.maximum(x.lo, 0), np.maximum(x.hi, 0))
