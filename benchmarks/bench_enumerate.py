"""All strings to a length, by the whole command, against running them through stock torch.

Usage: bench_enumerate.py [LENGTH [UNITS...]]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

import hardwire
from hardwire.networks.metadata import Metadata
from hardwire.verify.enumerate.kernels.lanes import Kernels
from hardwire.verify.enumerate.workers import cores

from timing import Run, command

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


def enumerating(folder: str, network: hardwire.Network, length: int, *options: str) -> Run:
    machine, weights = Path(folder, "all.machine"), Path(folder, "net.safetensors")
    machine.write_text(EVERYTHING)
    network.save(weights)
    options += ("--method=enumerate", f"--max-length={length}", "--time=3600")
    run = command("verify", machine, weights, *options)
    assert run.output.startswith("checked"), run.output
    return run


def main(length: int = 24, *sizes: int) -> None:
    square, strings = torch.rand(1024, 1024), 2 ** (length + 1) - 1
    peak = 1024**3 * best_rate(lambda: square @ square, seconds=2)
    print(f"{cores()} cores, which multiply matrices at {peak / 1e9:.0f} G multiply-adds a second")
    print("network, units: stock ns a string (batch), ours s, ours ns, ratio, share of peak, MB")
    with tempfile.TemporaryDirectory() as folder:
        for units in sizes or (64, 16, 256):
            for kind in KINDS:
                network = barely_accepting(random_network(kind, units), length)
                rounds = [
                    (*stock_seconds(network, length), enumerating(folder, network, length))
                    for _ in range(5 if units == 64 else 1)
                ]
                ratios = sorted((r[0] * strings / r[2].seconds, n) for n, r in enumerate(rounds))
                stock, batch, run = rounds[ratios[len(ratios) // 2][1]]
                # Siblings share the recurrent product, so half of the strings need one.
                share = network.tensors["rnn.weight_hh_l0"].size * strings / 2 / run.seconds / peak
                print(
                    f"{kind}, {units}: {stock * 1e9:,.0f} ({batch}), {run.seconds:.1f},",
                    f"{run.seconds / strings * 1e9:,.0f}, {stock * strings / run.seconds:.0f} x",
                    f"({ratios[0][0]:.0f} to {ratios[-1][0]:.0f}),",
                    f"{share:.0%}, {run.megabytes:.0f}\n  {run.output.partition('; ')[2]}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
