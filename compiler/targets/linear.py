"""A regular machine on the linear RNN whose symbol picks a matrix.

Invariant: there is a unit for each state of the minimal DFA. That of the current state is 1 and the
others are 0; once the machine is dead, all are 0.

A step keeps it: a symbol's matrix has a 1 in row r and column q where the symbol leads from q to r,
and so at most one in each column. Every sum has at most one term that is not 0, and is exact in any
dtype. The readout is a table of the states' answers.
"""

import numpy as np

from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.names import quote
from hardwire.compiler.ir.expressions import Weights
from hardwire.compiler.targets.probabilities import head_wiring, state_answers, write_answers
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.metadata import Metadata
from hardwire.networks.network import Network
from hardwire.networks.sparse import Sparse


def compile_linear(machine: Machine, head: str, arithmetic: Arithmetic) -> Network:
    dfa = machine if head == "lm" else minimize(machine)
    limits.UNITS.check(len(dfa.states), machine.place())
    unit = {state: n for n, state in enumerate(dfa.states)}
    token = {symbol: n for n, symbol in enumerate(dfa.alphabet)}
    ones = [(token[str(m.symbol)], unit[m.target], unit[m.source]) for m in dfa.moves]
    shape = len(token), len(unit), len(unit)
    at = np.unique(np.ravel_multi_index(tuple(np.array(ones, np.int64).reshape(-1, 3).T), shape))
    transition = Sparse(shape, at, np.ones(len(at), arithmetic.storage))
    limits.NETWORK_BYTES.check(transition.nbytes, machine.place())

    weights = Weights(arithmetic, machine.place())
    weights.tensors["transition.weight"] = transition
    weights.vector("h0", [state in dfa.starts for state in dfa.states])
    write_answers(list(state_answers(dfa, head).values()), machine, head, weights)
    names, wiring = tuple(map(quote, dfa.states)), head_wiring(machine, head)
    metadata = Metadata("linear", dfa.alphabet, head, names, machine=machine.name, wiring=wiring)
    return Network(metadata, weights.tensors)
