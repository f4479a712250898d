"""Claims that no network of some kind recognises a language.

The theorem's witness gives, for any one such network, two strings that it must treat alike and that
the machine tells apart. Both are then run, on seeded networks and on the best that compiles.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, product

import numpy as np

from hardwire.automata.analysis.determinization import explore
from hardwire.automata.classes.hierarchy import Classes
from hardwire.automata.classes.witness import Nesting, Witness
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Configs, Interpreter
from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.base.strings import String, format_string
from hardwire.experiments.claims import instances
from hardwire.experiments.claims.recognising import agreement
from hardwire.experiments.claims.saturation import CONFIGURATIONS, keys
from hardwire.experiments.claims.schema import Finding, Misses
from hardwire.experiments.classification import THEOREMS, network_for
from hardwire.networks.model import State
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime

_Pair = tuple[String, String]
_ROUNDING = 1e-3  # of a logit's size: sums in another order may differ by this


def misses(claim: Misses) -> Iterator[Finding]:
    for name, machine in instances.named(claim.machines):
        (classes := Classes(machine)).decide()
        for target in claim.targets:
            subject, witness = f"{name} on {target}", classes.own_witness(THEOREMS[target].within)
            bound = _bound(claim, target, witness) if witness else 0
            if not witness or (claim.length != "all" and bound > claim.length):
                yield _contradicted(claim, subject, machine, target)
                continue
            sizes = {"cnn": f" of width {claim.width} or less", "transformer --mask none": ""}
            size = sizes.get(target, f" of {claim.units} units")
            yield Finding(subject, True, f"every one{size} errs by length {bound:,}, as {witness}")
            for title, network in _networks(claim, machine, target):
                pair = _pair(Runtime(network), witness)
                yield _replayed(f"{subject}, {title}", machine, network, pair)


def _bound(claim: Misses, target: str, witness: Witness | Nesting) -> int:
    """A length by which every network of the claim's size has erred."""

    def configurations(length: int) -> int:
        """A cell starts at -1, 0 or 1, and has an output gate. A GRU's unit may stay at 0."""
        each = {"srnn": 2, "gru": 3, "lstm": 2 * (2 * length + 3)}[target]
        return int(each**claim.units + 1)

    if isinstance(witness, Nesting):
        longest = max(map(len, witness.opens))
        k = next(k for k in count(1) if 2**k > configurations(len(witness.before) + k * longest))
        return max(len(witness.at([x] * k, [y] * k)) for x in (0, 1) for y in (0, 1))
    k = configurations(0) if target in ("srnn", "gru") else claim.width
    families = witness.accepted + witness.rejected
    return max(sum(len(p.symbols) * p.times({"k": k, "m": 1}) for p in f.parts) for f in families)


def _contradicted(claim: Misses, subject: str, machine: Machine, target: str) -> Finding:
    """With no witness short enough, only a network that is right can settle the claim."""
    with suppress(HardwireError):
        network = network_for(machine, target)
        width = network.tensors["conv.weight"].shape[2] if target == "cnn" else 0
        fits = width <= claim.width and (not network.is_recurrent or network.hidden <= claim.units)
        if fits and (found := agreement(subject, machine, network, claim.length)).holds:
            return Finding(subject, False, f"one of {len(network.units)} units is {found.detail}")
    return Finding(subject, None, "there is neither a witness short enough nor a network")


def _networks(claim: Misses, machine: Machine, target: str) -> Iterator[tuple[str, Network]]:
    for seed in range(claim.seeds):
        width = claim.width - seed % claim.width
        drawn = instances.random_network(
            target.split()[0], machine.alphabet, claim.units, seed, width
        )
        title = f"seed {seed}" + f", width {width}" * (target == "cnn")
        yield title, instances.amplified(drawn, instances.SATURATING)
    best = []
    for memory in range(1, claim.units) if target in ("srnn", "gru", "lstm") else ():
        network = network_for(_truncated(machine, memory), target)
        if network.hidden > claim.units:
            break
        best = [(f"compiled for a memory of {memory}", network)]
    yield from best


def _truncated(machine: Machine, memory: int) -> Machine:
    """The DFA of the runs in which no counter and no stack passes `memory`."""
    interpreter = Interpreter(machine)

    def successors(configs: Configs) -> dict[str, Configs]:
        steps = {symbol: interpreter.step(configs, symbol) for symbol in machine.alphabet}
        return {
            symbol: frozenset(
                c for c in after if max([c.stack.depth, *map(abs, c.counters)]) <= memory
            )
            for symbol, after in steps.items()
        }

    return explore(machine, interpreter.start, successors, interpreter.accepting)


def _pair(runtime: Runtime, witness: Witness | Nesting) -> _Pair:
    """Two strings of the witness that this network cannot tell apart."""
    network = runtime.network

    def read(state: State, word: String) -> State:
        rows = np.arange(state[0].shape[1])
        for symbol in runtime.encode(word):
            state = runtime.step(state, rows, np.full(len(rows), symbol))
        return state

    if isinstance(witness, Nesting):
        layer: dict[tuple[int, ...], State] = {(): read(runtime.start(), witness.before)}
        while True:
            CONFIGURATIONS.check(len(layer))
            seen: dict[bytes, tuple[int, ...]] = {}
            longer = {}
            for (opened, state), kind in product(layer.items(), (0, 1)):
                tick("looking for two prefixes that meet")
                longer[kinds := (*opened, kind)] = after = read(state, witness.opens[kind])
                if (other := seen.setdefault(keys(after)[0], kinds)) != kinds:
                    return witness.at(other, other), witness.at(kinds, other)
            layer = longer
    short, long = sorted(witness.accepted + witness.rejected, key=lambda f: len(f.variables))
    if not network.is_recurrent:
        k = network.tensors["conv.weight"].shape[2] if network.architecture == "cnn" else 1
        return short.at(k), long.at(k)
    at = next(index for index, part in enumerate(short.parts) if part.power)
    state = read(runtime.start(), short.parts[0].symbols if at else ())
    laps: dict[bytes, int] = {}
    while True:
        tick("looking for two prefixes that meet")
        CONFIGURATIONS.check(lap := len(laps) + 1)
        state = read(state, short.parts[at].symbols)
        if (k := laps.setdefault(keys(state)[0], lap)) != lap:
            return short.at(k), long.at(k, lap - k)


def _replayed(subject: str, machine: Machine, network: Network, pair: _Pair) -> Finding:
    runtime = Runtime(network)
    first, second = logits = [float(runtime.replay(string)[0]) for string in pair]
    texts = " and ".join(map(format_string, pair))
    if abs(first - second) > _ROUNDING * max(1, abs(first)):
        return Finding(subject, False, f"it gives {texts} logits of {first:.3g} and {second:.3g}")
    for string, logit, which in zip(pair, logits, ("first", "second"), strict=True):
        if (logit > 0) != machine.accepts(string):
            detail = f"it gives {texts} one logit, {first:.3g}, which is wrong for the {which}"
            return Finding(subject, True, detail, string)
    return Finding(subject, None, f"only rounding tells {texts} apart")
