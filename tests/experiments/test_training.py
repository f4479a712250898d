"""`train`."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import hardwire
from hardwire.base.progress import reporting
from hardwire.experiments.generating import generate
from hardwire.experiments.training.dataset import Teacher, batches
from hardwire.experiments.training.driver import MachineData, train
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.experiments.training.learner import Learner
from hardwire.experiments.training.run import Schedule
from hardwire.verify import verify

from support.common import ROOT, compiled, edited, example

CPU = torch.device("cpu")
DESIGNS = [
    Design("srnn"),
    Design("relu", layers=2),
    Design("gru", bidirectional=True),
    Design("lstm", layers=2, bidirectional=True),
    Design("stack-rnn", stack_width=2),
    Design("joulin-stack"),
    Design("grefenstette-stack"),
    Design("cnn", window=2),
    Design("feedforward", layers=2),
    Design("transformer", attention_heads=2),
    Design("transformer", layers=2, bidirectional=True),
]
STRINGS = [(), ("a",), ("b", "a"), ("a", "a", "b", "b"), ("a", "b")]
COIN = "pdfa c\nalphabet a b\nstart q\nq -> q on a with 0.7\nq -> q on b with 0.2\nstop q with 0.1"
QUICK = ["--count", 40, "--max-length", 5, "--hidden", 4]


def batch_for(network, strings=STRINGS):
    lessons = Teacher(network).from_machine(example("anbn"), strings, prefixes=True)
    (batch,) = batches(lessons, 8, CPU)
    return batch


def loss_by_whole_strings(network):
    """From the module's public call on each prefix, and the language's definition."""
    module, losses = network.to_torch(), []
    for string in STRINGS:
        for n in range(len(string) + 1):
            logits = module(torch.tensor([[*map("ab".index, string[:n])]], dtype=torch.long))[0]
            a, b = string[:n].count("a"), string[:n].count("b")
            live = string[:n] == ("a",) * a + ("b",) * b and b <= a
            if network.head == "lm":
                losses.append(-logits.log_softmax(0)[["a", "b", ""].index([*string, ""][n])])
            elif network.head == "accept":
                losses.append(-(logits if live and a == b else -logits).sigmoid().log())
            elif live:
                signs = 2 * torch.tensor([b == 0, b < a, a == b]) - 1
                losses.extend(-(logits * signs).sigmoid().log())
    return torch.stack(losses).mean().item()


@pytest.mark.parametrize("head", ["accept", "next", "lm"])
@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.architecture)
def test_the_loss_is_that_of_the_saved_network_and_falls(design, head, tmp_path):
    network = fresh_network(replace(design, head=head, hidden=4), ("a", "b"), 0)
    learner, batch = Learner(network, CPU), batch_for(network)
    before = learner.measure([batch]).loss
    for _ in range(3):
        learner.learn(batch, rate=0.003, clip=1)
    learner.network().save(tmp_path / "net.safetensors")
    after = loss_by_whole_strings(hardwire.load(tmp_path / "net.safetensors"))
    assert learner.measure([batch]).loss == pytest.approx(after, rel=1e-5)
    assert after < before


@pytest.mark.parametrize("truncate", [None, 1, 2])
@pytest.mark.parametrize("head", ["accept", "next"])
def test_a_checkpoints_wiring_is_kept_to(head, truncate):
    torch.manual_seed(0)
    readout = torch.nn.Linear(3, 2 if head == "accept" else 4)
    wiring = {"accept_class": 0} if head == "accept" else {"outputs": [None, "b", "a", ""]}
    inputs = {"inputs": [None, "b", "a"], "before": [0, 0, 0], "head": head}
    network = hardwire.from_torch(torch.nn.GRU(3, 3), readout, **inputs, **wiring)
    batch = batch_for(network, STRINGS[3:4])
    scores = torch.cat([s for _, s, _ in Learner(network, CPU, truncate).scores(batch)])
    logits = network.to_torch()(batch.symbols.expand(5, -1), torch.arange(5))
    expected = logits[:, :1] - logits[:, 1:] if head == "accept" else logits[:, 1:]
    assert torch.allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize("architecture", ["lstm", "stack-rnn", "grefenstette-stack"])
def test_truncation_cuts_the_gradient_and_not_the_state(architecture):
    network = fresh_network(Design(architecture, hidden=3), ("a", "b"), 0)
    lessons = Teacher(network).from_machine(example("anbn"), [("b", "a", "a")], prefixes=False)
    (batch,) = batches(lessons, 1, CPU)
    whole, cut = Learner(network, CPU), Learner(network, CPU, truncate=2)
    assert cut.measure([batch]).loss == pytest.approx(whole.measure([batch]).loss)
    for learner in (whole, cut):
        learner.learn(batch, rate=0, clip=0)
    assert whole.weights["rnn.weight_ih_l0"].grad[:, 1].any()
    assert not cut.weights["rnn.weight_ih_l0"].grad[:, 1].any()


def test_gradients_are_clipped():
    network = fresh_network(Design("srnn"), ("a", "b"), 0)
    learner = Learner(network, CPU)
    learner.learn(batch_for(network), rate=0, clip=1e-3)
    norm = torch.cat([weight.grad.flatten() for weight in learner.weights.values()]).norm()
    assert norm.item() == pytest.approx(1e-3, rel=1e-3)


def test_relu_starts_from_the_identity_and_seeds_leave_torch_alone():
    state = torch.get_rng_state()
    network = fresh_network(Design("relu", hidden=3), ("a", "b"), 5)
    assert (network.tensors["rnn.weight_hh_l0"] == np.eye(3)).all()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("head", ["accept", "next", "lm"])
def test_from_a_folder(head, cli):
    cli("sample", "example:tomita1", "--count", 60, "--max-length", 5, "-o", "data")
    flags = "--arch", "gru", "--head", head, "--rate", 0.1, "--epochs", 15, "--hidden", 4
    assert (
        cli("train", "data", *flags, *["--threshold=0.05"] * (head == "lm"), "-o", "net.pt")[0] == 0
    )
    assert verify(example("tomita1"), hardwire.load("net.pt"), method="enumerate", max_length=4)


@pytest.mark.parametrize("folder", [False, True])
def test_an_lm_learns_a_pdfas_probabilities_from_strings_that_were_cut(folder, cli):
    Path("m.machine").write_text(COIN)
    drawing = "m.machine", "--count", 1000, "--max-length", 3
    assert "were cut at 3 symbols" in cli("sample", *drawing, "-o", "data")[2]
    flags = "--arch", "feedforward", "--window", 1, "--head", "lm", "--batch", 300, "--epochs", 12
    assert cli("train", *(["data"] if folder else drawing), *flags, "-o", "net.pt")[0] == 0
    # Three standard errors of the validation strings. A cut taken for an end would be off by 0.25.
    assert verify(hardwire.parse(COIN), hardwire.load("net.pt"), tolerance=0.14, max_length=5)


def test_cutting_strings_does_not_bias_their_ends():
    network = fresh_network(Design("srnn", "lm"), ("a", "b"), 0)
    lessons = Teacher(network).from_text(generate(hardwire.parse(COIN), 3000, max_length=2))
    counts = sum(lesson.answers.sum(0) for lesson in lessons)
    assert counts / counts.sum() == pytest.approx([0.7, 0.2, 0.1], abs=0.015)


def test_onnx_is_refused_before_training_where_there_is_no_graph(cli):
    status, _, error = cli("train", "example:anbn", "--arch", "joulin-stack", "-o", "net.onnx")
    assert (status, list(Path().iterdir())) == (2, [])
    assert "net.onnx: there is no ONNX graph for joulin-stack" in error


def stopping_at(place):
    def listener(doing):
        if doing.startswith(place):
            raise KeyboardInterrupt

    return reporting(listener)


def test_an_interrupted_run_resumes_to_the_same_weights(cli):
    command = "train", "example:parity", "--arch", "lstm", *QUICK, "--epochs", 4
    assert cli(*command, "-o", "whole.safetensors")[0] == 0
    with stopping_at("epoch 3, batch 2"):
        status, out, error = cli(*command, "-o", "net.safetensors")
    assert (status, "epochs: 2;" in out, "--resume" in error) == (130, True, True)
    assert Path("net.safetensors").read_bytes() != Path("whole.safetensors").read_bytes()
    assert "unfinished run" in cli(*command, "-o", "net.safetensors")[2]
    assert "another run" in cli(*command, "--seed", 1, "--resume", "-o", "net.safetensors")[2]
    assert cli(*command, "--resume", "-o", "net.safetensors")[0] == 0
    assert Path("net.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()

    stored = Path("net.safetensors.checkpoint")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert (
        "not a whole training checkpoint" in cli(*command, "--resume", "-o", "net.safetensors")[2]
    )


def test_a_stored_checkpoint_resumes(cli):
    Path("main.tok").write_text("a\na b\n")
    Path("labels.txt").write_text("0\n1\n")
    shutil.copy(ROOT / "tests/frozen/training-1.checkpoint", "net.pt.checkpoint")
    flags = "--arch", "srnn", "--hidden", 2, "--epochs", 1, "--resume"
    status, out, _ = cli("train", ".", *flags, "-o", "net.pt")
    assert (status, "epochs: 3;" in out) == (0, True)


def test_weights_that_overflow_from_the_start_leave_a_checkpoint_that_opens(cli):
    network = fresh_network(Design("relu", hidden=4), ("a", "b"), 0)
    edited(network, lambda tensors: [t.fill(1e30) for t in tensors.values()]).save("huge.pt")
    command = "train", "example:anbn", "--init", "huge.pt", "--count", 20, "-o", "net.pt"
    for flags in ([], ["--resume"], []):
        assert "diverged in epoch 1" in cli(*command, *flags)[2]
    assert not Path("net.pt").exists()


@pytest.mark.parametrize("limit", [("--epochs", 1), ("--time", 0)])
def test_a_checkpoint_that_asks_for_resume_is_kept(limit, cli):
    command = "train", "example:parity", "--arch", "srnn", *QUICK, *limit, "-o", "net.pt"
    assert "add --resume" in cli(*command)[2]
    kept = Path("net.pt.checkpoint").read_bytes()
    status, _, error = cli(*command, "--seed", 1)
    assert (status, "unfinished run" in error) == (2, True)
    assert Path("net.pt.checkpoint").read_bytes() == kept


def test_the_time_covers_drawing_the_strings(cli, monkeypatch):
    monkeypatch.setattr("hardwire.experiments.training.driver.PREPARING_SECONDS", 0)
    flags = "--arch", "srnn", "--count", 3_000_000, "--time", 0.2
    status, _, error = cli("train", "example:parity", *flags, "-o", "net.pt")
    assert (status, "before training began" in error, list(Path().iterdir())) == (3, True, [])


def test_divergence_keeps_the_last_good_weights(cli):
    command = "train", "example:anbn", "--arch", "relu", *QUICK, "-o", "net.pt"
    cli(*command, "--epochs", 2)
    good = Path("net.pt").read_bytes()
    status, _, error = cli(*command, "--resume", "--rate", 1e30)
    assert (status, Path("net.pt").read_bytes()) == (2, good)
    assert "diverged in epoch 3" in error
    assert cli(*command, "--resume", "--epochs", 3)[0] == 0


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("tomita4", "srnn"),
        ("tomita4", "gru"),
        ("anbn", "lstm"),
        ("dyck2", None),
        ("tomita4", "cnn"),
    ],
)
def test_compiled_weights_get_a_gradient_and_keep_their_language(name, target):
    network, data = compiled(name, target), MachineData(example(name), 24, 0, 6)
    softened = train(data, network, Schedule(time=0)).network
    assert verify(data.machine, softened, method="enumerate", max_length=4)
    assert softened.metadata.machine == ""

    def gradient(network):
        learner, strings = Learner(network, CPU), [data.machine.alphabet[:2] * 2]
        lessons = Teacher(network).from_machine(data.machine, strings, prefixes=True)
        learner.learn(next(batches(lessons, 1, CPU)), rate=0, clip=0)
        first = "conv.weight" if target == "cnn" else "rnn.weight_hh_l0"
        return learner.weights[first].grad.abs().max()

    assert gradient(softened) > 1e-3 > 1e-7 > gradient(network)


def test_training_that_does_harm_gives_back_the_start():
    data, network = MachineData(example("tomita4"), 40, 0, 6), compiled("tomita4")
    outcome = train(data, network, Schedule(epochs=1, rate=100))
    assert verify(data.machine, outcome.network, method="enumerate", max_length=4)


def test_repair_teaches_what_the_data_leaves_out():
    # No string of this sample tells Tomita 4 (no 0 0 0) from the set of all strings.
    data, design = MachineData(example("tomita4"), 64, 0, 2), Design("gru", hidden=6)
    schedule = Schedule(rate=0.05, epochs=12, loss=0.02, time=60)
    assert verify(data.machine, train(data, design, schedule).network).verdict == "refuted"
    outcome = train(data, design, schedule, repair=True, repair_to=8)
    assert outcome.verdict
    assert outcome.counterexamples
    assert verify(data.machine, outcome.network, method="enumerate", max_length=8)


@pytest.mark.parametrize(
    "number", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 8))]
)
def test_tomita_languages_are_trained_extracted_and_proved(number, cli):
    flags = "--arch srnn --hidden 8 --count 500 --max-length 12 --rate 0.03 --epochs 20 --repair"
    status, out, _ = cli("train", f"example:tomita{number}", *flags.split(), "-o", "net.pt")
    assert (status, "proved in float32: they agree on every string of any length" in out) == (
        0,
        True,
    )
    status, out, _ = cli("extract", "net.pt", "-o", "net.machine")
    assert (status, "\nproved in float32" in out) == (0, True)
    assert cli("verify", f"example:tomita{number}", "net.machine")[1].startswith("proved")


def test_repair_that_runs_out_of_time_claims_nothing(cli):
    flags = "--arch", "srnn", *QUICK, "--repair", "--time", 0
    status, out, error = cli("train", "example:parity", *flags, "-o", "net.pt")
    assert (status, "proved" in out, "the time ran out" in error) == (3, False, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "give --arch, or --init"),
        ("--arch lsmt", "did you mean lstm?"),
        ("--arch mamba", "is not trained here"),
        ("--arch cnn --layers 2", "cnn takes no --layers"),
        ("--arch gru --bidirectional --truncate 2", "run one way"),
        ("--arch transformer --attention-heads 3", "cannot share"),
        ("--arch lstm --hidden 29000", "too many bytes in a network"),
        ("--arch gru --device cuda:99", "cannot use the device cuda:99: torch sees"),
        ("--arch gru --device abacus", "cannot use the device abacus"),
        ("--arch gru --resume", "net.pt.checkpoint: cannot read"),
        ("--arch gru --rate nan", "is not a number"),
        ("--init parity.pt --hidden 3", "--hidden does not apply"),
        ("--init parity.pt", "is not that of example:anbn"),
    ],
)
def test_bad_requests(flags, cause, cli):
    compiled("parity").save("parity.pt")
    status, _, error = cli("train", "example:anbn", *flags.split(), "-o", "net.pt")
    assert (status, list(Path().glob("net.*"))) == (2, [])
    assert cause in error


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.architecture)
def test_cuda_trains_and_resumes_as_the_cpu_does(design, tmp_path):
    data, path = MachineData(example("anbn"), 60, 0, 8), tmp_path / "net.pt"
    train(data, design, Schedule(epochs=1, device="cuda"), output=path)
    there = train(data, design, Schedule(epochs=2, device="cuda"), output=path, resume=True)
    here = train(data, design, Schedule(epochs=2))
    assert there.measure.loss == pytest.approx(here.measure.loss, rel=0.01)
