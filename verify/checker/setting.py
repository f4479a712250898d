"""What a proof is about: a question, a network and an arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import msgspec

from hardwire.automata.analysis.determinization import reverse
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.graph import NoRule
from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.equations import Equations
from hardwire.verify.checker.symmetry import alike_coordinates, alike_moves, first_alike
from hardwire.verify.checker.transitions import Transitions
from hardwire.verify.specification import Question


@dataclass(frozen=True)
class Setting:
    question: Question
    network: Network  # rounded to the arithmetic
    arithmetic: Arithmetic
    mirrored: bool  # these two read each string of the original pair backwards

    @property
    def machine(self) -> Machine:
        return self.question.machine

    @cached_property
    def equations(self) -> Equations:
        try:
            return Equations(self.network)
        except NoRule as error:
            raise Rejected(str(error)) from None

    @cached_property
    def alike(self) -> list[str]:
        """For each symbol, the first that acts as it does in the machines and in the weights."""
        alphabet, graph = self.machine.alphabet, self.equations.graph
        columns, tokens = alike_coordinates(graph, graph.token), self.equations.tokens
        moves = [alike_moves(m, alphabet) for m in (self.machine, self.question.within) if m]
        keys = zip([columns[tokens[symbol]] for symbol in alphabet], *moves, strict=True)
        return [alphabet[place] for place in first_alike(keys)]

    @cached_property
    def symbols(self) -> list[str]:
        """One of each class of symbols that act alike."""
        return list(dict.fromkeys(self.alike))

    @cached_property
    def transitions(self) -> Callable[[frozenset[str]], Transitions]:
        """The machine's table on `symbols`, without the states that are given as doomed."""
        return cache(partial(Transitions, self.question, self.symbols))


def setting_for(question: Question, network: Network, arithmetic: Arithmetic) -> Setting:
    """A bidirectional layer with one idle direction is judged as the other direction alone.

    A direction whose weights and initial state are all zero stays finite, so where the readout's
    weights on it are zero too it adds only zeros. If the forward one is idle, the network answers
    on a string as a one-way network does on its reverse, and is held to the reversed machine.
    """
    question = replace(question, runner=Interpreter)  # no faster engine is trusted
    if network.bidirectional and network.layers == 1:
        if forward := _alone(network, 0):
            return Setting(question, forward, arithmetic, False)
        reversible = network.head == "accept" and question.machine.is_finite
        if reversible and network.wiring.read_at == "ends" and (backward := _alone(network, 1)):
            within = reverse(question.within) if question.within else None
            question = replace(question, machine=reverse(question.machine), within=within)
            wiring = network.wiring
            backward = backward.rewired(before=wiring.after[::-1], after=wiring.before[::-1])
            return Setting(question, backward, arithmetic, True)
    return Setting(question, network, arithmetic, False)


def _alone(network: Network, way: int) -> Network | None:
    """The direction `way`, 0 or 1, as a one-way network, if the other is idle."""
    size, tensors = network.hidden, {}
    ours, theirs = (slice(n * size, (n + 1) * size) for n in (way, 1 - way))
    for name, tensor in network.tensors.items():
        if name.startswith("rnn."):
            kept, idle = (tensor, None) if name.endswith("_reverse") == way else (None, tensor)
        elif name in ("h0", "c0"):
            kept, idle = tensor[way : way + 1], tensor[1 - way]
        elif name in ("readout.weight", "readout.0.weight"):
            kept, idle = tensor[:, ours], tensor[:, theirs]
        else:
            kept, idle = tensor, None
        if idle is not None and (idle != 0).any():
            return None
        if kept is not None:
            tensors[name.removesuffix("_reverse")] = kept
    wiring = msgspec.structs.replace(network.wiring, read_at="ends")
    metadata = msgspec.structs.replace(network.metadata, units=network.units[ours], wiring=wiring)
    return replace(network, metadata=metadata, tensors=tensors)
