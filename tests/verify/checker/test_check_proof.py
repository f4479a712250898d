"""Proof files, and above all the ones that must be rejected."""

import copy
import json
import random
from pathlib import Path

import pytest
import z3

import hardwire
from hardwire.experiments.claims.instances import textbook_counter
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.rules import invariant as check
from hardwire.verify.proofs import machine_digest, network_digest

from support.common import ROOT, compiled, edited, example, slow


@pytest.fixture
def proof(tmp_path):
    def write(machine, network, **options):
        assert verify(machine, network, proof=tmp_path / "p.json", **options).verdict == "proved"
        return tmp_path / "p.json"

    return write


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("tomita3", "bfloat16"),
        ("anbn", "float32"),
        ("dyck1", "real"),
        ("parity", "float64"),
        ("dyck2", "float32"),
        slow("marked-palindrome", "real"),
    ],
)
def test_the_checker_and_z3_agree(name, dtype, cli):
    cli("compile", f"example:{name}", "-o", "n.safetensors", "--no-proof")
    files = f"example:{name}", "n.safetensors"
    status, first, _ = cli("verify", *files, "--dtype", dtype, "--proof", "p", "--json")
    assert status == 0
    flags = "--dtype", dtype, "--z3", "--smt-lib", "o.smt2"
    status, second, _ = cli("check-proof", "p", *files, *flags, "--json")
    assert status == 0
    assert all(
        json.loads(first)[key] == json.loads(second)[key]
        for key in ("verdict", "max_length", "dtype")
    )
    context = z3.Context()
    answers = z3.Z3_eval_smtlib2_string(context.ref(), Path("o.smt2").read_text()).split()
    assert set(answers) == {"unsat"}
    assert json.loads(second)["detail"] == f"z3 agrees on all {len(answers)} obligations"


def test_z3_confirms_a_drift_bound(proof):
    path = proof(example("anbn"), textbook_counter(10), max_length=50)
    assert check_proof(path, example("anbn"), textbook_counter(10), z3=True).max_length >= 50


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/frozen").glob("proof-*")), ids=lambda p: p.name
)
def test_frozen_proofs_still_check(path):
    name = path.stem.split("-")[2]
    machine, network = (
        path.with_name(n) for n in (f"machine-1-{name}.machine", f"network-1-{name}.safetensors")
    )
    assert check_proof(path, hardwire.load(machine), hardwire.load(network)).verdict == "proved"


@pytest.mark.parametrize(
    ("made", "gap"),
    [
        (["--min-length", "2"], "does not cover lengths 0 to 1,000,000"),
        (["--dtype", "float16"], "not for float32"),
        (["--dtype", "real"], "not for float32"),
        (["--errors", "false-accepts"], "rules out only false-accepts"),
        (["--within", "example:tomita1"], "leaves out 0"),
    ],
)
def test_a_proof_of_less_than_was_asked_is_unknown(made, gap, cli):
    compiled("parity").save("n.safetensors")
    files = "example:parity", "n.safetensors"
    assert cli("verify", *files, "--proof", "whole")[0] == 0
    status, claim, _ = cli("verify", *files, "--proof", "p", *made)
    assert status == 0
    status, out, _ = cli("check-proof", "p", *files)
    assert (status, gap in out) == (3, True)
    assert claim.split(": ")[1][:35] in out
    assert cli("check-proof", "p", *files, *made)[0] == 0
    assert cli("check-proof", "whole", *files, *made)[0] == (3 if "--dtype" in made else 0)


def test_a_proof_of_the_empty_string_alone_does_not_pass_a_wrong_network(proof):
    machine, network = example("tomita1"), compiled("tomita2")
    path = proof(machine, network, max_length=0)
    verdict = check_proof(path, machine, network)
    assert (verdict.verdict, verdict.min_length, verdict.max_length) == ("unknown", 0, 0)
    assert check_proof(path, machine, network, max_length=0)
    assert not check_proof(path, machine, network, max_length=1)


def test_a_proof_with_a_wider_tolerance_is_of_less(proof):
    machine = hardwire.ngram("a b\nb", order=2)
    network = hardwire.compile(machine)
    path = proof(machine, network, tolerance=0.5)
    assert "tolerance is over 1e-05" in check_proof(path, machine, network).detail
    assert not check_proof(path, machine, network, tolerance=0.4)
    assert check_proof(path, machine, network, tolerance=0.6)


def test_a_proof_is_bound_to_its_machine_and_weights(proof):
    path = proof(example("parity"), compiled("parity"))
    relaid = hardwire.parse(
        "# the same machine\n" + str(example("parity")).replace("parity", "other")
    )
    assert check_proof(path, relaid, compiled("parity"))
    with pytest.raises(hardwire.HardwireError, match="another machine"):
        check_proof(path, example("tomita5"), compiled("parity"))
    with pytest.raises(hardwire.HardwireError, match="other weights"):
        check_proof(path, example("parity"), compiled("tomita5"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[: len(text) // 2], "not a whole proof"),
        (lambda text: "[" * 10**5, "not a whole proof"),
        (lambda text: text.replace('"hardwire_proof":1', '"hardwire_proof":2'), "format 2"),
    ],
)
def test_damaged_files(damage, cause, proof, cli):
    path = proof(example("parity"), compiled("parity"))
    path.write_text(damage(path.read_text()))
    compiled("parity").save("n.safetensors")
    status, out, err = cli("check-proof", path, "example:parity", "n.safetensors")
    assert (status, out) == (2, "")
    assert cause in err


def omit_the_last_node(invariant):
    invariant["nodes"].pop()
    for node in invariant["nodes"]:
        for edge in node[6]:
            edge[2] = [target for target in edge[2] if target < len(invariant["nodes"])]


def put(*path):
    def edit(part):
        for key in path[:-2]:
            part = part[key]
        part[path[-2]] = path[-1]

    return edit


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("tomita5", omit_the_last_node, "successor of state .* is not listed"),
        ("parity", put("nodes", []), "no nodes"),
        ("parity", put("nodes", 1, 6, []), "an edge is missing"),
        ("parity", put("nodes", 1, 1, 5), "lengths do not add up"),
        ("parity", put("nodes", 3, 2, True), "lengths do not add up"),
        ("parity", put("nodes", 0, 1, 1), "does not hold the start"),
        ("parity", put("nodes", 0, 4, [0.5] * 5), "does not hold the start"),
        ("parity", put("nodes", 0, 6, 0, 2, [3]), "may leave the invariant|is not listed"),
        ("parity", put("nodes", 0, 6, 0, 2, [99]), "a node is missing"),
        ("parity", put("rest", 0, [-1] * 5), "the output may be wrong"),
        ("parity", put("doomed", ["odd"]), "a doomed state accepts"),
        ("parity", put("doomed", ["even"]), "a way out"),
        ("anbn", put("max_length", 2**24), "outgrow the dtype"),
        ("anbn", put("max_length", None), "for ever"),
        ("anbn", put("links", 0, "offset", 0), "does not hold the start"),
        ("anbn", put("links", 0, "slope", 1.01), "drift|leave the invariant"),
        ("anbn", put("nodes", 0, 6, 0, 0, [[1, 2]]), "stride"),
        ("anbn", put("views", 1, 0, 0, 2, [[1, -1]]), "sign of a counter"),
        ("dyck2", put("kinds", 1, 3, []), "may not lie on"),
        ("dyck2", put("kinds", 0, 3, []), "not the empty stack"),
        ("dyck2", put("kinds", 1, 0, ["other"]), "is not listed"),
        ("dyck2", put("kinds", 1, 2, [0, 0, 0, 0]), "leave the invariant"),
    ],
)
def test_edited_proofs(name, edit, cause, proof):
    path = proof(example(name), compiled(name))
    certificate = json.loads(path.read_text())
    edit(certificate["invariant"])
    path.write_text(json.dumps(certificate))
    with pytest.raises(hardwire.HardwireError, match=cause):
        check_proof(path, example(name), compiled(name))


def scaled(name, factor):
    def edit(tensors):
        tensors[name] *= factor

    return edit


WRONG = [
    ("tomita3", scaled("rnn.weight_hh_l0", 0.5)),
    ("anbn", scaled("rnn.bias_ih_l0", 1 / 128)),
    ("dyck2", scaled("stack.value.weight", 0)),
]


def forged(path, machine, network):
    certificate = json.loads(path.read_text())
    return certificate | {"machine": machine_digest(machine), "network": network_digest(network)}


def perturb(part, rng):
    key = rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
    if isinstance(part[key], list | dict) and part[key] and rng.random() < 0.95:
        perturb(part[key], rng)
    elif isinstance(part[key], list):
        part[key] = part[key][1:]
    elif key not in ("min_length", "max_length"):
        part[key] = rng.choice([0, 1, 2, -1, 0.5, True, 1e308, -1e308, 10**30, None, "q"])


@pytest.mark.parametrize(("name", "fault"), WRONG)
def test_no_forgery_proves_a_wrong_network(name, fault, proof):
    machine, network, rng = example(name), edited(compiled(name), fault), random.Random(name)
    assert verify(machine, network, method="enumerate").verdict == "refuted"
    path = proof(machine, compiled(name))
    original = forged(path, machine, network)
    for edits in [0, *(1, 1, 3) * 50]:
        certificate = copy.deepcopy(original)
        for _ in range(edits):
            perturb(certificate["invariant"], rng)
        path.write_text(json.dumps(certificate))
        with pytest.raises(hardwire.HardwireError, match="rejected"):
            check_proof(path, machine, network)


@pytest.mark.parametrize(("name", "fault"), WRONG)
def test_z3_catches_what_a_broken_checker_lets_through(name, fault, proof, monkeypatch):
    machine, network = example(name), edited(compiled(name), fault)
    path = proof(machine, compiled(name))
    path.write_text(json.dumps(forged(path, machine, network)))
    monkeypatch.setattr(check.NodeChecker, "check", lambda _: None)
    with pytest.raises(hardwire.HardwireError, match="z3 denies"):
        check_proof(path, machine, network, z3=True)


def test_a_solver_that_gives_up_is_unknown(proof, monkeypatch):
    path = proof(example("parity"), compiled("parity"))
    monkeypatch.setattr(z3.Solver, "check", lambda _: z3.unknown)
    assert check_proof(path, example("parity"), compiled("parity"), z3=True).verdict == "unknown"
    assert verify(example("anbn"), compiled("anbn"), dtype="real").verdict == "unknown"


def test_compile_says_how_far_it_is_proved(cli):
    out = cli("compile", "example:anbn", "--dtype", "bfloat16", "-o", "n.pt")[1]
    assert out.splitlines()[-1] == "proved in bfloat16 for lengths 0 to 255"
    assert "proved" not in cli("compile", "example:anbn", "--no-proof", "-o", "n.pt")[1]


def test_no_proof_file_without_a_proof(cli):
    compiled("parity").save("n.safetensors")
    assert cli("verify", "example:tomita5", "n.safetensors", "--proof", "p")[0] == 1
    assert not Path("p").exists()
