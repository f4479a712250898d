"""When a checkpoint errs on short strings, the likelier fault is what we assumed of it."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product

import numpy as np

from hardwire.base.names import quote
from hardwire.networks.network import Network
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.enumerate.driver import length_for
from hardwire.verify.findings import Findings, mistakes
from hardwire.verify.subjects.candidates import candidate_for

_STRINGS = 400


def advise(findings: Findings) -> str:
    """The fewest flags under which most of the errors on short strings go away."""
    network = findings.problem.network
    longest = min(12, length_for(len(findings.problem.alphabet), _STRINGS))
    if not network or not network.metadata.foreign or findings.shortest > longest:
        return ""
    errors, total = _errors(findings, network, longest)
    if not errors:
        hint = "only the empty string is wrong among the short ones: try --min-length 1"
        return hint if findings.shortest == 0 else ""
    for flags, other in sorted(_readings(network), key=lambda reading: len(reading[0]))[1:]:
        left, _ = _errors(findings, other, longest)
        if not left or (errors > total / 2 and left < total / 10):
            return f"{errors} of {total} short strings disagree; with {' '.join(flags)}, {left} do"
    return f"{errors} of {total} short strings disagree: check what was assumed" * (
        errors > total / 2
    )


def _readings(network: Network) -> Iterator[tuple[list[str], Network]]:
    activations = {"srnn": ("relu", "relu"), "relu": ("tanh", "srnn")}
    choices: list[list[tuple[str, dict[str, object]]]] = [[("", {})] for _ in range(3)]
    # What the file itself says is no assumption, and a flag against it would be refused.
    if network.architecture in activations and "activation" not in network.origins:
        name, architecture = activations[network.architecture]
        choices[0].append((f"--activation {name}", {"architecture": architecture}))
    if network.head == "accept" and network.logit_count == 2:
        other = 1 - network.wiring.accept_class
        choices[1].append((f"--accept-class {other}", {"accept_class": other}))
    few = len(network.alphabet) == network.token_count <= 4
    if few and network.head == "accept" and "inputs" not in network.origins:
        for order in list(permutations(network.alphabet))[1:]:
            flag = f"--alphabet {shlex.quote(' '.join(map(quote, order)))}"
            choices[2].append((flag, {"alphabet": order, "inputs": order}))
    for choice in product(*choices):
        changes = {key: value for _, change in choice for key, value in change.items()}
        yield [flag for flag, _ in choice if flag], network.rewired(**changes)


def _errors(findings: Findings, network: Network, longest: int) -> tuple[int, int]:
    """Among the short strings but the empty one, which training often leaves out."""
    trial = replace(findings.problem, candidate=candidate_for(network, findings.problem.machine))
    block, errors, total = Block.empty_string(Findings(trial), trial.subject), 0, 0
    for _ in range(longest):
        block = block.step(
            *np.divmod(np.arange(len(block) * len(trial.alphabet)), len(trial.alphabet))
        )
        expected = trial.key.scores(block.positions)
        errors += int(mistakes(expected, trial.subject.scores(block.states)).sum())
        total += int(expected.any(1).sum())
    return errors, total
