"""Claims about linear recurrences that need weights other than the compiler's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import msgspec
import numpy as np
import torch
from torch.nn.functional import cross_entropy

from hardwire.automata.loading import load_machine
from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.base.strings import format_string
from hardwire.experiments.claims.instances import named, no_network
from hardwire.experiments.claims.schema import Finding, TextbookKeys, TrainedMamba
from hardwire.experiments.classification import network_for
from hardwire.networks.architectures.mamba import Config, Mamba
from hardwire.networks.io.checkpoints import to_array
from hardwire.networks.io.folders import ACCEPTANCE, FolderReading, pretrained_network
from hardwire.networks.modules.pretrained import stock_model
from hardwire.networks.network import Network
from hardwire.networks.precision import stock_call
from hardwire.networks.runtime import Runtime

_WIDTH, _RATE = 16, 0.01
_START = 2  # the token after those of 0 and 1


def trained_mamba(claim: TrainedMamba) -> Iterator[Finding]:
    """Tries the strings that it was trained on, and then 1^n, which is the theorem's witness."""
    machine = load_machine("example:parity")
    strings = np.array(list(product(range(2), repeat=claim.trained_to)))
    for seed in range(claim.seeds):
        subject, runtime = f"seed {seed}", Runtime(network := _trained(strings, claim.steps, seed))
        if _errors(runtime, strings).any():
            yield Finding(subject, None, f"it did not learn parity to length {claim.trained_to}")
            continue
        wrong = np.flatnonzero(_errors(runtime, np.ones((1, claim.length), np.int64))[0])
        string = ("1",) * int(wrong[0]) if len(wrong) else ()
        right = f"right on every string to length {claim.trained_to}"
        if (accepts := network.accepts(string)) == machine.accepts(string):
            # Within the lengths that were learnt, every string has been run.
            holds = False if claim.length <= claim.trained_to else None
            yield Finding(subject, holds, f"{right}, and on each 1^n to length {claim.length:,}")
            continue
        error = f"wrongly {'accepts' if accepts else 'rejects'} {format_string(string)}"
        yield Finding(subject, True, f"{right}; {error} (length {len(string):,})", string)


def _is_odd(strings: np.ndarray) -> np.ndarray:
    """After each prefix, from the empty one."""
    return np.asarray(np.pad(strings, [(0, 0), (1, 0)]).cumsum(1) % 2 == 1)


def _errors(runtime: Runtime, strings: np.ndarray) -> np.ndarray:
    accepted = runtime.prefixes(strings, np.arange(strings.shape[1] + 1))[..., 0] > 0
    return np.asarray(accepted != _is_odd(strings))


def _trained(strings: np.ndarray, steps: int, seed: int) -> Network:
    config = Config(
        vocab_size=3,
        hidden_size=_WIDTH,
        intermediate_size=2 * _WIDTH,
        num_hidden_layers=2,
        time_step_rank=2,
        state_size=4,
        tie_word_embeddings=False,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = stock_model(Mamba.class_name, msgspec.json.encode(config).decode())
    tokens = torch.tensor(np.pad(strings, [(0, 0), (1, 0)], constant_values=_START))
    labels = torch.tensor(_is_odd(strings)).long().flatten()
    optimizer = torch.optim.Adam(model.parameters(), _RATE)
    for step in range(steps):
        tick(f"training a Mamba: step {step:,}")
        logits = model(tokens, use_cache=False).logits[..., :2].flatten(0, 1)
        if (logits.argmax(1) == labels).all():
            break
        optimizer.zero_grad()
        cross_entropy(logits, labels).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    reading = FolderReading(1, "accept", (_START,), {"0": (0,), "1": (1,)}, (*ACCEPTANCE, None))
    tensors = {name: to_array(tensor) for name, tensor in model.state_dict().items()}
    return pretrained_network("mamba", config, reading, tensors)


def textbook_keys(claim: TextbookKeys) -> Iterator[Finding]:
    """A compiled key has two equal entries a place. With one, they normalise to 1/sqrt(2)."""
    for name, machine in named(claim.machines):
        try:
            exact = network_for(machine, "deltanet")
        except HardwireError as error:
            yield no_network(name, error)
            continue
        keys = exact.tensors[tensor := "model.layers.0.linear_attn.k_proj.weight"].copy()
        keys[1::2] = 0
        textbook = replace(exact, tensors={**exact.tensors, tensor: keys})
        string = np.random.default_rng(0).integers(len(exact.alphabet), size=(1, claim.length))
        kept, drift = (_drift(network, string) for network in (exact, textbook))
        early, late = drift[len(drift) // 100], drift[-1]
        detail = (
            f"with keys of 1/sqrt(2) the state is off by {early:.0e} after {claim.length // 100:,} "
            f"symbols and {late:.0e} after {claim.length:,}; with keys of 1/2, by {kept[-1]:g}"
        )
        yield Finding(name, bool(late > 2 * early and not kept[-1]), detail)


def _drift(network: Network, string: np.ndarray) -> np.ndarray:
    """By each token, the furthest that a head of the first layer has been from 0 and from 1."""
    module, seen = network.to_torch(), []
    norm = module.get_submodule("model.layers.0.linear_attn.o_norm")
    norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    with stock_call():
        module(torch.from_numpy(string))
    sizes = seen[0].abs().double().view(-1, network.hidden).numpy()
    sizes /= sizes[0].max()
    return np.asarray(np.maximum.accumulate(np.minimum(sizes, abs(1 - sizes)).max(1)))
