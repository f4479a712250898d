"""Saving a machine, and handing it to and from other libraries, keeps its language."""

import json
import sys

import pydot
import pytest
from aalpy.automata import MealyMachine, MealyState, Sevpa, SevpaAlphabet
from aalpy.utils import load_automaton_from_file, save_automaton_to_file
from automata.fa.dfa import DFA
from automata.fa.nfa import NFA
from automata.pda.dpda import DPDA
from automata.pda.npda import NPDA
from hypothesis import example as case
from hypothesis import given
from hypothesis import strategies as st

import hardwire
from hardwire.automata.analysis.regular import shortest_difference
from hardwire.automata.semantics.engines import engine

from support.common import EXAMPLES, example, strings_up_to
from support.naive import RANDOM
from support.textbook import nfa_text, random_nfa, wild_pda

SUFFIXES = ["machine", "dot", "jff", "att"]
ODD = [*",\"\\/|[]()<>&#;'\t\n\r ελZ0", "<eps>", "eps", "a,b", "a/b", "&amp;", "\\n", "\\N", " a"]
ODD += ["[a-z]", '"a"', "@0@", "a / push(x)", "a, b -> c", "--", "__start0", "node", "\ufeff"]
TEXTS = st.sampled_from(ODD) | st.characters(exclude_categories=["Cs"]) | st.text(min_size=1)


def through(machine, suffix, folder):
    machine.save(folder / f"saved.{suffix}")
    return hardwire.load(folder / f"saved.{suffix}")


def assert_same(first, second, length=4):
    assert set(first.alphabet) == set(second.alphabet)
    if first.is_finite:
        assert shortest_difference(first, second) is None
    else:
        strings = strings_up_to(first.alphabet, length if len(first.alphabet) < 7 else 3)
        assert list(map(engine(first).accepts, strings)) == [*map(engine(second).accepts, strings)]


def must_fit(machine, suffix):
    """What each format is documented to hold."""
    if suffix == "jff":
        characters = (len(s) == 1 and s.isprintable() and s < "\uffff" for s in machine.alphabet)
        return not machine.counters and all(characters)
    return suffix != "att" or (machine.is_finite and all(map(str.isalnum, machine.alphabet)))


def assert_kept_or_refused(machine, folder):
    for suffix in SUFFIXES:
        try:
            machine.save(folder / f"saved.{suffix}")
        except hardwire.HardwireError:
            assert not must_fit(machine, suffix)
        else:
            assert_same(machine, hardwire.load(folder / f"saved.{suffix}"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name, tmp_path):
    assert_kept_or_refused(example(name), tmp_path)
    assert through(example(name), "dot", tmp_path).alphabet == example(name).alphabet


@pytest.mark.parametrize("seed", range(12))
def test_random_machines(seed, tmp_path):
    (tmp_path / "book.jff").write_text(wild_pda(seed).xml)
    book = hardwire.load(tmp_path / "book.jff", accept_by=wild_pda(seed).accept_by)
    several_starts = nfa_text(random_nfa(seed)) + "\nstart q1"
    texts = [several_starts, *(make(seed).text for make in RANDOM.values())]
    for machine in (book, *map(hardwire.parse, texts)):
        assert_kept_or_refused(machine, tmp_path)


def odd_machine(symbols, states, stack):
    (a, b), (p, q) = map(json.dumps, symbols), map(json.dumps, states)
    memory = (f" do push {p}", f" if top == {p} do pop, push {b}") if stack else ("", "")
    return hardwire.parse(
        f"{'pda' if stack else 'dfa'} {a}\nalphabet {a} {b}\nstart {p}\naccept {q}\n"
        f"{p} -> {q} on {a}{memory[0]}\n{q} -> {p} on {b}{memory[1]}"
    )


@given(
    st.lists(TEXTS, min_size=2, max_size=2, unique=True),
    st.lists(TEXTS, min_size=2, max_size=2, unique=True),
    st.booleans(),
)
@case(["a", "b"], ["", "s"], True)
def test_any_text_stays_text(tmp_path_factory, symbols, states, stack):
    assert_kept_or_refused(odd_machine(symbols, states, stack), tmp_path_factory.getbasetemp())


@pytest.mark.filterwarnings("ignore:::pydot.dot_parser")
@pytest.mark.parametrize("text", ODD)
def test_each_odd_text(text, tmp_path):
    for stack in (False, True):
        assert_kept_or_refused(odd_machine([text, "x"], [text, "y"], stack), tmp_path)
    (graph,) = pydot.graph_from_dot_file(tmp_path / "saved.dot", encoding="utf-8")
    assert (len(graph.get_nodes()), len(graph.get_edges())) == (3, 3)


@pytest.mark.parametrize("body", ["start p", "start p\naccept p", "start p\naccept q\nq -> q on a"])
def test_machines_with_next_to_nothing(body, tmp_path):
    for kind in ("dfa", "pda"):
        machine = hardwire.parse(f"{kind} m\nalphabet a\nstates p q\n{body}")
        assert_kept_or_refused(machine, tmp_path)


@pytest.mark.parametrize("seed", range(10))
def test_automata_lib_finite(seed):
    nfa = NFA(**random_nfa(seed))
    machine = hardwire.parse(nfa_text(random_nfa(seed)))
    assert machine.to_automata_lib() == nfa
    dfa = DFA.from_nfa(nfa, retain_names=True)
    assert hardwire.from_automaton(dfa).to_automata_lib() == dfa
    for automaton in (nfa, dfa):
        assert_same(hardwire.from_automaton(automaton), machine)


@pytest.mark.parametrize("mode", ["final_state", "empty_stack", "both"])
@pytest.mark.parametrize("kind", [DPDA, NPDA])
def test_from_automata_lib_pushdown(kind, mode):
    def to(*result):
        return result if kind is DPDA else {result}

    rows = {
        "p": {"a": {"Z": to("p", ("x", "Z")), "x": to("p", ("y", "x")), "y": to("f", ("y",))}},
        "q": {"b": {"x": to("q", ""), "y": to("q", "")}, "": {"Z": to("q", "")}},
    }
    rows["p"]["b"] = rows["q"]["b"]
    automaton = kind(
        states=set("pqf"), input_symbols=set("ab"), stack_symbols=set("Zxy"), transitions=rows,
        initial_state="p", initial_stack_symbol="Z", final_states={"f"}, acceptance_mode=mode,
    )  # fmt: skip
    machine, strings = hardwire.from_automaton(automaton), strings_up_to("ab", 5)
    expected = [automaton.accepts_input("".join(string)) for string in strings]
    assert list(map(machine.accepts, strings)) == expected
    assert any(expected)


@pytest.mark.parametrize("seed", range(10))
def test_to_automata_lib_pushdown(seed):
    naive = RANDOM["pda"](seed)
    npda = hardwire.parse(naive.text).to_automata_lib()
    for string in strings_up_to(naive.alphabet, 4):
        assert npda.accepts_input("".join(string)) == naive.accepts(string)


def assert_aalpy_agrees(automaton, machine):
    run = engine(machine)
    for string in strings_up_to(machine.alphabet, 5):
        automaton.reset_to_initial()
        answers = [automaton.step(symbol) for symbol in (None, *string)]
        assert answers[-1] == run.accepts(string), string


def drawn_by_aalpy(automaton, folder):
    save_automaton_to_file(automaton, folder / "theirs")
    return hardwire.load(folder / "theirs.dot")


@pytest.mark.parametrize("seed", range(5))
def test_aalpy_finite(seed, tmp_path):
    machine = hardwire.parse(nfa_text(random_nfa(seed)))
    dfa = machine.to_aalpy()
    assert_aalpy_agrees(dfa, machine)
    assert_same(hardwire.from_automaton(dfa), machine)
    hardwire.from_automaton(dfa).save(tmp_path / "ours.dot")
    assert_aalpy_agrees(load_automaton_from_file(tmp_path / "ours.dot", "dfa"), machine)
    assert_same(drawn_by_aalpy(dfa, tmp_path), machine)


def test_aalpy_visibly_pushdown(tmp_path):
    vpa = example("dyck2").to_aalpy()
    for machine in (example("dyck2"), hardwire.from_automaton(vpa), drawn_by_aalpy(vpa, tmp_path)):
        assert_aalpy_agrees(vpa, machine)
    with pytest.raises(hardwire.HardwireError, match="AALpy cannot hold this move"):
        example("marked-palindrome").to_aalpy()


def test_aalpy_single_entry(tmp_path):
    def returns(even, odd):
        return [(even, "pop", ("even", "(")), (odd, "pop", ("odd", "("))]

    setup = {
        "even": (False, {"a": [("odd", None, None)], ")": returns("even", "odd")}),
        "odd": (True, {"a": [("even", None, None)], ")": returns("odd", "even")}),
    }
    alphabet = SevpaAlphabet(["a"], ["("], [")"])
    sevpa = Sevpa.from_state_setup(setup, init_state_id="even", input_alphabet=alphabet)
    for machine in (hardwire.from_automaton(sevpa), drawn_by_aalpy(sevpa, tmp_path)):
        assert machine.accepts("((a))")
        assert_aalpy_agrees(sevpa, machine)


def test_other_objects_and_a_missing_library(monkeypatch):
    state = MealyState("s")
    with pytest.raises(hardwire.HardwireError, match="a Mealy machine with no output"):
        hardwire.from_automaton(MealyMachine(state, [state]))
    with pytest.raises(hardwire.HardwireError, match="not an automaton"):
        hardwire.from_automaton("parity")
    monkeypatch.setitem(sys.modules, "aalpy.automata", None)
    with pytest.raises(hardwire.HardwireError, match=r'pip install "\.\[aalpy\]"'):
        example("parity").to_aalpy()
