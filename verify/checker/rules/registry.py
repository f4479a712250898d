"""The one way into the checker: each kind of proof goes to its rule."""

from collections.abc import Callable
from typing import Any

from hardwire.verify.checker import certificate
from hardwire.verify.checker.rules.anchors import AnchorChecker
from hardwire.verify.checker.rules.cnn import WindowChecker
from hardwire.verify.checker.rules.feedforward import ContextChecker
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.invariant import NodeChecker
from hardwire.verify.checker.rules.nfa import FlagChecker
from hardwire.verify.checker.rules.uniform_attention import AverageChecker
from hardwire.verify.checker.setting import Setting

Checked = Checker[Any]  # one that has passed, for z3 to take its obligations from

CHECKERS: dict[type, Callable[[Any, Setting], Checker[Any]]] = {
    certificate.Invariant: NodeChecker,
    certificate.Flags: FlagChecker,
    certificate.Windows: WindowChecker,
    certificate.Contexts: ContextChecker,
    certificate.Averages: AverageChecker,
    certificate.Anchors: AnchorChecker,
}


def check(proof: certificate.Proof, setting: Setting) -> Checked:
    """Raises `Rejected` unless the proof holds."""
    checker = CHECKERS[type(proof)](proof, setting)
    checker.check()
    return checker
