"""What the first release compiled, proved and refuted. Later code may only do better."""

import csv
import math
import re

import hardwire
from hardwire.verify import verify

from support.common import ROOT, compiled, corpus, example


def table(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def pinned(name):
    return table(ROOT / f"tests/frozen/results-1-{name}.tsv")


def reach(verdict):
    return math.inf if verdict.max_length is None else verdict.max_length


def units_and_reach(name, target, dtype):
    network = compiled(name, target, "float32" if dtype == "real" else dtype)
    return len(network.units), reach(verify(example(name), network, method="prove", dtype=dtype))


def published(name):
    """The machine and the network, for a name such as `hard/regex_gru_1_42_1_gpu.pt`."""
    folder, _, file = name.partition("/")
    index = corpus(f"networks/{folder}/{'INDEX' if folder == 'hard' else 'KNOWN'}.tsv")
    (row,) = (row for row in table(index) if row["network"] == file)
    describe = {"activation": elman[0]} if (elman := re.search("tanh|relu", file)) else {}
    describe |= {"inputs": row["inputs"].split()} if "inputs" in row else {}
    machines = index.parent if folder == "hard" else corpus("dot/aalpy")
    network = hardwire.load(index.with_name(file), describe=describe)
    return hardwire.load(machines / row["machine"]), network
