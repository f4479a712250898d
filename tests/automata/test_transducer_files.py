"""Moore and Mealy machines in other tools' files and objects."""

import random

import pytest
from aalpy.utils import generate_random_deterministic_automata, load_automaton_from_file

import hardwire
from hardwire.automata.analysis.regular import shortest_difference
from hardwire.base.names import quote

from support.common import strings_up_to
from support.transducers import MEMORIES, random_transducer

pytestmark = pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")
MARKED = "__start0 [shape=none]; __start0 -> p;"


def loaded(folder, name, text, **reading):
    (folder / name).write_text(text, "utf-8")
    return hardwire.load(folder / name, **reading)


@pytest.mark.parametrize("emits", [False, True])
@pytest.mark.parametrize("memory", MEMORIES)
def test_outputs_survive_each_format_or_it_refuses(memory, emits, tmp_path):
    def through(suffix):
        machine.save(tmp_path / f"m.{suffix}")
        return hardwire.load(tmp_path / f"m.{suffix}")

    for seed in (1, 2):
        naive = random_transducer(memory, emits, seed)
        machine, strings = hardwire.parse(naive.text), strings_up_to(naive.alphabet, 3)
        assert through("dot").outputs == machine.outputs
        forms = [lambda: through("dot")]
        finite = [lambda: through("jff"), lambda m=machine: hardwire.from_automaton(m.to_aalpy())]
        refused = [lambda: through("att"), machine.to_automata_lib]
        (forms if machine.is_finite else refused).extend(finite)
        for form in forms if any(map(naive.output, strings)) else ():
            assert list(map(form().output, strings)) == list(map(naive.output, strings))
        for form in refused:
            with pytest.raises(hardwire.HardwireError, match="cannot hold"):
                form()


@pytest.mark.parametrize("kind", ["moore", "mealy"])
def test_aalpy_agrees_by_object_and_by_file(kind, tmp_path):
    random.seed(0)
    theirs = generate_random_deterministic_automata(kind, 6, 3, 3)
    theirs.save(tmp_path / "theirs")
    ours = hardwire.load(tmp_path / "theirs.dot")
    assert (ours.kind, ours.outputs) == (kind, ("o1", "o2", "o3"))
    ours.save(tmp_path / "ours.dot")
    copies = [ours.to_aalpy(), load_automaton_from_file(tmp_path / "ours.dot", kind)]
    for string in strings_up_to(ours.alphabet, 4)[1:]:
        outputs = {m.execute_sequence(m.initial_state, string)[-1] for m in (theirs, *copies)}
        assert outputs == {ours.output(string)} == {hardwire.from_automaton(theirs).output(string)}


@pytest.mark.parametrize(
    "odd", ["a/b", " x", "a / b", "a|b", "a,b", "x, y/z", '"', "\\n", "[", "<", "ε"]
)
@pytest.mark.parametrize("body", ["output {0} p\np -> p on {0} a", "p -> p on {0} do emit {0}"])
def test_odd_names_survive_a_drawing(body, odd, tmp_path):
    kind = "moore" if "output" in body else "mealy"
    for symbol in (quote(odd), "b"):
        text = f"{kind} m\nalphabet a {symbol}\noutputs z {quote(odd)}\nstart p\n"
        text += body.replace("on {0}", f"on {symbol}").format(quote(odd))
        (machine := hardwire.parse(text)).save(tmp_path / "m.dot")
        copy = hardwire.load(tmp_path / "m.dot")
        assert (copy.alphabet, copy.outputs) == (machine.alphabet, machine.outputs)
        assert shortest_difference(machine, copy) is None


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        (MARKED + 'p -> p [label="SYN+ACK(V,0)/RST(0,1)"]', {"SYN+ACK(V,0)": "RST(0,1)"}),
        (MARKED + 'p -> p [label="GET /x / 200 / OK"]', {"GET /x": "200 / OK"}),
        (MARKED + "p -> p [label=<a | b<br />x / y>]", {"a": "x / y", "b": "x / y"}),
        (MARKED + 'p -> p [label="a/10"]; p -> p [label="b/9"]', {"b": "9", "a": "10"}),
        ('start -> p; p -> p [label="a/0, b/1"]', {"a": "0", "b": "1"}),
        ('start -> p; p -> p [label="a, b / 0\\nc / 1"]', {"a": "0", "b": "0", "c": "1"}),
        ('start -> p; p -> p [label="a/0"]; p -> p [label="b/"]', {"a": "0", "b": None}),
        (MARKED + 'p [label="0 / x"]; q [label="1 / y"]; p -> q [label=a]', {"": "x", "a": "y"}),
        (MARKED + 'p [label="{p|x}", shape=record]; p -> p [label=a]', {"": "x", "a": "x"}),
    ],
)
def test_drawings_as_people_and_tools_make_them(text, outputs, tmp_path):
    machine = loaded(tmp_path, "m.dot", f"digraph {{ {text} }}")
    assert {symbol: machine.output([symbol] * bool(symbol)) for symbol in outputs} == outputs
    assert machine.outputs == tuple(filter(None, dict.fromkeys(outputs.values())))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MARKED + 'p -> p [label="a/0"];\np -> p [label="a/1"]', "two moves can both apply"),
        (MARKED + '\np -> p [label="a/0,b/1"]', ":2: .*2 inputs with their outputs"),
        ('start -> p;\np -> p [label="ε/0"]', ":2: .*cannot move without reading"),
        ('start -> p;\np -> p [label="a/0\\nb"]', ":2: .*expected input / output"),
    ],
)
def test_a_doubtful_drawing_is_refused(text, message, tmp_path):
    with pytest.raises(hardwire.HardwireError, match=message):
        loaded(tmp_path, "m.dot", f"digraph {{ {text} }}")
