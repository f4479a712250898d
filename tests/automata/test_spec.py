"""The spec language and its interpreter."""

import json

import pytest
from automata.fa.dfa import DFA
from hypothesis import given
from hypothesis import strategies as st

import hardwire

from support.common import EXAMPLES, example, strings_up_to
from support.naive import RANDOM

HEAD = "dfa d\nalphabet a b\nstart p\n"
COUNTER = "counter c\nalphabet a b\ncounters n\nstart p\n"
PDA = "pda s\nalphabet a b\nstart p\n"


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("kind", RANDOM)
def test_interpreter_agrees_with_the_naive_one(kind, seed):
    naive = RANDOM[kind](seed)
    machine = hardwire.parse(naive.text)
    assert hardwire.parse(str(machine)) == machine
    for string in strings_up_to(naive.alphabet, 5):
        assert machine.accepts(string) == naive.accepts(string)


@pytest.mark.parametrize("seed", range(10))
def test_interpreter_agrees_with_automata_lib(seed):
    naive = RANDOM["dfa"](seed)
    oracle = DFA(
        states=set(naive.states),
        input_symbols=set(naive.alphabet),
        transitions={q: {m[1]: m[3] for m in naive.moves if m[0] == q} for q in naive.states},
        initial_state="q0",
        final_states={state for state, _ in naive.accepting},
        allow_partial=True,
    )
    machine = hardwire.parse(naive.text)
    for string in strings_up_to(naive.alphabet, 5):
        assert machine.accepts(string) == oracle.accepts_input("".join(string))


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_print_as_they_parse(name):
    assert hardwire.parse(str(example(name))) == example(name)


@given(st.text(min_size=1), st.text())
def test_any_text_can_be_a_name(symbol, state):
    a, q = json.dumps(symbol), json.dumps(state)
    machine = hardwire.parse(f"dfa {q}\nalphabet {a}\nstart {q}\naccept {q}\n{q} -> {q} on {a}")
    assert (machine.alphabet, machine.states) == ((symbol,), (state,))
    assert all(line.isprintable() for line in str(machine).split("\n"))
    assert hardwire.parse(str(machine)) == machine


def test_statement_words_and_any_script_can_be_names():
    machine = hardwire.parse(
        "counter dfa\nalphabet नमस्ते pop\ncounters push\nstart start\naccept accept if push > 0\n"
        "start -> accept on नमस्ते do push += 1  # a comment\naccept -> start on pop"
    )
    assert machine.accepts(["नमस्ते"])
    assert not machine.accepts("नमस्ते pop")


def test_any_and_else():
    machine = hardwire.parse(HEAD + "accept q\np -> q on else\np -> p on a\nq -> q on any")
    assert [machine.accepts(s) for s in ("a", "b", "aba")] == [False, True, True]


def test_stack_rules():
    both_false = hardwire.parse(PDA + "accept q\np -> q on a if top != x\np -> q on b do pop")
    assert not both_false.accepts("a")
    assert not both_false.accepts("b")
    limited = hardwire.parse(PDA + "depth 2\naccept p\np -> p on a do push x\np -> p on b do pop")
    assert [limited.accepts(s) for s in ("aa", "aaa", "aaba")] == [True, False, True]


def test_a_deep_stack():
    assert example("dyck2").accepts('"("^60000 ")"^60000')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no machine"),
        ("dfaa d", ":1:1: dfaa is not a kind"),
        ("dfa d\nstart p", "no `alphabet` line"),
        ("dfa d\nalphabet a a", ":2:12: a is listed twice"),
        ('dfa d\nalphabet ""', ":2:10: a symbol cannot be empty"),
        ("dfa d\nalphabet ( )", r":2:10: unexpected character '\('(.|\n)*double quotes"),
        ('dfa d\nalphabet "a', ":2:10: this quote is never closed"),
        ('dfa d\nalphabet "\\q"', ":2:10: a bad escape"),
        ('dfa d\nalphabet "\\ud800"', ":2:10: a bad escape"),
        (HEAD + "p -> p a", ":4:8: expected `on`, not `a`"),
        (HEAD + "p -> p on", ":4:10: expected .* not the end of the line"),
        (HEAD + "p -> top on a", ':4:6: (.|\n)*write "top"'),
        (HEAD + "p -> with on a", ':4:6: (.|\n)*write "with"'),
        (HEAD + "p -> p on c", ":4:11: unknown symbol c"),
        (HEAD + "accept even\np -> evens on a", ":4:8: unknown state even(.|\n)*mean evens"),
        (HEAD + "q -> q on a", ":3:7: unknown state p"),
        (HEAD + "states p\np -> q on a", ":5:6: unknown state q"),
        (HEAD + "acept p", ":4:1: unknown statement acept(.|\n)*mean accept"),
        (HEAD + "start q", "expected one start state"),
        (HEAD + "p -> p on a\np -> q on a b", ":4: two moves can both apply(.|\n)*:5"),
        (HEAD + "p -> p on eps", "only an nfa or a pda"),
        (HEAD + "p -> p on a do pop", "only a pda"),
        (HEAD + "dfa e", "a second machine"),
        (COUNTER + "p -> p on a do m += 1", ":5:16: unknown counter m"),
        (COUNTER + "p -> p on a if n > 1", "compared with 0 only"),
        (COUNTER + "p -> p on a do n = 3", "reset to 0 only"),
        (COUNTER + "p -> p on a if n > 0\np -> q on a if n != 0", "two moves can both apply"),
        (PDA + "p -> p on a do push", "unknown action"),
        (PDA + "depth many", "expected a whole number"),
    ],
)
def test_errors_name_the_place_and_cause(text, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        hardwire.parse(text)


def test_likely_typos_are_warned_of():
    with pytest.warns(hardwire.HardwireWarning, match=":5: unreachable from the start: r"):
        hardwire.parse(HEAD + "p -> q on a\nr -> p on a")
    with pytest.warns(hardwire.HardwireWarning, match=":4: the stack symbol y is never pushed"):
        hardwire.parse(PDA + "p -> p on a if top == y do push x")


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_as_notepad_saves_it(ending, tmp_path):
    path = tmp_path / "saved.MACHINE"
    path.write_bytes(str(example("dyck2")).rstrip().replace("\n", ending).encode("utf-8-sig"))
    assert hardwire.load(path) == example("dyck2")


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "wide.machine").write_text(HEAD, encoding="utf-16")
    with pytest.raises(hardwire.HardwireError, match=r"wide\.machine:1: not UTF-8"):
        hardwire.load(tmp_path / "wide.machine")


def test_limits(tmp_path):
    with open(tmp_path / "huge.machine", "wb") as file:
        file.truncate(2**34)
    with pytest.raises(hardwire.HardwireError, match="too many bytes"):
        hardwire.load(tmp_path / "huge.machine")
    alphabet = " ".join(f"s{i}" for i in range(10_000))
    moves = "".join(f"q{i} -> q{i} on any\n" for i in range(1000))
    with pytest.raises(hardwire.HardwireError, match="too many moves"):
        hardwire.parse(f"dfa d\nalphabet {alphabet}\nstart q0\n{moves}")
