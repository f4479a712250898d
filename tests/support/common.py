"""What several test files share."""

import random
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import pytest

import hardwire
from hardwire.automata.loading import example_files

ROOT = Path(__file__).parents[2]
EXAMPLES = [name for name in example_files() if name != "flip-flop"]  # the acceptors
DTYPES = ["float64", "float32", "bfloat16", "float16"]


def slow(*values):
    """One case of a parametrised test, for `make test-slow` alone."""
    return pytest.param(*values, marks=pytest.mark.slow)


def corpus(folder):
    path = ROOT.parent / "shared" / "corpus" / folder
    if not path.exists():
        pytest.skip("the corpus of other people's files is not beside this checkout")
    return path


@cache
def example(name):
    return hardwire.load(f"example:{name}")


@cache
def compiled(name, to=None, dtype="float32"):
    return hardwire.compile(example(name), to, dtype=dtype)


def edited(network, edit):
    """A copy of `network` after `edit` has changed its dict of tensors in place."""
    tensors = {name: tensor.copy() for name, tensor in network.tensors.items()}
    edit(tensors)
    return replace(network, tensors=tensors)


def strings_up_to(alphabet, length):
    return [string for n in range(length + 1) for string in product(alphabet, repeat=n)]


def assert_agrees(naive, net, seed=0):
    short = strings_up_to(naive.alphabet, {2: 8, 3: 5, 4: 5}.get(len(naive.alphabet), 3))
    for strings in (short, naive.long_strings(random.Random(seed), 120, 6)):
        assert net.accepts(strings) == [naive.accepts(string) for string in strings]
