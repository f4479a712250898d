"""Extracts the counter machine of a saturated LSTM whose gates depend only on clipped cells.

A state holds the output gates and each cell clipped to -K..K, and a counter holds what was clipped
off. A clipped cell's output lies between tanh(K) and 1. If every pre-activation and the logit have
one sign over all such values, the state decides them. If not, no claim is made.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Action, Add, CounterTest, Move, Reset
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.base.limits import Limit, LimitError
from hardwire.base.progress import tick
from hardwire.base.strings import String, format_string
from hardwire.experiments.claims import instances
from hardwire.experiments.claims.schema import CounterMachine, Finding
from hardwire.networks.dtypes import DTYPES, Array
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime

MOVES = Limit(200_000, "moves in an extracted counter machine")
_LARGEST_CLIP, _WALKS = 8, 48
_MARGIN = 1e-9  # nearer to zero than this, rounding in float64 might decide a sign
_GAIN = 2.0**40  # which saturates that margin


class _Unclipped(Exception):
    """A sign depends on more than the clipped cells."""


class _State(NamedTuple):
    outputs: tuple[int, ...]
    cells: tuple[int, ...]


class _Case(NamedTuple):
    cell: int
    guards: tuple[CounterTest, ...] = ()
    actions: tuple[Action, ...] = ()


def _affine(weight: Array, bias: Array, bounds: Array) -> Array:
    """(2, inputs) -> (2, outputs): the least and greatest values."""
    return np.asarray(bounds @ weight.clip(min=0).T + bounds[::-1] @ weight.clip(max=0).T + bias)


def _signs(bounds: Array) -> Array:
    signs = (bounds[0] > _MARGIN).astype(int) - (bounds[1] < -_MARGIN)
    if ((signs == 0) & bounds.any(0)).any():
        raise _Unclipped
    return np.asarray(signs)


def _cases(name: str, cell: int, keeps: bool, step: int, clip: int) -> list[_Case]:
    if not keeps:
        return [_Case(step, (), (Reset(name),) * (abs(cell) == clip))]
    if abs(cell) < clip or not step:
        return [_Case(cell + step)]
    if cell * step > 0:
        return [_Case(cell, (), (Add(name, step),))]
    draining = _Case(cell, (CounterTest(name, "!="),), (Add(name, step),))
    return [draining, _Case(cell + step, (CounterTest(name, "=="),))]


def _extracted(network: Network, clip: int) -> Machine:
    tensors = {name: tensor.astype(np.float64) for name, tensor in network.tensors.items()}
    names = [f"cell{n}" for n in range(network.hidden)]
    biases = tensors["rnn.weight_ih_l0"].T + tensors["rnn.bias_ih_l0"] + tensors["rnn.bias_hh_l0"]
    initial = tensors.get("c0", np.zeros((1, network.hidden)))[0]  # -1, 0 or 1, with open gates
    states = [_State((1,) * network.hidden, tuple(map(int, initial)))]
    numbers, moves, accepting = {states[0]: "0"}, list[Move](), []
    for state in states:
        tick(f"extracting a counter machine: {len(states):,} states")
        cells = np.array(state.cells)
        ends = [np.tanh(cells), np.where(abs(cells) == clip, np.sign(cells), np.tanh(cells))]
        logit = hidden = np.sort(ends, 0) * state.outputs
        for layer in ("readout.0", "readout.2") if "readout.0.bias" in tensors else ("readout",):
            inputs = logit.clip(min=0) if layer == "readout.2" else logit
            logit = _affine(tensors[f"{layer}.weight"], tensors[f"{layer}.bias"], inputs)
        accepting += [Accept(numbers[state])] * int(_signs(logit)[0] > 0)
        for symbol, bias in zip(network.alphabet, biases, strict=True):
            i, f, g, o = _signs(_affine(tensors["rnn.weight_hh_l0"], bias, hidden)).reshape(4, -1)
            if not (i * f * o).all():  # a gate at 1/2
                raise _Unclipped
            gates = zip(names, state.cells, (f > 0).tolist(), ((i > 0) * g).tolist(), strict=True)
            for cases in product(*(_cases(*gate, clip) for gate in gates)):
                after = _State(tuple((o > 0).tolist()), tuple(case.cell for case in cases))
                if after not in numbers:
                    numbers[after] = str(len(states))
                    states.append(after)
                guards = tuple(guard for case in cases for guard in case.guards)
                actions = tuple(action for case in cases for action in case.actions)
                moves.append(Move(numbers[state], numbers[after], symbol, guards, actions))
                MOVES.check(len(moves))
    used = {a.counter for m in moves for a in m.actions if isinstance(a, Add | Reset)}
    parts = ("0",), tuple(accepting), tuple(moves), tuple(n for n in names if n in used)
    return Machine("counter" if used else "dfa", "extracted", network.alphabet, *parts)


def extract(network: Network) -> tuple[Machine, int] | None:
    """The machine of a one-layer LSTM in the limit of infinite gain, and the K that it took."""
    for clip in range(2, _LARGEST_CLIP + 1):
        with suppress(_Unclipped, LimitError):
            return _extracted(network, clip), clip
    return None


def _difference(machine: Machine, network: Network, length: int) -> String | None:
    """Runs both on every prefix of seeded walks, whose long runs fill and drain the counters."""
    rng, interpreter, runtime = random.Random(0), Interpreter(machine), Runtime(network)
    walks = []
    for index in range(_WALKS):
        walk: list[str] = []
        while len(walk) < length:  # the symbols in turn for equal times, or all at random
            times = rng.randint(1, 1 + length * index // (4 * _WALKS))
            symbols = machine.alphabet if index % 2 else [rng.choice(machine.alphabet)]
            walk += [symbol for symbol in symbols for _ in range(times)]
        walks.append(tuple(walk[:length]))
    scores = runtime.prefixes(np.stack(list(map(runtime.encode, walks))), np.arange(length + 1))
    for string, row in zip(walks, scores[..., 0] > 0, strict=True):
        tick("running the extracted machine")
        configs = interpreter.start
        for at, accepted in enumerate(row):
            configs = interpreter.step(configs, string[at - 1]) if at else configs
            if interpreter.accepting(configs) != accepted:
                return string[:at]
    return None


def counter_machine(claim: CounterMachine) -> Iterator[Finding]:
    for name, network in instances.lstms(claim):
        if isinstance(network, Finding):
            yield network
            continue
        subject = f"lstm of {network.hidden} units, {name}"
        if not (found := extract(network)):
            yield Finding(subject, None, f"no machine found with cells clipped to {_LARGEST_CLIP}")
            continue
        machine, clip = found
        size = f"states: {len(machine.states):,}, counters: {len(machine.counters)}, K: {clip}"
        real = instances.amplified(network.cast(DTYPES["float64"]), claim.gain or _GAIN)
        if (string := _difference(machine, real, claim.length)) is not None:
            yield Finding(subject, False, f"{size}; they differ on {format_string(string)}", string)
        else:
            ran = f"they agree all along {_WALKS} strings of length {claim.length:,}"
            yield Finding(subject, True, f"{size}; {ran}")
