"""`sample`, and the folders that it writes."""

import json
from collections import Counter
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from scipy.stats import chisquare

import hardwire
from hardwire.automata.sampling.sampler import Sampler, sample
from hardwire.experiments.training.folders import read_dataset
from hardwire.verify.dataset import write_dataset

from support import naive
from support.common import compiled, corpus, example, strings_up_to

KINDS = [
    naive.random_dfa,
    naive.random_general_counter,
    naive.random_pda,
    naive.random_bounded_pda,
]
CHOOSING = {
    # Most strings have several runs, which must not make them likelier.
    "nfa": "nfa n\nalphabet a b\nstart p\naccept q\np -> p on any\np -> q on a\nq -> q on any",
    "palindromes": """pda p\nalphabet a b\nstart p\naccept q if empty
        p -> p on a do push a\np -> p on b do push b\np -> q on eps\nq -> p2 on eps\np2 -> q on eps
        q -> q on a if top == a do pop\nq -> q on b if top == b do pop""",
    "endless pushes": """pda p\nalphabet a b\nstart p\naccept q if empty
        p -> p on eps do push x\np -> q on eps\nq -> q on any do pop""",
}


def assert_uniform(machine, accepts, longest):
    language = [s for s in strings_up_to(machine.alphabet, longest) if accepts(s)]
    sampler = Sampler(machine, 0, longest, Random(0))
    assert sampler.lengths == sorted(set(map(len, language)))
    for length in sampler.lengths[-1:]:
        strings = [s for s in language if len(s) == length]
        sampler = Sampler(machine, length, length, Random(0))
        counts = Counter(sampler.positive() for _ in range(20 * len(strings)))
        assert sorted(counts) == sorted(strings)
        assert len(strings) == 1 or chisquare(list(counts.values())).pvalue > 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_draws_are_uniform_within_a_length(kind):
    for seed in range(8):
        oracle = kind(seed)
        assert_uniform(hardwire.parse(oracle.text), oracle.accepts, 4)


@pytest.mark.parametrize("name", CHOOSING)
def test_machines_that_choose(name):
    machine = hardwire.parse(CHOOSING[name])
    assert_uniform(machine, machine.accepts, 6)


def test_dyck_words_are_uniform_over_their_shapes():
    assert_uniform(example("dyck2"), example("dyck2").accepts, 6)


@pytest.mark.parametrize("name", ["anbn", "anbncn", "dyck6", "tomita1", "parity"])
def test_half_are_accepted_and_lengths_are_spread(name):
    drawn = list(sample(example(name), 200, 10, 60, seed=1))
    assert all(example(name).accepts(string) == label for string, label in drawn)
    for label in (True, False):
        lengths = [len(string) for string, its in drawn if its == label]
        assert len(lengths) == 100
        assert 10 <= min(lengths) < 15 < 55 < max(lengths) <= 60


def test_negatives_are_near_misses():
    def changes(string):
        return sum(a != b for a, b in pairwise(string))

    missed = [s for s, label in sample(example("anbn"), 200, 40, 60, 0) if not label]
    assert sorted(map(changes, missed))[50] <= 3


def test_rare_negatives_are_as_long_as_positives():
    machine = hardwire.parse(CHOOSING["nfa"])
    lengths = [len(s) for s, label in sample(machine, 100, 0, 60, 0) if not label]
    assert len(lengths) == 50
    assert max(lengths) > 50


def test_a_language_with_no_negatives_warns():
    machine = hardwire.parse("dfa all\nalphabet a b\nstart q\naccept q\nq -> q on any")
    with pytest.warns(hardwire.HardwireWarning, match="no rejected string"):
        assert all(label for _, label in sample(machine, 10, 0, 5, 0))


def test_the_folder_and_its_seed(cli):
    def files(folder):
        return {path.name: path.read_text() for path in Path(folder).iterdir()}

    command = "sample", "example:anbn", "--count", 20, "--max-length", 8
    assert cli(*command, "-o", "a") == (0, "wrote a: 20 strings, 10 accepted\n", "")
    cli(*command, "-o", "b")
    assert files("a") == files("b")
    status, _, error = cli(*command, "--seed", 1, "-o", "b")
    assert (status, files("b")) == (2, files("a"))
    assert "b: this folder is not empty" in error
    assert cli(*command, "--seed", 1, "-o", "b", "--force")[0] == 0
    assert files("a") != files("b")

    strings, labels = (files("a")[name].split("\n")[:-1] for name in ("main.tok", "labels.txt"))
    accepted = [string for string, label in zip(strings, labels, strict=True) if label == "1"]
    for string, line in zip(accepted, files("a")["next-symbols.jsonl"].split("\n"), strict=False):
        n = string.count("a")
        legal = ["a", *["a b"] * n, *["b"] * (n - 1), *[""] * (n > 0)]
        assert json.loads(line) == [{"s": s, "e": t in (0, 2 * n)} for t, s in enumerate(legal)]


@pytest.mark.parametrize(
    ("text", "lengths", "cause"),
    [
        ("dfa d\nalphabet a\nstart q\nq -> q on a", (0, 5), "m.machine: the language is empty"),
        ("pda p\nalphabet a\nstart q\naccept r\nq -> r on a do pop", (0, 5), "language is empty"),
        (str(example("anbn")), (5, 5), "no accepted string has a length from 5 to 5"),
        (str(example("anbn")), (6, 4), "there are no lengths from 6 to 4"),
        (str(example("anbn")), (0, 10**5), "too many symbols in a sampled string"),
        (str(example("dyck6")), (0, 10**4), "too many steps in counting"),
    ],
    ids=range(6),
)
def test_impossible_requests(text, lengths, cause, cli):
    Path("m.machine").write_text(text)
    flags = "--min-length", lengths[0], "--max-length", lengths[1]
    status, _, error = cli("sample", "m.machine", "--count", 4, *flags, "-o", "data")
    assert (status, Path("data").exists()) == (2, False)
    assert cause in error


@pytest.mark.parametrize("name", ["dyck-2-3", "majority", "marked-reversal"])
def test_continuations_are_those_of_flare(name, tmp_path):
    theirs = read_dataset(corpus("flare") / name, continuations=True).examples[:12]
    write_dataset(tmp_path, [(s, label) for s, label, _ in theirs], example(f"flare/{name}"))
    assert read_dataset(tmp_path, continuations=True).examples == theirs


def test_language_models_generate(cli):
    Path("m.machine").write_text(
        "pdfa m\nalphabet a b\nstart p\np -> q on a with 1\nq -> r on b with 1\nstop r with 1"
    )
    cli("compile", "m.machine", "--head", "lm", "--no-proof", "-o", "net.pt")
    for model in ("m.machine", "net.pt"):
        assert cli("sample", model, "--count", 2, "--max-length", 5) == (0, "a b\na b\n", "")
    compiled("parity").save("net.pt")
    assert "is not a language model" in cli("sample", "net.pt", "--count", 2, "--max-length", 5)[2]


def test_awkward_symbols_read_back(tmp_path):
    machine = hardwire.parse('dfa d\nalphabet "a b" "^" "\\"" xy\nstart q\naccept q\nq -> q on any')
    drawn = list(sample(machine, 30, 0, 4, 0, negatives=False))
    write_dataset(tmp_path, drawn, machine)
    data = read_dataset(tmp_path, continuations=True)
    assert data.alphabet == tuple(sorted(machine.alphabet))
    assert [(string, label) for string, label, _ in data.examples] == drawn
    assert set(data.examples[0].following) == {frozenset([*machine.alphabet, ""])}


def folder(path, strings="a b\n\nb a\n", labels="1\n1\n0\n", following=None):
    (path / "main.tok").write_bytes(strings.encode())
    (path / "labels.txt").write_bytes(labels.encode())
    (path / "next-symbols.jsonl").write_text(following or "")
    return path


def test_quotes_and_carets_are_tokens_like_any_other(tmp_path):
    data = read_dataset(folder(tmp_path, 'say " x y "\n""\n2 ^ 3 x^2\n'))
    assert [" ".join(example.string) for example in data.examples] == [
        'say " x y "', '""', "2 ^ 3 x^2"
    ]  # fmt: skip
    assert [len(example.string) for example in data.examples] == [5, 1, 4]


def test_what_is_printed_over_an_alphabet_with_a_space_reads_back(cli):
    for name, pattern in [("all", "[ab ]*"), ("most", "(?!ab$)[ab ]*"), ("one", "a b")]:
        Path(name).write_text(f'regex m\nalphabet a b " "\npattern "{pattern}"')
    assert "differ on ab (length 2" in cli("verify", "all", "most")[1]
    assert cli("run", "one", "a b", "ab", '`a " " b`')[1] == "accept\nreject\naccept\n"
    assert "1 a b\n" in cli("sample", "one", "--count", 2, "--max-length", 3)[1]


def test_folders_as_people_save_them(tmp_path):
    clean = read_dataset(folder(tmp_path))
    assert [tuple(e[:2]) for e in clean.examples] == [(("a", "b"), 1), ((), 1), (("b", "a"), 0)]
    assert (
        read_dataset(folder(tmp_path, "\ufeffa\tb \r\n\r\nb  a", "1 \r\n1\r\n0\r\n\r\n")) == clean
    )
    assert read_dataset(folder(tmp_path, "ab\n\nba\n\n\n"), "ab") == clean


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels": "1\n0\n"}, "3 strings in main.tok, and 2 labels"),
        ({"labels": "1\nyes\n0\n"}, "labels.txt:2:1: expected the label 0 or 1"),
        ({"strings": "ab\n\nba\n"}, "the alphabet is unclear"),
        ({"strings": "a b\n\nb a\0\n"}, "main.tok:3: .* holds a control character"),
        ({"following": "[]\n"}, "1 lines, for 2 strings"),
        ({"following": "[]\n[]\n"}, "jsonl:1: 0 entries, for a string with 3 prefixes"),
        ({"following": '[{"s": 1}]\n[]\n'}, "jsonl:1: bad continuations"),
    ],
)
def test_bad_folders(files, cause, tmp_path):
    with pytest.raises(hardwire.HardwireError, match=cause):
        read_dataset(folder(tmp_path, **files), continuations=True)
