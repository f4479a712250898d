"""Trains Stack-RNNs and LSTMs on Dyck languages, after Suzgun et al. (2019), and verifies each.

    bench_dyck.py [PAIRS...]

The table goes to standard output, and each network's verdict to standard error.

As in the authors' code, strings come from the grammar S -> ( S ) | S S | nothing, with
probabilities 1/2, 1/4 and 1/4; the loss is the squared error, under Adam; the start state is zero;
and there are 8 units and stack cells of 5 numbers. These things differ from that code's defaults:

- Batches hold 16 strings and not 1, for 6 epochs and not 3, so there are 1,878 steps and not
  15,000. The rate is 0.03 for four epochs, then 0.01 and 0.003, where theirs is 0.01.
- Dyck-6 has 12 units, and six epochs at half that rate before the last two, since most of its
  Stack-RNNs learn nothing at the full rate.
- The rates were chosen by trial runs of Stack-RNNs on such test strings. The LSTMs have the same
  sizes and schedule, with no tuning of their own.
- The arithmetic is float32 and not float64, and the stack has no depth limit.
- A derivation that grows too long is dropped whole, where theirs drops the part that is too long.

The seeds share their data and its order, and are trained at once under `torch.vmap`. So this has a
loop of its own around the modules that `train` uses.
"""

import random
import statistics
import sys
import warnings

import msgspec
import torch
from torch.func import functional_call, stack_module_state, vmap

import hardwire
from hardwire.experiments.training.dataset import Teacher, batches
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.networks.metadata import Wiring
from hardwire.verify import verify
from hardwire.verify.dataset import Dataset, Example

HIDDEN = {2: 8, 3: 8, 6: 12}
SEEDS = {"stack-rnn": 10, "lstm": 3}
TRAINING, TESTING = 5000, 1000
BATCH = 16
FAST, SLOW = [0.03] * 4 + [0.01, 0.003], [0.015] * 6 + [0.005, 0.0015]  # each epoch's rate
RATES = {2: FAST, 3: FAST, 6: SLOW}
SEARCHED, SECONDS = 1000, 120  # the length and the time that `verify` is given
CPU = torch.device("cpu")


def derive(pairs, rng, longest):
    """By S -> ( S ) with probability 1/2, S S with 1/4, or nothing. None if it grows too long."""
    string, pending, size = [], [None], 0
    while pending:
        if (symbol := pending.pop()) is not None:
            string.append(symbol)
        elif (draw := rng.random()) < 0.5:
            if (size := size + 2) > longest:
                return None
            opening, closing = rng.choice(pairs)
            pending += closing, None, opening
        elif draw < 0.75:
            pending += None, None
    return tuple(string)


def examples(alphabet, count, shortest, longest, rng):
    """Distinct strings, with the symbols that may follow each prefix."""
    closer = dict(zip(alphabet[::2], alphabet[1::2], strict=True))
    legal = {top: frozenset([*closer, top]) for top in ["", *closer.values()]}
    found = {}
    while len(found) < count:
        if (string := derive(list(closer.items()), rng, longest)) and len(string) >= shortest:
            stack, following = [""], [legal[""]]
            for symbol in string:
                stack.append(closer[symbol]) if symbol in closer else stack.pop()
                following.append(legal[stack[-1]])
            found[string] = Example(string, True, following)
    return list(found.values())


def untrained(design, alphabet, seed):
    """With a zero start state, and no output for the end of the string, as in the paper."""
    network = fresh_network(design, alphabet, seed)
    tensors = {name: t for name, t in network.tensors.items() if name not in ("h0", "c0")}
    tensors |= {name: tensors[name][:-1] for name in ("readout.weight", "readout.bias")}
    metadata = msgspec.structs.replace(network.metadata, wiring=Wiring(outputs=alphabet))
    return hardwire.Network(metadata, tensors)


class Unrolled(torch.nn.Module):
    """A network's own module, giving the logits after each symbol."""

    def __init__(self, network):
        super().__init__()
        self.net = network.to_torch()

    def forward(self, symbols):
        return self.net.readout(torch.cat(list(self.net.unroll(symbols)), 1))


def trained(networks, lessons, rates):
    """All seeds at once, since torch's overhead is most of the cost of such small networks."""
    modules = [Unrolled(network) for network in networks]
    weights, _ = stack_module_state(modules)
    optimiser, rng = torch.optim.Adam(weights.values()), random.Random(0)

    def of_seed(n):
        return {name: weight[n] for name, weight in weights.items()}

    def logits(symbols):
        if networks[0].stack_width:
            return vmap(lambda own: functional_call(modules[0], own, symbols))(weights)
        # vmap cannot take nn.LSTM.
        return torch.stack([functional_call(m, of_seed(n), symbols) for n, m in enumerate(modules)])

    for rate in rates:
        optimiser.param_groups[0]["lr"] = rate
        for symbols, answers in batches(lessons, BATCH, CPU, rng):
            optimiser.zero_grad()
            answers = answers[:, 1:]
            errors = (-logits(symbols) * answers).sigmoid().square() * answers.abs()
            (errors.sum() / answers.count_nonzero()).backward()
            optimiser.step()
    for n, network in enumerate(networks):
        tensors = {name.removeprefix("net."): w.detach().numpy() for name, w in of_seed(n).items()}
        yield hardwire.Network(network.metadata, tensors)


@torch.no_grad()
def accuracy(network, lessons):
    """The percentage of strings after whose every symbol each output is right."""
    module, right = Unrolled(network), 0
    for symbols, answers in batches(lessons, 250, CPU):
        wrong = torch.where(module(symbols) > 0, answers[:, 1:] < 0, answers[:, 1:] > 0)
        right += int((~wrong.flatten(1).any(1)).sum())
    return 100 * right / len(lessons)


def rows(pairs):
    machine, rng = hardwire.load(f"example:dyck{pairs}"), random.Random(pairs)
    alphabet = machine.alphabet
    data = examples(alphabet, TRAINING, 2, 50, rng), examples(alphabet, TESTING, 52, 100, rng)
    for architecture, seeds in SEEDS.items():
        design = Design(architecture, "next", HIDDEN[pairs])
        networks = [untrained(design, alphabet, seed) for seed in range(seeds)]
        teacher = Teacher(networks[0])
        training, testing = (teacher.from_dataset(Dataset("Dyck", alphabet, part)) for part in data)
        scores, found = [], []
        for seed, network in enumerate(trained(networks, training, RATES[pairs])):
            scores.append(accuracy(network, testing))
            verdict = verify(machine, network, min_length=1, max_length=SEARCHED, time=SECONDS)
            found.append(len(verdict.counterexample or ()) or verdict.verdict)
            name = f"Dyck-{pairs}, {architecture}, seed {seed}"
            print(f"{name}: {scores[-1]:.1f}%, {verdict}", file=sys.stderr)
        each = (f"{score:.1f} ({x})" for score, x in zip(scores, found, strict=True))
        median = statistics.median(scores)
        yield f"| Dyck-{pairs} | `{architecture}` | {median:.1f} | {', '.join(each)} |"


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "There is a performance drop")  # vmap, on the one-hot inputs
    print("| Language | Network | Median % | Each seed's % (the length of its counterexample) |")
    print("|---|---|---|---|")
    for pairs in list(map(int, sys.argv[1:])) or HIDDEN:
        for row in rows(pairs):
            print(row, flush=True)
