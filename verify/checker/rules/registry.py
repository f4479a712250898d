"""The one way into the checker: each kind of proof goes to its rule."""

from hardwire.verify.checker.certificate import Averages, Contexts, Flags, Proof, Windows
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.rules.cnn import WindowChecker
from hardwire.verify.checker.rules.feedforward import ContextChecker
from hardwire.verify.checker.rules.invariant import Checker
from hardwire.verify.checker.rules.nfa import FlagChecker
from hardwire.verify.checker.rules.uniform_attention import AverageChecker
from hardwire.verify.checker.rules.wellformed import beyond_nodes, require
from hardwire.verify.checker.setting import Setting

# What a rule leaves behind, for z3 to state its obligations from.
Checked = (
    AverageChecker | ContextChecker | FlagChecker | WindowChecker | tuple[Checker, set[drift.Leak]]
)


def check(proof: Proof, setting: Setting) -> Checked:
    """Raises Rejected unless the proof holds."""
    if isinstance(proof, Windows):
        windows = WindowChecker(proof, setting)
        windows.check()
        return windows
    if isinstance(proof, Averages):
        averages = AverageChecker(proof, setting.machine, setting.network, setting.arithmetic)
        averages.check(proof.max_length)
        return averages
    if isinstance(proof, Contexts):
        contexts = ContextChecker(proof, setting)
        contexts.check()
        return contexts
    obstacle = beyond_nodes(setting)
    require(not obstacle, obstacle)
    if isinstance(proof, Flags):
        flags = FlagChecker(proof, setting.machine, setting.equations, setting.arithmetic)
        flags.check()
        return flags
    checker = Checker(proof, setting.question, setting.equations, setting.arithmetic)
    return checker, checker.check()
