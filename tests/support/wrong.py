"""Networks with seeded faults, and the means to find where a network really errs."""

import random

import numpy as np
import pytest
import torch

from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.verify import verify
from hardwire.verify.prover import driver

from support.common import edited, strings_up_to


def mutant(network, rng: random.Random):
    """One weight changed, by anything from one ulp to a flip of its sign."""

    def mutate(tensors):
        tensor = rng.choices(list(tensors.values()), [t.size**0.5 for t in tensors.values()])[0]
        flat = tensor.reshape(-1)
        at = rng.choice([*np.flatnonzero(flat != 0), *rng.choices(range(len(flat)), k=2)])
        value, scale = float(flat[at]), float(np.abs(flat).max()) or 16.0
        flat[at] = rng.choice(
            [
                np.nextafter(flat[at], flat.dtype.type(rng.choice([-np.inf, np.inf]))),
                -value,
                value * 2 ** rng.uniform(-5, 1),
                value * 2 ** rng.uniform(-5, -2),
                value + scale * rng.choice([-1, 1]) * 2 ** rng.uniform(-20, 0),
            ]
        )

    return edited(network, mutate)


class Trials:
    """Strings, all of whose prefixes are labelled by the machine once, to try many networks on."""

    def __init__(self, machine, short, long):
        interpreter, self.batches = Interpreter(machine), []
        exhaustive = [s for s in strings_up_to(machine.alphabet, short) if len(s) == short]
        for strings in filter(None, (exhaustive, long)):
            labels = []
            for string in strings:
                configs = interpreter.start
                labels.append([interpreter.accepting(configs)])
                labels[-1] += [
                    interpreter.accepting(configs := interpreter.step(configs, s)) for s in string
                ]
            symbols = torch.tensor([[*map(machine.alphabet.index, s)] for s in strings])
            self.batches.append((symbols, torch.tensor(labels)))

    @torch.no_grad()
    def first_error(self, network):
        """The length of the shortest prefix that the stock module gets wrong, or None."""
        module = network.to_torch()
        for symbols, labels in self.batches:
            hidden = torch.cat(
                [module.initial(len(symbols))[0][-1][:, None], *module.unroll(symbols)], 1
            )
            wrong = ((module.readout(hidden)[..., 0] > 0) != labels).any(0).nonzero()
            if len(wrong):
                return int(wrong[0])
        return None


def try_mutants(machine, original, trials, rng, count):
    """Asserts that no mutant is proved past an error. Gives how many were proved, and erred."""
    proved = erring = 0
    for n in range(count):
        network = mutant(original, rng)
        with pytest.MonkeyPatch.context() as patch:
            if n % 8:  # anchors take seconds to give up, and have wrong networks of their own
                patch.setattr(driver.AnchorProver, "suits", lambda _: False)
            verdict = verify(machine, network, method="prove")
        assert "checker rejected" not in verdict.detail
        proved += verdict.verdict == "proved"
        if (error := trials.first_error(network)) is not None:
            erring += 1
            assert verdict.max_length is not None
            assert verdict.max_length < error
    return proved, erring
