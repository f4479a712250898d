"""The report, driven in headless Chromium from file:// with the network off."""

import json
import random
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, product

import numpy as np
import pytest
import torch
from matplotlib.path import Path
from playwright.sync_api import sync_playwright

import hardwire
from hardwire.automata.semantics.engines import engine
from hardwire.base.strings import fence, parse_string
from hardwire.experiments.claims.instances import textbook_counter
from hardwire.render import margins
from hardwire.render import report as reporting
from hardwire.render.configurations import configuration, walks
from hardwire.render.margins import sample_margins
from hardwire.render.state_space import state_space
from hardwire.render.stepper import machine_data
from hardwire.render.tracing import Pair, trace
from hardwire.verify import Verdict, verify
from hardwire.verify.prover.nodes import NodeProver
from hardwire.verify.specification import Question

from support.common import ROOT, compiled, example
from support.drawing import AWKWARD, awkward_machine, needs_dot, ring
from support.rotating import ENDS_IN_1, rotating

pytestmark = needs_dot

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test if the page logs anything, throws, or asks for more than its own file."""
    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.endswith("/page.html") or faults.append(r.url[:80]))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def short_sample(monkeypatch):
    monkeypatch.setattr(reporting, "_SAMPLED_LENGTHS", (8, 8, 8))


def lit(page, kind="node"):
    return page.locator(f"#diagram .{kind}.on text").all_text_contents()


def test_stepping_through_a_counterexample(cli, page, tmp_path, short_sample):
    textbook_counter(4).save("net.pt")
    status, out, _ = cli(
        "report", "example:anbn", "net.pt", "-o", "page.html", "--method", "search"
    )
    assert (status, out) == (
        1,
        "refuted in float32: they differ on a a a a a b b b b b (length 10, a shortest)\n"
        "wrote page.html\n",
    )
    page.goto((tmp_path / "page.html").as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    assert "stock torch on this CPU" in page.inner_text(".verdict")
    assert "✗ wrong" in page.inner_text("#compare")

    page.click("#first")
    assert (lit(page)[0], lit(page, "edge")) == ("up", [])
    assert "✗" not in page.inner_text("#compare")
    page.click("#next")
    assert (lit(page)[0], lit(page, "edge")) == ("up", ["on a do n += 1"])
    page.locator("#tape span").nth(5).click()
    page.keyboard.press("ArrowRight")
    assert (lit(page)[0], page.inner_text("#position")) == ("down", "step 6 of 10")
    fill = page.locator("#diagram .node.on path").first.evaluate("e => getComputedStyle(e).fill")
    assert fill == "rgb(37, 99, 201)"

    page.fill("#typed", "a^3 b^3")
    assert page.inner_text("#outcome") == "The machine accepts this string."
    assert page.is_hidden("#stuck")
    page.fill("#typed", "aba")
    assert (lit(page), page.is_visible("#stuck")) == ([], True)
    page.fill("#typed", "abc")
    assert page.inner_text("#outcome").startswith("c is not a symbol")


# The least height in pixels of a line of the diagram's text, and the least scale of a picture.
SMALLEST = """() => [
    Math.min(...[...document.querySelectorAll("#diagram text")]
        .map(text => text.getAttribute("font-size") * text.getScreenCTM().a)),
    Math.min(1, ...[...document.images].filter(image => image.naturalWidth && !image.hidden)
        .map(image => image.width / image.naturalWidth))]"""


def test_a_trained_network_with_outputs_on_a_phone(page, tmp_path, monkeypatch):
    monkeypatch.setattr(margins, "_SECONDS", 0)
    machine = hardwire.parse(
        "moore odd\nalphabet 0 1\noutputs no yes\nstart p\noutput no p\noutput yes q\n"
        "p -> p on 0\np -> q on 1\nq -> q on 0\nq -> p on 1"
    )
    network = rotating(readout=[[-1], [1]], bias=[0, 0], head="class", outputs=["no", "yes"])
    options = {"strings": ["0^6"], "min_length": 5, "method": "enumerate", "max_length": 6}
    verdict = hardwire.report(machine, network, tmp_path / "page.html", **options).verdict
    assert "(length 5, a shortest among strings of length 5 or more)" in str(verdict)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "page.html").as_uri())

    label, scale = page.evaluate(SMALLEST)
    assert (label > 10, scale) == (True, 1)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator(".verdict dd").first.bounding_box()["width"] > 280
    facts = page.inner_text(".verdict")
    assert "none is shorter among strings of length 5 or more" in facts
    assert "Assumed outputs\nno, yes" in facts
    assert "seconds ran out" in page.inner_text("#cut")
    assert "The line joins the steps of the counterexample" in page.inner_text("#states")

    assert parse_string(page.input_value("#typed"), "01") == verdict.counterexample
    assert "✗ wrong" in page.inner_text("#compare")
    page.locator(".tab").last.click()
    assert page.input_value("#typed") == "0 0 0 0 0 0"
    assert "refuted by another string" in page.inner_text("#outcome")

    page.fill("#typed", "10")
    assert page.inner_text("#outcome") == "The machine outputs yes for this string."
    page.keyboard.press("Enter")
    assert page.inner_text("#position") == "step 0 of 2"
    for _ in range(3):
        page.keyboard.press("Enter")
    assert page.inner_text("#position") == "step 2 of 2"
    assert page.evaluate("document.activeElement.id") == "next"
    page.fill("#typed", "102")
    page.keyboard.press("Enter")
    assert (lit(page), page.inner_text("#tape"), page.inner_text("#compare")) == ([], "", "")
    assert page.is_hidden("#controls")


def test_the_stepper_shows_what_matters_of_each_kind_of_machine(page, tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "data_url", lambda draw: "data:,")
    monkeypatch.setattr(margins, "_SECONDS", 0)

    def show(name, network, string):
        pair = Pair(example(name), network)
        assumed = {"runtime": "if it passes `hardwire selftest`", "inputs": {"a": [0, 1]}}
        verdict = Verdict(verdict="unknown", min_length=0, max_length=0, dtype="", assumed=assumed)
        html = reporting.report(pair, verdict, [parse_string(string, pair.machine.alphabet)])
        (tmp_path / "page.html").write_text(html)
        page.goto((tmp_path / "page.html").as_uri())

    show("reber", compiled("reber"), "T S")
    assert page.inner_text(".verdict code") == "hardwire selftest"
    assert set(page.inner_text(".verdict")).isdisjoint('`{["')
    assert page.inner_text("#compare").count("S: 0.5, X: 0.5") == 2
    page.fill("#typed", "P V")
    assert "P: 0.5, V: 0.5" in page.inner_text("#compare")

    show("dyck2", compiled("dyck2"), '"[" "("^19')
    assert "depth 20" in page.inner_text("#compare")
    page.locator("#compare summary").first.click()
    assert page.locator(".deeper").first.inner_text() == "round^3 square"
    page.fill("#typed", "()^3")
    assert '("(" ")")^3' in page.inner_text("#outcome")
    page.fill("#typed", '("(" ")")^3 "["^17')
    assert "depth 17" in page.inner_text("#compare")

    network = compiled("anbn")
    show("anbn", network.cast(network.arithmetic("bfloat16")), "a^256 b^256")
    assert "256 + 1 rounds back to 256" in page.inner_text("#outcome")
    page.click("#parting")
    assert page.inner_text("#position") == "step 256 of 512"
    assert "256\t\n255.000" in page.inner_text("#compare .wrong")

    name = "flare/modular-arithmetic-simple"
    inputs = list(example(name).alphabet)
    box = hardwire.from_module(lambda tokens: -torch.ones(len(tokens)), inputs=inputs)
    show(name, box, "1")
    assert page.evaluate(SMALLEST)[0] > 10
    assert "black box" in page.inner_text("#inside")
    page.click("#fit")
    assert page.evaluate("(e => e.scrollWidth - e.clientWidth)($('diagram'))") == 0


def test_a_refutation_names_what_the_question_keeps_to():
    a, b = example("parity"), example("tomita1")
    verdict = verify(a, b, errors="false-rejects", within=example("tomita4"))
    assert "a shortest among false rejects within example:tomita4)" in str(verdict)
    assert "only false rejects within" in str(replace(verdict, shortest=False))


def test_a_family_of_brackets_is_written_as_it_is_typed():
    family = sample_margins(Pair(example("dyck2"), compiled("dyck2")), 2).families[0]
    assert parse_string(re.sub(r"\^(n|\(n.\d+\))", "^2", family), "()[]") == tuple("(())")


def test_a_lost_count_is_found_among_the_steps_left_out():
    network = compiled("anbn")
    pair = Pair(example("anbn"), network.cast(network.arithmetic("bfloat16")))
    assert "counter n leaves the machine's at step 256." in str(trace(pair, "a^900 b^9", 40))


def test_anchors_are_drawn_around_the_states_of_their_own_colour(monkeypatch):
    monkeypatch.setattr(NodeProver, "refine", lambda self: None)  # or many boxes would prove it
    verdict = verify(ENDS_IN_1, network := rotating(), min_length=1, method="prove")
    space = state_space(Pair(ENDS_IN_1, network), verdict, None)
    inside = np.array([Path(outline).contains_points(space.points) for _, outline in space.anchors])
    alike = np.equal.outer([state for state, _ in space.anchors], space.states)
    assert (inside & alike).any(0).mean() > 0.5
    assert not (inside & ~alike).any()


def test_names_stay_text(cli, page, tmp_path, short_sample):
    machine = awkward_machine()
    machine.save("names.machine")
    hardwire.compile(machine).save("<b>.pt")
    assert cli("report", "names.machine", "<b>.pt", "-o", "page.html")[0] == 0
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("h1 code").all_inner_texts() == ["<b>.pt", "<img src=x>"]
    assert "on every string of any length" in page.inner_text("h1")
    assert page.locator("#tape span").all_inner_texts() == ["start", *AWKWARD]
    assert page.locator("img").count() == 3
    for n, name in enumerate(AWKWARD):
        page.evaluate(f"go({n})")
        assert lit(page) == [name] == [page.locator("#compare td").first.inner_text()]


def test_the_pages_interpreter_agrees_with_ours(page):
    page.add_script_tag(path=ROOT / "render/machine.js")
    rng = random.Random(0)
    for name in ["tomita3", "decimal", "anbncn", "anb2n", "dyck2", "marked-palindrome", "json"]:
        machine = example(name)
        strings = [[machine.alphabet[n] for n in walk] for walk in walks(Question(machine), 12, 9)]
        strings += [rng.choices(machine.alphabet, k=5) for _ in range(6)]
        answers = page.evaluate(
            "([m, strings]) => strings.map(s => runMachine(m, s).map(r => r.machine.answer))",
            json.loads(json.dumps([machine_data(machine, {}), strings])),
        )
        expected = [[machine.accepts(s[:n]) for n in range(len(s) + 1)] for s in strings]
        assert [[answer == "accept" for answer in row] for row in answers] == expected


def guessing(rng, kind):
    """An NFA or a PDA with rival moves and empty ones. Its empty moves never grow the stack."""
    lines = [f"{kind} m", "alphabet a b", "states p q r", "start p" + " q" * (kind == "nfa")]
    tests = ["", "", " if empty", " if not empty", " if top == x", " if top != x"]
    actions = ["", " do pop", " do pop, push y", " do push x", " do push y, push x"]
    if kind == "nfa":
        tests = actions = [""]
    lines += ["depth 2"] * (kind == "pda" and rng.random() < 0.3)
    lines.append(f"accept {rng.choice('pqr')}{rng.choice(tests)}")
    for symbol in rng.choices(["a", "b", "eps"], [2, 2, 1], k=9):
        action = rng.choice(actions[:3] if symbol == "eps" else actions)
        lines.append(
            f"{rng.choice('pqr')} -> {rng.choice('pqr')} on {symbol}{rng.choice(tests)}{action}"
        )
    return hardwire.parse("\n".join(lines))


def test_the_pages_interpreter_agrees_with_ours_on_machines_that_choose(page):
    page.add_script_tag(path=ROOT / "render/machine.js")
    rng, strings, cases, expected = random.Random(0), list(product("ab", repeat=4)), [], []
    for kind in ["nfa", "pda", "pda"] * 12:
        question = Question(machine := guessing(rng, kind), runner=engine)
        cases.append(machine_data(machine, {}))
        for string in strings:
            for position in accumulate(string, question.step, initial=question.start):
                states, _, stack = configuration(question, position)
                accepts = question.expected(position) == (1,)
                expected.append([list(states), None if stack is None else list(stack), accepts])
    found = page.evaluate(
        """text => JSON.stringify(JSON.parse(text).flatMap(([m, s]) => runMachine(m, s))
            .map(({machine: m}) => [m.states, m.stack, m.answer === "accept"]))""",
        json.dumps(list(product(cases, strings))),
    )
    assert json.loads(found) == expected
    assert sum(len(states) > 1 and accepts for states, _, accepts in expected) > 100


def test_the_page_gives_up_on_empty_moves_that_push_for_ever(page):
    page.add_script_tag(path=ROOT / "render/machine.js")
    machine = hardwire.parse("pda m\nalphabet a\nstart p\naccept p\np -> p on eps do push x")
    run = "text => { try { runMachine(JSON.parse(text), []) } catch (e) { return e.message } }"
    assert "too many choices" in page.evaluate(run, json.dumps(machine_data(machine, {})))


@pytest.mark.parametrize("alphabet", ["abé(", "ab (^2", 'ab"('])
def test_the_page_reads_strings_as_we_do(alphabet, page):
    page.add_script_tag(path=ROOT / "render/machine.js")
    rng, parts = random.Random(0), ["a", " b", " ", "(", ")", "^2 ", "^0", '"("', '""', "é "]
    texts = ["".join(rng.choices(parts, k=rng.randrange(7))) for _ in range(300)]
    texts += [f"`{text}`" for text in texts]

    def ours(text):
        with suppress(hardwire.HardwireError):
            return list(parse_string(text, alphabet))

    read = "(m, t) => { try { return readString(m, t) } catch { return null } }"
    machine = {"alphabet": list(alphabet), "fence": fence(alphabet)}
    theirs = page.evaluate(f"([m, texts]) => texts.map(t => ({read})(m, t))", [machine, texts])
    assert theirs == list(map(ours, texts))


def test_the_margin_of_a_drifting_counter_falls_through_zero():
    drifting = sample_margins(Pair(example("anbn"), textbook_counter(6)), 64)
    assert min(drifting.least[:6]) > 0 > drifting.least[-1]
    assert drifting.lengths[-1] == 64
    assert min(sample_margins(Pair(example("anbn"), compiled("anbn")), 64).least) >= 2


def test_bad_input_leaves_no_page(cli, tmp_path):
    compiled("parity").save("net.pt")
    for arguments, cause in [
        (["example:parity", "net.pt", "-o", "net.pt"], "must end in .html"),
        (["example:parity", "net.pt", "-o", "no/page.html"], "cannot write"),
        (["example:anbn", "net.pt", "-o", "page.html"], "is not that of"),
        (["example:parity", "net.pt", "-o", "page.html", "--string", "2"], "not in the alphabet"),
    ]:
        status, _, error = cli("report", *arguments)
        assert status == 2
        assert cause in error
    assert [path.name for path in tmp_path.iterdir()] == ["net.pt"]


@pytest.mark.slow
def test_a_thousand_states_and_a_million_symbols_give_an_excerpt(page, tmp_path):
    pair = Pair(ring(1000), compiled("parity"), min_length=10**6)
    string = (*random.Random(0).choices("01", k=10**6), "1")
    string += ("1",) * pair.machine.accepts(string)
    string += ("1",) * (not pair.network.accepts(string))
    verdict = replace(verify(pair.machine, pair.network), counterexample=string, shortest=False)
    (tmp_path / "page.html").write_text(reporting.report(pair, verdict))
    assert (tmp_path / "page.html").stat().st_size < 2**20
    page.goto((tmp_path / "page.html").as_uri())
    assert "984 states" in page.text_content("#diagram")
    assert "Left out: 999," in page.inner_text("#caveats")
    assert lit(page) == [page.locator("#compare td").first.inner_text()]


@pytest.mark.slow
def test_a_million_symbols_on_a_stack_network_are_cut_and_say_so(page, tmp_path, short_sample):
    pair = Pair(example("dyck2"), compiled("dyck2"))
    verdict = verify(pair.machine, pair.network)
    verdict = replace(verdict, verdict="refuted", counterexample=("(",) * 10**6)
    (tmp_path / "page.html").write_text(reporting.report(pair, verdict))
    page.goto((tmp_path / "page.html").as_uri())
    assert page.inner_text("#outcome").startswith("Only the first 8,192 of 1,000,000 symbols")
    page.click("#last")
    assert page.inner_text("#position") == "step 8,192 of 1,000,000"
