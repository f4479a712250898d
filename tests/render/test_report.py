"""The report, driven in headless Chromium from file:// with the network off."""

import json
import random
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, product

import pytest
from playwright.sync_api import sync_playwright

import hardwire
from hardwire.automata.semantics.engines import engine
from hardwire.base.strings import fence, parse_string
from hardwire.experiments.claims.instances import textbook_counter
from hardwire.render import report as reporting
from hardwire.render.configurations import configuration, walks
from hardwire.render.margins import sample_margins
from hardwire.render.stepper import machine_data
from hardwire.render.tracing import Pair
from hardwire.verify import verify
from hardwire.verify.specification import Question

from support.common import ROOT, compiled, example
from support.drawing import AWKWARD, awkward_machine, needs_dot, ring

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
