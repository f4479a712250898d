"""Other people's machines, and their labelled strings."""

import statistics

import pytest

import hardwire
from hardwire.verify import verify

from support.common import EXAMPLES, corpus, example, slow
from support.stock import Stock

SUFFIXES = (".jff", ".jflap", ".dot", ".gv", ".att")
# The corpus's own notes say what each of these is.
UNREAD = {
    "turing_": "a Turing machine",
    "lexer_ranges": "misreads",
    "mealy_keyvalue": "no start state",
    **dict.fromkeys(["no_initial", "fsm.gv", "nhg.gv", "thompson", "nfa2.dot"], "no start state"),
}
UNCOMPILED = {
    "phiRE": "the alphabet is empty",
    "grammar.jff": "not LL",
    "book_ex5.5f": "this loop of empty moves",
    **dict.fromkeys(["book_ex5.2", "palindrome", "_WwrPDA"], "two moves can both apply"),
}


def reason(path, reasons):
    return next((cause for part, cause in reasons.items() if part in path.as_posix()), None)


def saved(network, folder):
    network.save(folder / "net.safetensors")
    return Stock(folder / "net.safetensors")


@pytest.mark.parametrize("folder", ["jflap", "dot", slow("att")])
def test_every_file_is_proved_or_is_refused_for_its_reason(folder):
    paths = sorted(path for path in corpus(folder).rglob("*") if path.suffix in SUFFIXES)
    assert len(paths) > 20
    savings = []
    for path in paths:
        if cause := reason(path, UNREAD):
            with pytest.raises(hardwire.HardwireError, match=cause):
                hardwire.load(path)
            continue
        machine = hardwire.load(path)
        if cause := reason(path, UNCOMPILED):
            with pytest.raises(hardwire.HardwireError, match=cause):
                hardwire.compile(machine)
            continue
        network = hardwire.compile(machine)
        # The largest take many seconds each; benchmarks/bench_corpus.py proves those too.
        if len(network.units) * len(machine.alphabet) < 2000:
            assert verify(machine, network, method="prove").max_length is None, path.name
        if path.parent.name == "att":
            savings.append(len(machine.states) * len(machine.alphabet) / len(network.units))
    assert folder != "att" or statistics.geometric_mean(savings) >= 12.5


@pytest.mark.parametrize(
    ("name", "reading", "accepted", "rejected"),
    [
        ("jflap/fa/lexer_ranges.jff", {"labels": "list"}, "42o", "42"),
        ("jflap/v8/slide04_04.jflap", {"labels": "list"}, "-3.14", "314"),
        ("jflap/v8/book_ex5.1.jff", {}, "aabbb", "aabb"),
        ("jflap/pda/opendsa_EmptyStack.jff", {"accept_by": "empty-stack"}, "aabccc", "aabcc"),
        ("jflap/pda/cs3100_palindrome.jff", {}, "abbabba", "abbaba"),
        ("jflap/pda/dcfl_parens_multichar.jff", {}, "([([])])", "([([])"),
        ("jflap/out_of_scope/re_book_ex4.1a.jff", {}, "bbb", "qa"),
        ("dot/aalpy/arithmetics.dot", {}, "(1+1)+1", "(1+1"),
        ("dot/classic/fsm.gv", {"start": "LR_0"}, "SS(B) S(A)", "SS(B)"),
        ("dot/classic/peripheries_nfa.dot", {}, "abb", "ab"),
    ],
)
def test_languages(name, reading, accepted, rejected):
    machine = hardwire.load(corpus(name), **reading)
    assert (machine.accepts(accepted), machine.accepts(rejected)) == (True, False)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name.startswith("flare/")])
def test_flare_networks_match_every_label(name, tmp_path):
    strings = [line.split() for line in corpus(f"{name}/main.tok").read_text().splitlines()]
    labels = [line == "1" for line in corpus(f"{name}/labels.txt").read_text().splitlines()]
    assert set(example(name).alphabet) == {symbol for string in strings for symbol in string}
    assert saved(hardwire.compile(example(name)), tmp_path).accepts(strings) == labels


def test_mlregtest_networks_match_every_label(tmp_path):
    paths = sorted(corpus("att/labelled_2021").glob("*_Test*.txt"))
    assert paths
    for path in paths:
        machine = hardwire.load(path.with_name(path.name.partition("_Test")[0] + ".att"))
        strings, labels = zip(*map(str.split, path.read_text().splitlines()), strict=True)
        found = saved(hardwire.compile(machine), tmp_path).accepts(strings)
        assert found == [label == "TRUE" for label in labels], path.name
