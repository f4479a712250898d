"""When a checkpoint errs on short strings, the likelier fault is what we assumed of it."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from random import Random

import msgspec
import numpy as np

from hardwire.base.names import printable, quote
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.enumerate.driver import length_for
from hardwire.verify.findings import Findings, mistakes
from hardwire.verify.ordering import Order, Orders
from hardwire.verify.problem import Problem
from hardwire.verify.subjects.candidates import candidate_for

_STRINGS, _SHORT = 400, 12  # how many short strings are counted, and how long they may be
_WALKS = 64  # random strings that no reading was fitted to
_NOISE = 0.05  # the share of answers that a network may get wrong even in the right order
_TYPED = 4  # symbols; an order of more is given as a description


def advise(findings: Findings) -> str:
    """The fewest changes under which most of the errors on short strings go away."""
    problem, network = findings.problem, findings.problem.network
    if not network or not network.metadata.foreign or findings.shortest > _SHORT:
        return ""
    witness = min(findings.witnesses, key=len)
    longest = max(1, min(_SHORT, length_for(len(problem.alphabet), _STRINGS)))
    errors, total = _errors(problem, longest)
    if not errors and not witness:
        return "only the empty string is wrong among the short ones: try --min-length 1"
    wrong, mostly = f"{errors} of {total} short strings disagree", errors > total / 2
    orders, walks = Orders(problem.key, problem.alphabet, witness), _walks(problem)
    for flags, other in _readings(problem, network, orders, mostly):
        trial = _with(problem, other)
        left, _ = _errors(trial, longest)
        if errors:
            fits = not left or (mostly and left < total / 10)
            advice = f"{wrong}; with {' '.join(flags)}, {left} do"
        else:
            # In a symmetric language, another order only moves the mistake to another string.
            strings = witness, _renamed(witness, network, other)
            fits = not left and not any(_errs(trial, string) for string in strings)
            advice = f"it agrees on this and other short strings with {' '.join(flags)}"
        if fits and _generalises(problem, trial, walks):
            return advice
    return f"{wrong}: check what was assumed" * mostly


def _errs(trial: Problem, string: String) -> bool:
    return bool(mistakes(trial.key.replay(string), trial.subject.replay(string)))


def _renamed(string: String, network: Network, other: Network) -> String:
    """The string that gives `other` the inputs that this one gives `network`."""
    tokens = dict(zip(network.alphabet, network.tokens, strict=True))
    symbols = dict(zip(other.tokens, other.alphabet, strict=True))
    return tuple(symbols[tokens[symbol]] for symbol in string)


def _walks(problem: Problem) -> Array:
    """Random strings (count, length), which keep the machine alive where they easily can."""
    question, size, rng = problem.question, len(problem.alphabet), Random(0)
    walks = np.zeros((_WALKS, min(_SHORT, problem.candidate.longest or _SHORT)), np.int64)
    for walk in walks:
        tick()
        position = question.start
        for at in range(len(walk)):
            for walk[at] in rng.sample(range(size), min(size, 8)):
                after = question.step(position, problem.alphabet[walk[at]])
                if all(after):
                    break
            position = after
    return walks


def _generalises(problem: Problem, trial: Problem, walks: Array) -> bool:
    """Whether a reading halves the errors on new strings, and those of any constant answer.

    Among many readings, one may fit a few strings by luck. And a network that has learnt nothing
    fits any language that is mostly rejected, if its one answer is read as a rejection.
    """
    lengths = np.arange(1, walks.shape[1] + 1)
    before, after = (
        mistakes(p.key.along(walks, lengths), p.subject.along(walks, lengths)).sum()
        for p in (problem, trial)
    )
    expected = trial.key.along(walks, lengths).reshape(walks.size, -1)
    _, counts = np.unique(expected[expected.any(1)], axis=0, return_counts=True)
    constant = counts.sum() - counts.max(initial=0)
    return bool(2 * after <= before and 2 * after < constant)


def _with(problem: Problem, network: Network) -> Problem:
    candidate = candidate_for(network, problem.machine)
    question = replace(problem.question, outputs=candidate.head(problem.machine)[1])
    return replace(problem, question=question, candidate=candidate)


def _readings(
    problem: Problem, network: Network, orders: Orders, noisy: bool
) -> Iterator[tuple[list[str], Network]]:
    """What the file itself says is no assumption, and a flag against it would be refused."""
    flagged = sorted(_flagged(network), key=lambda reading: len(reading[0]))
    yield from flagged[1:]
    inputs = "inputs" not in network.origins
    outputs = network.head_type.classifies and "outputs" not in network.origins
    if network.head_type.predicts or not (inputs or outputs):
        return
    for noise, (flags, other) in product([0, _NOISE][: 1 + noisy], flagged):
        order = orders.fit(_with(problem, other).subject, inputs, outputs, noise)
        if order and (moved := _reordered(other, problem.alphabet, order)).wiring != other.wiring:
            yield [*flags, _spelled(moved)], moved


def _flagged(network: Network) -> Iterator[tuple[list[str], Network]]:
    activations = {"srnn": ("relu", "relu"), "relu": ("tanh", "srnn")}
    choices: list[list[tuple[str, dict[str, object]]]] = [[("", {})] for _ in range(2)]
    if network.architecture in activations and "activation" not in network.origins:
        name, architecture = activations[network.architecture]
        choices[0].append((f"--activation {name}", {"architecture": architecture}))
    if network.decision.argmax:
        other = 1 - network.wiring.accept_class
        choices[1].append((f"--accept-class {other}", {"accept_class": other}))
    for choice in product(*choices):
        changes = {key: value for _, change in choice for key, value in change.items()}
        yield [flag for flag, _ in choice if flag], network.rewired(**changes)


def _reordered(network: Network, alphabet: tuple[str, ...], order: Order) -> Network:
    def renamed(
        names: tuple[str | None, ...], listed: tuple[str, ...], taken: tuple[int, ...]
    ) -> tuple[str | None, ...]:
        new: dict[str | None, str] = {
            listed[n]: name for name, n in zip(listed, taken, strict=False)
        }
        return tuple(new.get(name, name) for name in names)

    inputs = renamed(network.wiring.inputs or network.alphabet, alphabet, order.inputs)
    outputs = renamed(network.wiring.outputs or (), tuple(network.outputs), order.outputs)
    return network.rewired(
        alphabet=tuple(filter(None, inputs)), inputs=inputs, outputs=outputs or None
    )


def _spelled(network: Network) -> str:
    if not network.outputs and len(network.alphabet) == network.token_count <= _TYPED:
        return f"--alphabet {shlex.quote(' '.join(map(quote, network.alphabet)))}"
    keys = json.dumps(msgspec.to_builtins(network.wiring), ensure_ascii=False)
    return f"the description {printable(keys)}"


def _errors(trial: Problem, longest: int) -> tuple[int, int]:
    """Among the short strings but the empty one, which training often leaves out."""
    block, errors, total = Block.empty_string(Findings(trial), trial.subject), 0, 0
    for _ in range(longest):
        block = block.step(
            *np.divmod(np.arange(len(block) * len(trial.alphabet)), len(trial.alphabet))
        )
        expected = trial.key.scores(block.positions)
        errors += int(mistakes(expected, trial.subject.scores(block.states)).sum())
        total += int(expected.any(1).sum())
    return errors, total
