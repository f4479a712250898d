"""The short cuts that large files take give what lark alone gives, and sizes stay in proportion."""

import random
import re
from itertools import product

import pytest
from lark import UnexpectedInput

import hardwire
from hardwire.automata.formats import dot_syntax
from hardwire.automata.spec import shapes, syntax
from hardwire.base import limits
from hardwire.base.errors import HardwireError

LINES = [
    "p -> q on a b",
    'p -> "q r" on "a".."c" # note',
    "p -> q on any if n == 0 and m != 0 do n += 1, m = 0",
    "p -> q on eps if top == x and not empty do pop, push y",
    "p -> q on a with 1 / 3",
    "accept p q if empty",
]
WORDS = [
    "x",
    "\u0915\u093f",
    '"#"',
    "on",
    "with",
    "with .5",
    "if",
    "->",
    ">",
    "-=",
    "#",
    "$",
    '"',
    "",
]


def test_a_line_of_a_known_shape_is_parsed_as_lark_parses_it():
    rng, parser = random.Random(0), syntax._parser("start")
    known, shared = shapes.Shapes(parser), 0

    def described(parse, line):
        def leaf(x):
            if hasattr(x, "children"):
                return str(x.data), list(map(leaf, x.children))
            return x.type, str(x), known.column(x, line)

        try:
            rule, parts = parse(line)
        except UnexpectedInput as error:
            return error.column
        return rule, [list(map(leaf, part)) for part in parts]

    def by_lark(line):
        tree = parser.parse(line)
        parts = (part.children for part in tree.children if hasattr(part, "children"))
        return tree.data, [shapes.leaves(tree), *parts]

    for _ in range(1500):
        words = rng.choice(LINES).split()
        words[rng.randrange(len(words))] = rng.choice(WORDS)
        line = "".join(word + rng.choice([" "] * 8 + ["\t ", ""]) for word in words)
        before, parsed = len(known._known), described(known.parse, line)
        assert parsed == described(by_lark, line), line
        shared += isinstance(parsed, tuple) and len(known._known) == before
    assert shared > 100


def test_an_error_in_a_line_of_a_known_shape_has_its_column():
    with pytest.raises(HardwireError, match="unknown symbol c") as error:
        hardwire.parse("dfa m\nalphabet a b\nstart p\np -> q on a b\nq   ->  c on a  c")
    assert (error.value.places[0].line, error.value.places[0].column) == (5, 17)


DOT = [
    *("a", "a;", '"a b" -> 12 [label="x]; y=z", shape=circle];', "b->c[label=1;key=k]", "1a", ""),
    *("node [shape=point]", "edge [label=e];", "NODE", "nodes -> a", "x = y", "x =", "-> d", ";"),
    *(
        "[label=f]",
        "a ->",
        "subgraph",
        "{",
        "}",
        "// a -> b",
        "/*",
        "*/",
        '"',
        "a [",
        "]",
        "a -- b",
    ),
]


def test_plain_lines_of_dot_are_read_as_the_whole_grammar_reads_them(monkeypatch):
    def read(text):
        try:
            return dot_syntax.parse_dot(text, "f")
        except HardwireError as error:
            return str(error)

    rng = random.Random(0)
    bodies = (rng.choices(DOT[: rng.choice([11, len(DOT)])], k=4) for _ in range(600))
    texts = ["\n  ".join([rng.choice(["", "strict "]) + "digraph {", *b, "}"]) for b in bodies]
    quick = list(map(read, texts))
    assert "LINES" in {token.type for token in dot_syntax._parser(True).lex("\na -> b;\n")}
    monkeypatch.setattr(dot_syntax, "_parse", dot_syntax._parser(False).parse)
    assert quick == list(map(read, texts))
    assert sum(not isinstance(graph, str) for graph in quick) > 100


@pytest.mark.parametrize("body", ["a?", "a?b?", "a*|b", "(ab)?", "", "a|b*", r"a?\b", "(a?){2}b?"])
@pytest.mark.parametrize("times", ["{3}", "{1,3}", "{2,}"])
def test_repeats_of_what_may_be_empty_match_as_in_python(body, times):
    pattern = f"b({body}){times}a"
    machine = hardwire.parse(f'regex r\nalphabet a b\npattern "{pattern}"')
    for string in (s for n in range(8) for s in product("ab", repeat=n)):
        assert machine.accepts(string) == bool(re.fullmatch(pattern, "".join(string)))


def test_a_repeated_option_takes_weights_in_proportion():
    network = hardwire.compile(hardwire.parse('regex r\nalphabet a\npattern "(a?){200}"'))
    assert (network.tensors["rnn.weight_hh_l0"] != 0).sum() < 3 * 200


def test_too_many_states_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(limits, "STATES", limits.Limit(10, "states"))
    moves = "".join(f'q{n} -> "q{n + 1}" on a\n' for n in range(10))
    with pytest.raises(limits.LimitError, match="too many states: 11") as error:
        hardwire.parse(f"dfa m\nalphabet a\nstart q0\n{moves}$ is no statement")
    assert error.value.places[0].line == 13


def test_as_many_states_as_the_limit_are_read_however_they_are_spelled(monkeypatch):
    monkeypatch.setattr(limits, "STATES", limits.Limit(10, "states"))
    moves = "".join(f'q{n}->"q{(n + 1) % 10}"on a\n"\\u0071{n}" -> q0 on b\n' for n in range(10))
    text = f"dfa m\nalphabet a b\nstart q0\n# r -> s on a\n{moves}"
    assert len(hardwire.parse(text).states) == 10
    with pytest.raises(limits.LimitError, match="too many states: 11"):
        hardwire.parse(text.replace('"\\u00719" -> q0', '"\\u00719" -> "\\u0072"'))
