import json
import runpy

import pytest
from msgspec.structs import replace

from hardwire.experiments.claims import instances, missing
from hardwire.experiments.claims.counters import extract
from hardwire.experiments.claims.reading import SURVEY, read_claims
from hardwire.experiments.claims.running import run_claim
from hardwire.experiments.claims.saturation import finite_machine
from hardwire.networks.metadata import Attention
from hardwire.verify import check_proof, verify

from support.common import ROOT, compiled, example, strings_up_to

ONE_B = str(SURVEY.with_name("one-b.machine"))


def on(*names, **keys):
    return {"machines": tuple(f"example:{name}" for name in names), **keys}


# For each claim that ships: what makes it small, and what then makes it false.
CASES = {
    "rnn-regular": (on("tomita3", random_dfas=1), on("anbn")),
    "rnn-finite-state": ({"units": 4, "seeds": 1}, {"gain": 0.5}),
    "lstm-skcm": (on("dyck1", random_skcms=1), {"max_units": 5}),
    "lstm-counts": ({}, {"targets": ("gru",), "length": "all"}),
    "rnn-cannot-count": (on("anbn", seeds=1), on("parity")),
    "lstm-counter-machine": (on("anbn", seeds=1, length=40), {"gain": 2.0**-6}),
    "lstm-always-counter-machine": ({"length": 40}, on("anbn", gain=2.0**-6)),
    "lstm-cannot-nest": (on("dyck2", units=8, seeds=1), on("dyck1")),
    "cnn-local": ({}, {"machines": (ONE_B,)}),
    "cnn-one-b": ({}, on("tomita4")),
    "transformer-ignores-order": (on("tomita2", seeds=1), on("flare/majority", length=100)),
    "transformer-counts": ({}, on("dyck1", length="all")),
    "stack-rnn-dyck": (on("dyck2"), on("anbncn")),
    "growth-rnn": (on("tomita3"), on("anbn", targets=("lstm",))),
    "growth-lstm": (on("anbn"), on("dyck2", targets=("stack-rnn",))),
    "growth-stack-rnn": (on("dyck2"), on("anbn")),
    "finite-gain": ({"gains": (6,), "dtypes": ("float32",)}, {"length": 10}),
    "finite-precision": ({"gains": (128,), "dtypes": ("bfloat16",)}, {"dtypes": ("float64",)}),
    "high-gain": ({}, {"gains": (4,)}),
    "mamba-star-free": (on("tomita2"), on("parity")),
    "mamba-loses-parity": ({"seeds": 1}, {"length": 6}),
    "delta-rule-s5": (on("parity"), {"max_units": 1}),
    "textbook-keys": (on("parity", length=2000), on("tomita1")),
}
NEED_TRANSFORMERS = {"mamba-loses-parity", "textbook-keys"}  # which is slow to import


@pytest.fixture(scope="module")
def survey():
    return {claim.name: claim for claim in read_claims()}


def test_every_claim_has_a_case(survey):
    assert list(survey) == list(CASES)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in NEED_TRANSFORMERS)) for n in CASES]
)
def test_a_claim_comes_out_as_stated_and_can_fail(survey, name):
    small, false = CASES[name]
    claim = replace(survey[name], **small)
    assert run_claim(claim).as_stated
    result = run_claim(replace(claim, **false))
    assert result.outcome == ("holds" if claim.expect == "fails" else "fails")
    assert not result.as_stated


def test_a_saturated_gru_that_holds_its_units_has_a_proof_that_z3_accepts(tmp_path):
    network = instances.random_network("gru", ("a", "b"), 3, 0)
    machine = finite_machine(network := instances.amplified(network, instances.SATURATING))
    assert verify(machine, network, method="prove", proof=tmp_path / "proof").max_length is None
    assert check_proof(tmp_path / "proof", machine, network, z3=True)


def test_a_network_that_sees_order_contradicts_the_claim_that_none_does(survey, monkeypatch):
    drawn = instances.random_network

    def masked(*arguments):
        return drawn(*arguments).rewired(attention=Attention(1, True))

    monkeypatch.setattr(missing.instances, "random_network", masked)
    assert run_claim(survey["transformer-ignores-order"]).outcome == "fails"


@pytest.mark.parametrize("name", ["anbn", "dyck1"])
def test_an_extracted_counter_machine_has_the_language_that_was_compiled(name):
    machine, _ = extract(compiled(name))
    assert verify(example(name), machine, max_length=9).verdict == "checked"
    first, second = machine.alphabet
    for n in (30, 31, 32):
        assert machine.accepts([first] * 31 + [second] * n) == (n == 31)


def test_the_comparer_really_compares():
    network = instances.amplified(instances.comparer(), instances.SATURATING)
    for string in strings_up_to("ab", 3):
        assert network.accepts((*string, "b")) == (string.count("a") > string.count("b"))


def test_the_length_by_which_a_network_must_err(survey):
    claim = replace(survey["lstm-cannot-nest"], **on("dyck2", units=1, seeds=0))
    # One cell has at most 2 (2k + 3) + 1 configurations after k brackets: 27 < 2^5, but 23 > 2^4.
    assert "errs by length 10," in run_claim(claim).findings[0].detail
    assert run_claim(replace(claim, length=9)).outcome == "unknown"


@pytest.fixture
def claims(cli, tmp_path):
    def run(text, *options):
        (tmp_path / "mine").mkdir(exist_ok=True)
        (tmp_path / "mine/claims.toml").write_text(text)
        return cli("claims", "mine/claims.toml", *options)

    return run


def test_a_false_claim_exits_1_with_its_counterexample(claims, tmp_path):
    (tmp_path / "mine").mkdir()
    example("tomita1").save(tmp_path / "mine/ones.machine")
    compiled("parity").save(tmp_path / "mine/net.safetensors")
    true = '[[claim]]\nmachines = ["ones.machine"]\ntargets = ["gru"]\nmax_units = 2\n'
    false = '[[claim]]\nmachines = ["ones.machine"]\nnetworks = ["net.safetensors"]\n'
    assert claims(true)[0] == claims(true + false + 'expect = "fails"')[0] == 0
    status, out, _ = claims(true + false)
    assert status == 1
    assert 'it wrongly rejects "" (length 0, a shortest)' in out
    assert out.endswith("1 of 2 came out as stated\n")
    result = json.loads(claims(true + false, "--only", "claim-2", "--json")[1])
    assert (result["outcome"], result["findings"][0]["counterexample"]) == ("fails", [])


@pytest.mark.parametrize(
    "keys",
    [
        'machines = ["example:dyck2"]\ntargets = ["relu"]',  # not implemented
        'machines = ["example:anbn"]\ntargets = ["srnn"]\nlength = 4',  # possible to any one length
        'machines = ["example:anbn"]',  # proved, but not for all lengths
    ],
)
def test_what_is_neither_shown_nor_refuted_exits_3(claims, keys):
    assert claims(f"[[claim]]\n{keys}")[0] == 3


@pytest.mark.slow
def test_a_claim_past_what_the_dtype_counts_is_refuted(claims):
    status, out, _ = claims(
        '[[claim]]\nmachines = ["example:anbn"]\ndtype = "bfloat16"\nlength = 600'
    )
    assert status == 1
    assert "in bfloat16 it wrongly" in out


def test_running_out_of_time_is_never_as_stated(cli):
    status, out, _ = cli("claims", "--only", "lstm-always-counter-machine", "--time", 0)
    assert status == 3
    assert "the 0 seconds ran out" in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected [[claim]] tables"),
        ("[claim]\nname = 'x'", "expected [[claim]] tables"),
        ("claim = [1]", "claim 1: Expected `object`"),
        ("[[claim]]\nname = x", "line 2"),
        ("[[claim]]\nunit = 3", "claim 1: Object contains unknown field `unit`"),
        ("[[claim]]\ncheck = 'recognizes'", "must be one of: recognises, misses"),
        ("[[claim]]\nlength = -1", "$.length"),
        ("[[claim]]\ntargets = ['lsmt']", "did you mean lstm?"),
        ("[[claim]]\nmachines = ['gone.machine']", "gone.machine: cannot read"),
        ("[[claim]]\nname = 'x'\n[[claim]]\nname = 'x'", "claim 2: an earlier claim"),
        ("[[claim]]\ntargets = ['lstm']", "nothing to run"),
    ],
)
def test_a_bad_file_exits_2(claims, text, message):
    status, out, err = claims(text)
    assert (status, out) == (2, "")
    assert message in err


def test_the_manual_shows_a_file_that_runs(claims):
    text = (ROOT / "docs/claims.md").read_text("utf-8").split("```toml\n")[1].split("```")[0]
    assert claims(text)[0] == 0


@pytest.mark.slow
def test_the_survey_comes_out_as_its_page_says(survey):
    results = [run_claim(claim) for claim in survey.values()]
    assert all(result.as_stated for result in results)
    table = runpy.run_path(ROOT / "docs/claims.py")["survey"](results)
    assert table in (ROOT / "docs/claims.md").read_text("utf-8")


@pytest.mark.parametrize(
    "keys",
    [
        'check = "growth"\ngrowth = "constant"\ntargets = ["srnn"]',
        'check = "finite-state"\nseeds = 0\ntargets = ["gru"]',
        'check = "counter-machine"\nlength = 5',
    ],
)
def test_a_machine_that_does_not_compile_is_unknown_and_the_rest_still_run(keys, cli, tmp_path):
    machines = 'machines = ["example:dyck2", "example:tomita1"]'
    (tmp_path / "c.toml").write_text(f"[[claim]]\n{machines}\n{keys}")
    status, out, _ = cli("claims", "c.toml", "--json")
    assert (status, [f["holds"] for f in json.loads(out)["findings"]]) == (3, [None, True])


def test_a_missing_network_shows_before_any_claim_is_run(cli, tmp_path):
    claim = '[[claim]]\nmachines = ["example:parity"]\n'
    (tmp_path / "c.toml").write_text(f'{claim}{claim}networks = ["none.pt"]')
    status, out, error = cli("claims", "c.toml")
    assert (status, out, "none.pt: cannot read" in error) == (2, "", True)
