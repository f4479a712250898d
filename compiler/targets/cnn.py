"""A filter for each factor, and a readout that is the formula over them.

Invariant: after pooling, a filter is exactly 1 if its factor occurs and exactly -1 if not. A filter
starts from the gain and loses twice that at each position where the window does not fit, so its
input is the gain on a match and at most minus the gain elsewhere, where tanh is saturated.

A clause of n literals adds them up as +1 or -1, and takes off n - 1. That is 1 if all of them hold,
and -1 or less otherwise. Every sum is of small integers, so no order of summation rounds it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hardwire.automata.analysis.determinization import determinize
from hardwire.automata.classes.factors import Factor
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote
from hardwire.compiler.frontend.factor_formula import Formula, formula_for
from hardwire.compiler.frontend.heads import answer_conditions
from hardwire.compiler.ir.expressions import Linear, Weights, power_of_two
from hardwire.compiler.targets.probabilities import head_wiring
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.metadata import Metadata
from hardwire.networks.network import Network

_ANYTHING = Factor(True, (), False)  # a Conv1d needs a filter, even if no clause does


def compile_cnn(machine: Machine, head: str, arithmetic: Arithmetic) -> tuple[Network, float]:
    """The network, and its logits' margin."""
    weights, formulas = Weights(arithmetic, machine.place()), list(_formulas(machine))
    clauses = [clause for formula in formulas for clause in formula.clauses]
    factors = list(dict.fromkeys(factor for clause in clauses for factor in clause)) or [_ANYTHING]
    width = max(factor.width for factor in factors)
    limits.UNITS.check(len(factors), machine.place())
    limits.WINDOW.check(width, machine.place(), hint="use --to srnn")
    size = len(factors) * (len(machine.alphabet) + 1) * width * arithmetic.storage.itemsize
    limits.NETWORK_BYTES.check(size, machine.place())
    if 2 * (longest := max(map(len, clauses), default=0)) > 2**arithmetic.bits:
        cause = f"the readout adds up {longest:,} filters, which {arithmetic.name} would round"
        raise HardwireError(cause, machine.place(), hint="compile with --dtype float32")

    gain = power_of_two(arithmetic.activations.tanh_one)
    filters = np.zeros((len(factors), len(machine.alphabet) + 1, width), arithmetic.storage)
    for weight, factor in zip(filters, factors, strict=True):
        weight[~_fits(factor, machine.alphabet, width)] = -2 * gain
    weights.tensors["conv.weight"] = filters
    weights.vector("conv.bias", [gain] * len(factors))

    units = tuple(map(str, factors))
    rows = [
        [
            Linear({("unit", str(f)): 1 if occurs else -1 for f, occurs in c.items()}, 1 - len(c))
            for c in formula.clauses
        ]
        for formula in formulas
    ]
    margin = weights.readout(rows, units, 1)
    last = "readout.2" if "readout.2.bias" in weights.tensors else "readout"
    signs = np.array([1 if formula.answer else -1 for formula in formulas])
    for name in (f"{last}.weight", f"{last}.bias"):
        weights.vector(name, (weights.tensors[name].T.astype(np.float64) * signs).T)
    wiring = head_wiring(machine, head)
    metadata = Metadata("cnn", machine.alphabet, head, units, machine=machine.name, wiring=wiring)
    return Network(metadata, weights.tensors), margin


def _formulas(machine: Machine) -> Iterator[Formula]:
    """For each logit, one for the strings on which it says yes."""
    if not machine.outputs:
        yield formula_for(machine)
        return
    dfa = determinize(machine)
    for output, conditions in zip(dfa.outputs, answer_conditions(dfa), strict=True):
        accepting = tuple(Accept(condition.state) for condition in conditions)
        try:
            yield formula_for(replace(dfa, kind="dfa", outputs=(), accepting=accepting))
        except HardwireError as error:
            cause = f"for the strings whose output is {quote(output)}, {error.cause}"
            raise type(error)(cause, *error.places, hint=error.hint) from None


def _fits(factor: Factor, alphabet: Sequence[str], width: int) -> Array:
    """(channels, width): what may stand at each position of a window that ends with the factor."""
    edge = np.arange(len(alphabet) + 1) == len(alphabet)
    inner = [
        np.array([s in part for s in alphabet] + [False]) for part in map(set, factor.positions)
    ]
    columns = [edge] * factor.at_start + inner + [edge] * factor.at_end
    # Two edges also stand side by side at the end of any string. Only the empty one has no more.
    filler = edge if len(columns) == 2 and not inner else np.ones_like(edge)
    return np.stack([filler] * (width - len(columns)) + columns, 1)
