"""The rules on which z3 can give a second opinion. A rule is sound without one."""

from collections.abc import Callable, Iterator
from typing import Any

from hardwire.base.errors import HardwireError
from hardwire.verify.checker import certificate
from hardwire.verify.checker.rules.registry import Checked
from hardwire.verify.smt.cnn import window_obligations
from hardwire.verify.smt.feedforward import context_obligations
from hardwire.verify.smt.invariant import node_obligations
from hardwire.verify.smt.nfa import flag_obligations
from hardwire.verify.smt.smtlib import Obligation
from hardwire.verify.smt.uniform_attention import average_obligations

STATED: dict[type, Callable[[Any], Iterator[Obligation]]] = {
    certificate.Invariant: node_obligations,
    certificate.Flags: flag_obligations,
    certificate.Windows: window_obligations,
    certificate.Contexts: context_obligations,
    certificate.Averages: average_obligations,
}


def obligations(checked: Checked) -> Iterator[Obligation]:
    """The numerical obligations of a proof that has passed, stated again."""
    if (state := STATED.get(type(checked.proof))) is None:
        cause = "this proof's rule has no obligations for z3"
        raise HardwireError(cause, hint="check it without --z3 and --smt-lib")
    return state(checked)
