"""All strings to a length, by the whole command, against running them through stock torch.

Usage: bench_enumerate.py [--length 24] [--units 64 16] [--rounds 3] [--beside CHECKOUT]
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import nn

import hardwire
from hardwire.networks.metadata import Metadata
from hardwire.verify.enumerate.kernels.lanes import Kernels
from hardwire.verify.enumerate.workers import cores

from timing import Run, command, laid_out

KINDS = {"lstm": nn.LSTM, "gru": nn.GRU, "srnn": nn.RNN, "stack-rnn": None}
EVERYTHING = "dfa all\nalphabet a b\nstart q\naccept q\nq -> q on any"
LEAST = 1e-6
WIDTH = 8  # of a stack cell


def random_network(kind: str, units: int) -> hardwire.Network:
    torch.manual_seed(0)
    if kind == "stack-rnn":
        module: nn.Module = hardwire.StackRNN(2, units, WIDTH)
    else:
        module = nn.ModuleDict({"rnn": KINDS[kind](2, units), "readout": nn.Linear(units, 1)})
    tensors = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    # The least logits should not be those of the shortest strings, which the stock module runs
    # anyway. So it starts where a long string leaves it, or else on the high side.
    if kind == "stack-rnn":
        empty, long = module(torch.randint(2, (2, 64)), torch.tensor([0, 64])).tolist()
        tensors["readout.weight"] *= 1 if empty > long else -1
    else:
        state = module.rnn(torch.eye(2)[torch.randint(2, (64,))])[1]
        parts = zip(("h0", "c0"), state if kind == "lstm" else [state], strict=False)
        tensors |= {name: part.detach().numpy() for name, part in parts}
    names = tuple(f"unit {n}" for n in range(units))
    return hardwire.Network(Metadata(kind, ("a", "b"), "accept", names), tensors)


def shifted(network: hardwire.Network, by: float) -> hardwire.Network:
    bias = network.tensors["readout.bias"] + np.float32(by)
    return replace(network, tensors={**network.tensors, "readout.bias": bias})


def barely_accepting(network: hardwire.Network, length: int) -> hardwire.Network:
    """With its bias moved so that the least logit to that length is `LEAST`."""
    kernels, depth = Kernels(network, "ab"), min(10, length)

    def least(roots: np.ndarray, depth: int) -> float:
        return min(scores.min() for scores, _ in kernels.subtrees(roots, depth))

    found = [network.to_torch()(torch.zeros((1, 0), dtype=torch.long)).item()]
    with ThreadPoolExecutor(cores()) as pool:
        for end in range(length, 0, -depth):
            size = max(0, end - depth)
            roots = np.arange(2**size)[:, None] >> np.arange(size) & 1
            parts = np.array_split(roots, max(1, len(roots) // 512))
            found += pool.map(least, parts, [end - size] * len(parts))
    return shifted(network, LEAST - min(found))


def best_rate(work, *, seconds: float = 0.5) -> float:
    """Calls a second, sustained: on torch's threads, or as one single-threaded copy a core."""

    def rate(threads: int) -> float:
        torch.set_num_threads(threads)
        with torch.inference_mode():
            work()
            began, calls = time.perf_counter(), 0
            while (spent := time.perf_counter() - began) < seconds:
                work()
                calls += 1
        return calls / spent

    together = rate(cores())
    with ThreadPoolExecutor(cores()) as pool:
        return max(together, sum(pool.map(rate, [1] * cores())))


def stock_seconds(network: hardwire.Network, length: int) -> tuple[float, int]:
    """For a string of the mean length, whose input is ready; and the best batch size."""
    module, times = network.to_torch(), {}
    for batch in (64, 256, 1024, 4096):
        symbols = torch.randint(2, (batch, length - 1))
        inputs = torch.eye(2)[symbols]

        def work(symbols=symbols, inputs=inputs) -> None:
            module(symbols) if network.stack_width else module.readout(module.rnn(inputs)[0][:, -1])

        times[batch] = 1 / best_rate(work) / batch
    return min(times.values()), min(times, key=times.__getitem__)


def enumerating(
    folder: str, network: hardwire.Network, length: int, path: Path | None = None
) -> Run:
    machine, weights = Path(folder, "all.machine"), Path(folder, "net.safetensors")
    machine.write_text(EVERYTHING)
    network.save(weights)
    options = ("--method=enumerate", f"--max-length={length}", "--time=3600")
    run = command("verify", machine, weights, *options, path=path)
    assert run.output.startswith("checked"), run.output
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=24)
    parser.add_argument("--units", type=int, nargs="+", default=[64, 16])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    parser.add_argument("--beside", type=Path, help="another checkout, to run in each round too")
    options = parser.parse_args()
    length, strings = options.length, 2 ** (options.length + 1) - 1
    with tempfile.TemporaryDirectory() as folder:
        paths = [None, laid_out(options.beside, folder)] if options.beside else [None]
        for path in paths:  # this compiles the bytecode and the kernels
            enumerating(folder, shifted(random_network("srnn", 16), 9), 20, path)
        for units, kind in product(options.units, options.kinds):
            network = barely_accepting(random_network(kind, units), length)
            stock, batch = stock_seconds(network, length)
            rounds = [
                [enumerating(folder, network, length, path) for path in paths]
                for _ in range(options.rounds)
            ]
            ours, *other = (
                statistics.median(r.seconds for r in runs) for runs in zip(*rounds, strict=True)
            )
            print(
                f"{kind}, {units}: {ours:.1f} s, {rounds[0][0].megabytes:.0f} MB;",
                f"stock {stock * 1e9:,.0f} ns a string ({batch}) = {stock * strings / ours:.0f} x",
                *(f"; other {seconds:.1f} s = {seconds / ours:.2f} x" for seconds in other),
                flush=True,
            )


if __name__ == "__main__":
    main()
