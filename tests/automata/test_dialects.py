"""What each tool, and each author of a drawing, means by a label, a start and a weight."""

import pytest

import hardwire

from support.reading import assert_language, dot

LIST = {"labels": "list"}


def edge(label, more=""):
    return dot(f'p -> q [label="{label}"]; {more}')


def arrows(*labels, source="4", target="2"):
    return "".join(f'{source} -> {target} [label="{label}"];\n' for label in labels)


def fstdraw(*labels):
    start = '4 [label = "4", shape = circle, style = bold]'
    final = '2 [label = "2/0.25", shape = doublecircle, style = solid]'
    return f"digraph FST {{\n{final}\n{start}\n{arrows(*labels)}}}"


def foma(label):
    nodes = "node [shape=circle,style=filled] 0\nnode [shape=doublecircle,style=filled] 2"
    return f"digraph A {{\n{nodes}\n{arrows(label, source='0')}}}"


def hfst(label):
    nodes = 'node [shape=circle,style=filled]\nq0\nq1 [shape=doublecircle,label="q1/\\n1.50"]'
    return f"digraph H {{ charset = UTF8;\n{nodes}\n{arrows(label, source='q0', target='q1')}}}"


def pyformlang(*labels):
    nodes = "4 [is_start=True, is_final=False]; 2 [is_start=False, is_final=True, peripheries=2]"
    return f"digraph {{ {nodes}\n{arrows(*labels)}}}"


SAMPLE = 'x [shape=point]; y [shape=doublecircle]; x -> y; y -> y [label="a symbol"]'
LEARNED = edge("a,b").replace("in ", "__start0 ")
EMPTY = ["ε", "ϵ", "\u025b", "λ", "Λ", "eps", "EPS", "Epsilon", "lambda", "<eps>", "@0@"]

READ = [
    *(("dot", edge(e, "q -> q [label=b]"), {}, "b*") for e in [*EMPTY, r"\lambda", r"$\epsilon$"]),
    *(("att", f"0 1 {e} {e}\n1 1 b b\n1\n", {}, "b*") for e in EMPTY),
    ("dot", edge("λ"), {"alphabet": "λ"}, "λ"),
    ("dot", edge("ε, λ, ω"), {"epsilon": "λ"}, "[εω]?"),
    ("att", "0 1 ε ε\n1 2 @0@ @0@\n2\n", {}, "ε"),
    # lists
    *(("dot", edge(text), LIST, "[012]") for text in ["0-2", "0..2", "0|1|2", "0 1 2", "[0-2]"]),
    *(("dot", edge(text), LIST, "[ab]") for text in ["{a, b}", "a+b", "a or b", "a;b", "a:a, b"]),
    ("dot", edge("a|ε"), LIST, "a?"),
    ("dot", edge("a", 'q -> q [label="Σ"]'), LIST | {"alphabet": "a b"}, "a[ab]*"),
    ("dot", edge("a,b,c", 'q -> q [label="Σ - {a, b}"]'), LIST, "[abc]c*"),
    ("dot", edge("a,b", 'q -> q [label="not a"]'), LIST, "[ab]b*"),
    ("dot", edge("a", "p -> p [label=other]; q -> q [label=b]"), LIST, "b*ab*"),
    ("dot", edge("ab", 'q -> q [label="a, b"]'), LIST, "ab[ab]*"),
    ("dot", LEARNED, LIST, "[ab]"),
    ("dot", LEARNED.replace("; ", "; q -> p [label=a]; q -> r [label=b]"), {}, "[ab](a[ab])*"),
    ("dot", dot("p->q [key=0,label=a] p->q [key=1,label=b] p->q [key=0,label=c]"), {}, "[bc]"),
    ("dot", dot("p -> q [key=k, label=a]; p -> q [key=k, color=red]"), {}, "a"),
    # starts
    ("dot", edge("a", f"subgraph cluster_0 {{ label=Legend; {SAMPLE} }}"), {}, "a"),
    ("dot", edge("a", "subgraph cluster_key { q }"), {}, "a"),
    ("dot", edge("a", 'note [shape=none, label="all done"]; note -> q'), {"start": "p"}, "a"),
    ("dot", edge("a", "also [shape=point]; also -> q"), {}, "a?"),
    ("dot", 'digraph { p [style="state,initial"]; q [style=accepting]; p->q [label=a] }', {}, "a"),
    ("att", "1 2 b b\n0 1 a a\n2\n", {"start": "0"}, "ab"),
    ("att", "1 2 b b\n0 1 a a\n2\n", {"start": "1"}, "b"),
    ("att", "1\t0\tb\tb\n0\t1\ta\ta\n0\n", {}, "b(ab)*"),
    ("att", "3\t1\ta\n0\tInfinity\n1\n", {}, "a"),
    # the toolkits' drawings
    ("dot", pyformlang("\u025b", ",", "|"), {}, "[,|]?"),
    ("dot", fstdraw("a:a/0.5", ":::", "/://2", "<eps>:<eps>", "b:b/Infinity"), {}, "[a:/]?"),
    ("dot", fstdraw("a/1e-05", ",", "/", "<eps>/2"), {}, "[a,/]?"),
    ("dot", fstdraw("0:0", "7:7"), {"epsilon": "0"}, "7?"),
    ("dot", foma(r"a \"0\" 0 ,   ε\nb "), {}, "[a0, εb]?"),
    ("dot", hfst("a/0.50, ,,  , :, 0, 00 "), {}, "[a, :0]?"),
    # columns
    ("att", "0\t1\ta\ta\n1\t2\t\t\t0.5\n2\n", {}, "a"),
    ("att", "0\t1\ta\ta\n1\t2\t\t\n2\n", {}, "a"),
    ("att", "0\t1\ta\n1\t2\t\n2\t3\t\t0.5\n3\n", {}, "a"),
    ("att", "0\t1\ta\ta\n1\t0\t\t\n0\t\t\t\n", {}, "a?"),
    ("att", "0 1 a 2\n1 1 b\n1 1 c Infinity\n1 1.5\n", {}, "ab*"),
    ("att", "0 1 a 0.5\n1\n", {}, "a"),
    ("att", "0 1 a 2\n1\n", {"labels": "literal"}, "a"),
    ("att", "0 1 a\n0\n1 Infinity\n0 Infinity\n1\n", {}, "a"),
    ("att", "0 1 0\n1 0 1\n0\n", {}, "(01)*"),
    ("att", "0 1 0\n1 2 7\n2\n", {"epsilon": "<eps>"}, "07"),
]  # fmt: skip


@pytest.mark.parametrize(("suffix", "text", "reading", "pattern"), READ, ids=range(len(READ)))
def test_a_file_means_what_its_writer_meant(suffix, text, reading, pattern, load):
    machine = load(suffix, text, **reading)
    assert_language(machine, pattern)
    assert all(len(symbol) == 1 for symbol in machine.alphabet)


@pytest.mark.parametrize(
    ("suffix", "text", "alphabet"),
    [
        ("dot", edge("go on, SYN+ACK, f(x y), !go"), ("!go", "SYN+ACK", "f(x y)", "go on")),
        ("dot", edge("0, 1, 2, 10"), ("0", "1", "10", "2")),
        ("dot", edge("0-9, lambda", r'alphabet="lambda \"0-9\""'), ("lambda", "0-9")),
        ("dot", pyformlang("a,b", "0-9"), ("0-9", "a,b")),
        ("att", "0\t1\ta b\ta b\n0\t1\tc@_SPACE_@d\tc@_SPACE_@d\n1\n", ("a b", "c d")),
    ],
    ids=range(5),
)  # fmt: skip
def test_longer_symbols_stay_whole(suffix, text, alphabet, load):
    assert load(suffix, text).alphabet == alphabet


SHORTHANDS = ["Σ", "any", "else", "*", "0-9", "10..20", "0|1", "a b", "[^a]", "¬a", "{a,b}", "aa"]
REFUSED = [
    *(("dot", edge(s, "q -> q [label=a]"), ":5: .*--labels list") for s in SHORTHANDS),
    *(("dot", edge(s), "--labels literal") for s in ["a*", "(a|b)", "a, ..., z", "a:b"]),
    ("dot", LEARNED, "one symbol, or 2 symbols.*--labels"),
    ("dot", edge("ε, ω"), "--epsilon ε"),
    ("dot", edge("a", 'note [shape=none, label="all done"]; note -> q'), "--start"),
    ("dot", edge("a", f"subgraph cluster_help {{ {SAMPLE} }}"), "--start"),
    ("dot", "digraph { p [root=true]; q [color=green]; p -> q -> r [label=a] }", "differ in shape"),
    ("dot", pyformlang("a -> [b]"), "a Mealy machine"),
    ("dot", fstdraw("a:a", "a:b/0.5"), "a transducer: it reads a and writes b"),
    ("dot", fstdraw("0:0", "7:7"), "--epsilon 0"),
    ("dot", foma("a <a:b> "), "a transducer"),
    ("dot", foma("a @ "), "wildcards"),
    ("dot", hfst("a:b/0.50 "), "a transducer"),
    ("dot", hfst("?? "), "wildcards"),
    ("dot", hfst("a, " * 21 + " "), "cut this label short"),
    ("att", "1 2 b b\n0 1 a a\n2\n", "--start 1 or --start 0"),
    ("att", "2 0 b b\n1 2 a a\n0 1 a a\n1\n", "--start 2 or --start 0"),
    ("att", "0 1 0 0\n1 2 7 7\n2\n", ":1: .*--epsilon 0"),
    ("att", "0 1 1\n0 1 0\n0 2 0\n1\n", ":2: .*--epsilon 0"),
    ("att", "0 1 \u025b\n1 2 \u0283\n2\n", "--epsilon \u025b"),
    ("att", "0 1 a 2\n1\n", "a transducer.*--labels literal"),
    ("att", "0\t1\t\ta\t0.5\n1\n", "a transducer"),
    ("att", "0 1 <rho>\n1\n", "wildcards"),
    ("att", "0 1 a a nan\n1\n", "expected a weight"),
]


@pytest.mark.parametrize(("suffix", "text", "message"), REFUSED, ids=range(len(REFUSED)))
def test_what_may_mean_two_things_is_refused(suffix, text, message, load):
    with pytest.raises(hardwire.HardwireError, match=f"(?s){message}"):
        load(suffix, text)


@pytest.mark.parametrize("alphabet", ["0 7", "0 lambda", "ε ω", "\u025b Σ", '"0-9" "0|1"', "a aa"])
@pytest.mark.parametrize("empty", ["", "q -> p on eps"])
@pytest.mark.parametrize("suffix", ["att", "dot"])
def test_our_own_files_leave_no_doubt(alphabet, empty, suffix, tmp_path):
    machine = hardwire.parse(
        f"nfa m\nalphabet {alphabet}\nstart p\naccept q\np -> q on any\n{empty}"
    )
    machine.save(tmp_path / f"m.{suffix}")
    read = hardwire.load(tmp_path / f"m.{suffix}")
    assert sorted(str(move.symbol) for move in read.moves) == sorted(
        str(move.symbol) for move in machine.moves
    )
