"""JFLAP, Graphviz and AT&T files, written here with the traits that real ones have."""

import warnings
from xml.dom import minidom

import pytest

import hardwire

from support.reading import assert_language, dot


def jff(*labels, kind="fa", initial="<initial/>"):
    arrows = "".join(
        f"<transition><from>0</from><to>1</to><read>{label}</read></transition>\n"
        for label in labels
    )
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<structure><type>{kind}</type><automaton>\n'
        f'<state id="0" name="p">{initial}</state>\n<state id="1" name="p"><final/></state>\n'
        f"{arrows}</automaton></structure>\n"
    )


def expression(text):
    return f"<structure><type>re</type><expression>{text}</expression></structure>"


MODERN = """<structure type="editor_panel"><structure type="transition_graph">
<structure type="fsa">
<structure type="input_alph"><symbol>a</symbol><symbol>b</symbol></structure>
<structure type="state_set"><state><name>s</name><id>7</id></state></structure>
<structure type="start_state"><state><name>s</name><id>7</id></state></structure>
<structure type="final_states"><state><name>s</name><id>7</id></state></structure>
<structure type="transition_set">
<fsa_trans><input>a</input><from><id>7</id></from><to><id>7</id></to></fsa_trans>
</structure></structure></structure></structure>"""
SCOPED = """/* a comment */ strict DiGraph "g" {
  subgraph ends { node [shape=doublecircle]; r }
  p [root=true]; caption [shape=plaintext]
  edge [label=a]
  p:n -> q -> r  // two edges
  p -> q [label="" + "b"]
  r -> {p} [label=c, dir=back]; q -> p [style=invis]
}"""


@pytest.mark.parametrize(
    ("suffix", "text", "reading", "pattern"),
    [
        ("jff", jff("ab", "ac", ""), {}, "ab|ac|"),
        ("jff", jff("[b-d]", "[", " ", "&lt;"), {}, r"[b-d[ <]"),
        ("jff", jff("a").replace("<automaton>", "").replace("</automaton>", ""), {}, "a"),
        ("jff", jff("0, 1", "3..5", "[a-cX]", ","), {"labels": "list"}, "[01345a-cX,]"),
        ("jff", jff("0,1", "[ab]"), {"labels": "literal"}, r"0,1|\[ab]"),
        ("jff", jff("a", "λ"), {"epsilon": "λ"}, "a?"),
        ("jff", jff("a", initial=""), {"start": "p"}, "a"),
        ("jff", minidom.parseString(jff("a", "")).toprettyxml(), {}, "a?"),
        ("jff", expression("(a+!)b**+c.∅*"), {}, r"a?b*|c\."),
        ("jflap", MODERN, {}, "a*"),
        (
            "jflap",
            '<structure type="regex"><structure type="exp"><exp>a+b</exp></structure></structure>',
            {},
            "a|b",
        ),
        ("dot", SCOPED, {}, "ba|c"),
        ("dot", dot('p -> q [label="a, b\\nc"]; q -> p [label="&epsilon;"]'), {}, "[abc]+"),
        ("dot", dot('p -> q [label="(, )"]; q -> q [label=","]'), {}, "[()],*"),
        ("dot", dot('p -> q [label="*, /, +"]; q -> q [label=<<b>&lt;</b>>]'), {}, "[*/+]<*"),
        ("dot", dot("p -> q; q -> q [label=λ]"), {"epsilon": ""}, "λ*"),
        ("gv", 'digraph { ""->0; 0->1 [label="a "]; 1 [peripheries=2] }', {}, "a"),
        ("gv", "digraph { 0->1 [label=a]; 1 [peripheries=2] }", {"start": ["0", "1"]}, "a?"),
        ("att", "5 2 a\n2 05 <eps>\n2\n", {}, "a+"),
        ("att", "0\t1\ta\ta\t0.0\n1\t1\t \t \n1\t0\n0\tInfinity\n", {}, "a *"),
        ("att", "0 1 0 0\n1 2 7 7\n2\n", {"epsilon": "0"}, "7"),
    ],
    ids=range(21),
)
def test_files_mean_what_they_show_however_they_were_saved(suffix, text, reading, pattern, load):
    with warnings.catch_warnings(action="error"):
        machine = load(suffix, text, **reading)
    assert_language(machine, pattern)
    for ending in ("\r\n", "\r", "\n\n"):
        saved = "\ufeff" + f"\n{text}".replace("\n", ending)
        assert load(suffix.upper(), saved, **reading) == machine


@pytest.mark.parametrize(
    ("suffix", "text", "message", "accepted"),
    [
        ("jff", jff("0,1"), ":5: .*3 symbols in a row.*--labels list", "0,1"),
        ("jff", jff("λ"), "--epsilon λ", "λ"),
        ("jff", expression("a|b"), "for union", "a|b"),
        ("jff", jff("0-9"), "3 symbols in a row.*--labels list", "0-9"),
        ("jff", jff("eps"), "--epsilon eps", "eps"),
        ("att", "0 1 a a 0.5\n1\n", "weights", "a"),
    ],
    ids=range(6),
)
def test_a_file_that_its_tool_reads_in_a_surprising_way_gets_a_warning(
    suffix, text, message, accepted, load
):
    with pytest.warns(hardwire.HardwireWarning, match=message):
        assert load(suffix, text).accepts(accepted)


def test_commas_inside_symbols(load):
    text = dot('p -> q [label="ACK(V,f(V),0), RST"]')
    assert load("dot", text).alphabet == ("ACK(V,f(V),0)", "RST")
    assert load("dot", text, labels="literal").alphabet == ("ACK(V,f(V),0), RST",)


def test_acceptance_by_empty_stack(load):
    text = jff("a", kind="pda").replace("<final/>", "").replace("</read>", "</read><pop>Z</pop>")
    with pytest.warns(hardwire.HardwireWarning, match="--accept-by empty-stack"):
        machine = load("jff", text)
    assert machine == load("jff", text, accept_by="empty-stack")
    assert not load("jff", text, accept_by="final-state").accepts("a")
    assert [machine.accepts(string) for string in ("", "a", "aa")] == [False, True, False]


def test_the_alphabet_is_sorted_unless_given(load):
    assert load("jff", jff("b", "a")).alphabet == ("a", "b")
    assert load("jff", jff("b", "a"), alphabet='b " " a').alphabet == ("b", " ", "a")
    with pytest.raises(hardwire.HardwireError, match="the alphabet given lacks b"):
        load("jff", jff("b", "a"), alphabet=["a"])


ENTITY = '<!DOCTYPE s [<!ENTITY x SYSTEM "secret.txt">]>\n<structure>'


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("jff", jff(kind="turing"), "a Turing machine"),
        ("jff", jff(kind="grammar"), "no productions"),
        ("jff", jff(kind="mealy"), "a Mealy machine with no output"),
        ("jff", MODERN.replace("fsa", "moore"), "a JFLAP 8 machine with outputs"),
        ("jff", jff("&x;").replace("<structure>", ENTITY), ":2: a DOCTYPE is refused"),
        ("jff", jff("a")[:-20], ":6:.* bad XML"),
        ("jff", "", "bad XML"),
        ("jff", "<html/>", "not from JFLAP"),
        ("jff", jff("a", initial=""), "no start state(.|\n)*--start p"),
        ("jff", jff("a").replace("<to>1", "<to>2"), ":5: .*the id 2, which no state has"),
        ("jff", jff("a").replace('id="1"', 'id="0"'), ":4: .*no id of its own"),
        ("jff", jff("[a-zA-Z]"), ":5: .*misreads(.|\n)*--labels list"),
        ("jff", jff("[ -\uffee]"), "too many symbols"),
        ("jff", jff("a" * 200_000), ":5: too many states: 200,000"),
        ("jff", expression("a+"), "nothing to work on"),
        ("jff", expression("(a"), "bad pattern"),
        ("dot", dot("p -> [label=a]"), r":5:6: bad DOT: unexpected `\[`"),
        ("dot", "", "bad DOT: unexpected end"),
        ("dot", "graph { a -- b }", "undirected"),
        ("dot", "digraph {}", "no states"),
        ("dot", "digraph" + "{" * 3000 + "}" * 3000, "nested too deeply"),
        ("dot", dot("r -> q"), ":5: .*no label(.|\n)*--epsilon"),
        ("dot", dot('p -> q [label="a / 1"]'), ":5: .*a Mealy machine(.|\n)*--labels literal"),
        ("dot", 'digraph { p -> p [label="a:1.0"] }', "a Markov chain"),
        ("dot", dot('p -> q [label="a, Z -> aZ"]'), ":5: .*a pushdown move"),
        ("dot", dot("{%s} -> {%s}" % ((" ".join(map(str, range(1500))),) * 2)), "too many moves"),
        ("att", "0 1 a b\n1\n", ":1: this is a transducer"),
        ("att", "0 1 a a\nq1\n", ":2: expected a state's number"),
        ("att", "0 1\n0 a\n", ":2: expected a weight"),
        ("att", "0\n--\n0\n", ":2: a second machine"),
        ("att", "0 0 @_IDENTITY_SYMBOL_@\n", "wildcards"),
        ("att", "\n", "no states"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_the_place_and_cause(suffix, text, message, load):
    with pytest.raises(hardwire.HardwireError, match=rf"(?=\S*file\.{suffix}).*{message}"):
        load(suffix, text)


def test_every_command_takes_the_files_and_the_flags(cli, tmp_path):
    (tmp_path / "a.jff").write_text(jff("0,1", initial=""))
    (tmp_path / "b.att").write_text("0 1 0\n0 1 1\n1\n")
    flags = "--labels", "list", "--start", "p", "--alphabet", "1 0"
    assert cli("run", "a.jff", "1", "10", *flags) == (0, "accept\nreject\n", "")
    assert cli("verify", "a.jff", "b.att", "--max-length", 4, *flags)[0] == 0
    assert cli("compile", "a.jff", "-o", "net.safetensors", *flags)[0] == 0
    assert cli("convert", "a.jff", "-o", "a.DOT", *flags) == (0, "wrote a.DOT\n", "")
    for name in ("net.safetensors", "a.DOT"):
        assert hardwire.load(name).alphabet == ("1", "0")
    status, _, errors = cli("convert", "example:anbn", "-o", "anbn.jff")
    assert (status, "cannot hold counters" in errors) == (2, True)
    assert cli("convert", "example:anbn", "-o", "anbn.png")[0] == 2
    assert not list(tmp_path.glob("anbn.*"))


@pytest.mark.parametrize("blank", ["\xa0", "\u3000", "\u200b"], ids=ascii)
def test_every_blank_in_dot_is_a_blank(blank, tmp_path):
    text = "digraph { p [root=true]; é [shape=doublecircle]\n p -> é [label=a]\n é -> p [label=b] }"
    (tmp_path / "m.dot").write_text(text.replace(" -> ", f"{blank}->{blank}"), "utf-8")
    machine = hardwire.load(tmp_path / "m.dot")
    assert machine.states == ("p", "é")
    assert [machine.accepts(string) for string in ("a", "ab", "aba")] == [True, False, True]
