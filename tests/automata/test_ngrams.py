"""n-gram models: estimated, read from ARPA files, compiled, scored and drawn from."""

import bz2
import gzip
import lzma
import math
from collections import Counter
from pydoc_data.topics import topics

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import hardwire
from hardwire.experiments.generating import generate
from hardwire.verify import verify

from support.chances import Chances
from support.common import ROOT, example, strings_up_to

CATS = (ROOT / "tests/frozen/ngrams-1-cats.arpa").read_text()
LINES = ["a b b a", "b a", "a b b b c", "a", "a b b a"]


def textbook(smoothing, order, history, word):
    """The interpolated formulas, straight from a list of every position in the text."""
    padded = [("<s>", *line.split(), "</s>") for line in LINES]
    seen = [(s[:at], s[at]) for s in padded for at in range(1, len(s))]

    def chance(context):
        lower = chance(context[1:]) if context else 1 / 5
        after = [(h, w) for h, w in seen if h[len(h) - len(context) :] == context]
        if smoothing == "kneser-ney" and len(context) < order - 1:
            after = after if "<s>" in context else {(h[-len(context) - 1], w) for h, w in after}
        counts = Counter(w for _, w in after)
        if not counts or smoothing == "none":
            return counts[word] / len(after) if counts else lower
        if smoothing == "witten-bell":
            return (counts[word] + len(counts) * lower) / (len(after) + len(counts))
        return (max(counts[word] - 0.75, 0) + 0.75 * len(counts) * lower) / len(after)

    return chance(history[max(0, len(history) - order + 1) :])


@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell", "none"])
def test_estimates_and_their_files(smoothing, order, cli, tmp_path):
    (tmp_path / "t.txt").write_text("\r\n\r\n".join(f"<s> {line} </s>" for line in LINES))
    models = [hardwire.ngram("\n".join(LINES), order, smoothing=smoothing)]
    for name in ("m.arpa", "m.machine"):
        assert cli("ngram", "t.txt", "--order", order, "--smoothing", smoothing, "-o", name)[0] == 0
        models.append(hardwire.load(name))
    for string in strings_up_to(models[0].alphabet, 3):
        tokens = ("<s>", *string, "</s>")
        expected = math.prod(
            textbook(smoothing, order, tokens[:n], tokens[n]) for n in range(1, len(tokens))
        )
        assert [math.exp(m.log_probability(string)) for m in models] == pytest.approx(
            [expected] * 3
        )


def stock_feedforward(path, alphabet, lines):
    tensors = load_file(path)
    embedding = nn.Embedding.from_pretrained(tensors["embedding.weight"])
    hidden, readout = (
        nn.Linear(*tensors[f"{n}.weight"].shape[::-1]) for n in ("layers.0", "readout")
    )
    for name, module in (("layers.0", hidden), ("readout", readout)):
        module.load_state_dict({part: tensors[f"{name}.{part}"] for part in ("weight", "bias")})
    model, window = nn.Sequential(embedding, nn.Flatten(), hidden, nn.ReLU(), readout), 2
    rows = [
        [len(alphabet)] * window + [*map(alphabet.index, line), len(alphabet)] for line in lines
    ]
    grams = torch.cat([torch.tensor(row).unfold(0, window + 1, 1) for row in rows])
    return nn.functional.cross_entropy(model(grams[:, :-1]), grams[:, -1]).exp().item()


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (1200, ["--characters", "--vocabulary", 12]),
        pytest.param(40_000, ["--characters"], marks=pytest.mark.slow),
        pytest.param(40_000, ["--vocabulary", 100], marks=pytest.mark.slow),
    ],
)
def test_a_trigram_has_one_perplexity_as_table_feedforward_and_rnn(size, options, cli, tmp_path):
    text = "\n".join(topics[name] for name in ("execmodel", "exceptions", "types", "compound"))
    held_out = text[size : size + size // 4]
    (tmp_path / "train.txt").write_text(text[:size], "utf-8")
    (tmp_path / "test.txt").write_text(held_out, "utf-8")
    assert cli("ngram", "train.txt", *options, "-o", "m.arpa")[0] == 0
    machine, names = hardwire.load("m.arpa"), ["feedforward", "srnn", "lstm"]
    for name in names:
        hardwire.compile(machine, name).save(f"{name}.safetensors")
    subjects = ["m.arpa", *(f"{name}.safetensors" for name in names)]
    table, *others = (float(cli("run", s, "--text", "test.txt")[1].split()[-1]) for s in subjects)
    lines = [line.split() for line in held_out.splitlines() if line.strip()]
    if "--characters" in options:
        lines = [[c.replace(" ", "<space>") for c in " ".join(words)] for words in lines]
    lines = [[token if token in machine.alphabet else "<unk>" for token in line] for line in lines]
    others.append(stock_feedforward(subjects[1], machine.alphabet, lines))
    assert others == pytest.approx([table] * 4, rel=1e-6)
    assert 2 < table < len(machine.alphabet) * 0.75
    assert verify(machine, hardwire.load(subjects[1]), time=600).max_length is None


@pytest.mark.parametrize(
    "text",
    [
        CATS,
        "\ufeff" + CATS.replace("\t", "  ").replace("\n", " \r\n"),
        CATS.replace("-99\t", "0\t").replace("\tcat\n", "\tcat\t0\n"),  # as KenLM writes it
        CATS.replace("ngram 2=3", "ngram  2=     4").replace("2-grams:", "2-grams:\n-1 <s> <s>"),
    ],
)
def test_back_off_by_hand(text, tmp_path):
    (tmp_path / "m.ARPA").write_text(text, "utf-8", newline="")
    machine = hardwire.load(tmp_path / "m.ARPA")
    for string, chances in [
        ("the cat", [0.75, 0.9, 0.25]),
        ("the the", [0.75, 0.5 * 0.4 * 0.25, 0.4 * 0.25]),
        ("cat the cat", [0.5 / 3, 0.25, 0.8, 0.25]),
    ]:
        assert machine.log_probability(string) == pytest.approx(
            math.log(math.prod(chances)), abs=1e-4
        )


def test_a_pruned_model_keeps_a_context_whose_prefix_is_not_listed(tmp_path):
    text = CATS.replace("3=1", "3=3").replace(
        "3-grams:", "3-grams:\n-99 cat the the\n-0.69897 cat the </s>"
    )
    (tmp_path / "m.arpa").write_text(text.replace("2=3", "2=2").replace("-0.30103\tcat cat\n", ""))
    assert hardwire.load(tmp_path / "m.arpa").log_probability("cat the") == pytest.approx(
        math.log(1 / 120), abs=1e-4
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (CATS, "", r"no `\\data\\` line"),
        ("\\end\\", "", "may be cut short"),
        ("2=3", "2=4", ":5: there are 3 2-grams, not 4"),
        ("ngram 3=1", "", r":19: no line `ngram 3=\.\.\.`"),
        ("ngram 3=1", "ngram three", ":6: expected `ngram N=COUNT`"),
        ("-0.09691", "-0,09691", ':16: expected a logarithm, not "-0,09691"'),
        ("-0.09691", "nan", "expected a logarithm"),
        ("-0.09691\t", "", ":16: expected a log probability, 2 words"),
        ("cat cat", "cat dog", ":17: dog is not among the 1-grams"),
        ("cat cat", "the cat", r":16: this n-gram is listed twice(.|\n)*:17"),
        (CATS, "iARPA\n" + CATS, "intermediate format"),
    ],
)
def test_bad_arpa_files(old, new, message, tmp_path):
    (tmp_path / "m.arpa").write_text(CATS.replace(old, new))
    with pytest.raises(hardwire.HardwireError, match=message):
        hardwire.load(tmp_path / "m.arpa")


@pytest.mark.parametrize("logarithm", [-0.04586, -0.05552, -1, 0])
def test_a_file_gives_its_own_scores_whatever_they_sum_to(logarithm, tmp_path):
    (tmp_path / "m.arpa").write_text(CATS.replace("-0.04576", str(logarithm)))
    machine = hardwire.load(tmp_path / "m.arpa")
    after = machine.log_probability("the cat", False) - machine.log_probability("the", False)
    assert after / math.log(10) == pytest.approx(logarithm, abs=1e-12)


def test_only_what_needs_a_distribution_refuses_a_leak(cli, tmp_path):
    (tmp_path / "m.arpa").write_text(CATS.replace("-0.04576", "-0.05552"))
    (tmp_path / "whole.arpa").write_text(CATS)
    hardwire.compile(hardwire.load("whole.arpa")).save("net.safetensors")
    for command in [
        "compile m.arpa -o n.safetensors",
        "compile m.arpa --to feedforward --no-proof -o n.safetensors",
        "verify m.arpa net.safetensors",
        "verify whole.arpa m.arpa",
        "compile m.arpa --to linear --no-proof -o n.safetensors",
        "convert m.arpa -o m.machine",
        "sample m.arpa --count 1 --max-length 3",
    ]:
        status, _, errors = cli(*command.split())
        assert (status, '"<s> the" sum to 0.9' in errors, "--rescale" in errors) == (2, True, True)


@pytest.mark.parametrize(("name", "packer"), [("arpa.gz", gzip), ("lm.BZ2", bz2), ("lm.xz", lzma)])
def test_packed_files(name, packer, tmp_path):
    path, data = tmp_path / f"m.{name}", packer.compress(CATS.encode())
    path.write_bytes(data)
    assert (
        hardwire.load(path).moves == hardwire.load(ROOT / "tests/frozen/ngrams-1-cats.arpa").moves
    )
    for broken in (data[:-30], data[:20] + bytes(30) + data[50:], CATS.encode()):
        path.write_bytes(broken)
        with pytest.raises(hardwire.HardwireError, match=f"m.{name}: cannot (unpack|read)"):
            hardwire.load(path)


def test_the_limit_holds_for_what_is_unpacked(tmp_path):
    (tmp_path / "m.arpa.gz").write_bytes(gzip.compress(bytes(2**25), 1))
    with pytest.raises(hardwire.HardwireError, match="too many bytes"):
        hardwire.load(tmp_path / "m.arpa.gz")


def test_markers_in_capitals(cli, tmp_path):
    usual = CATS.replace("cat", "<unk>")
    (tmp_path / "usual.arpa").write_text(usual)
    (tmp_path / "capitals.arpa").write_text(usual.replace("s>", "S>").replace("<unk>", "<UNK>"))
    (tmp_path / "t.txt").write_text("<S> the zebra </S>\n")
    scores = [cli("run", f"{name}.arpa", "--text", "t.txt")[1] for name in ("usual", "capitals")]
    assert scores[0] == scores[1]
    assert float(scores[1].split()[-3]) == pytest.approx(math.log(0.75 * 0.9 * 0.25), abs=1e-4)


def test_accents_are_composed(cli, tmp_path):
    assert hardwire.ngram("cafe\u0301", characters=True) == hardwire.ngram(
        "caf\xe9", characters=True
    )
    (tmp_path / "m.arpa").write_text(CATS.replace("cat", "cafe\u0301"), "utf-8")
    (tmp_path / "t.txt").write_text("the caf\xe9", "utf-8")
    assert cli("run", "m.arpa", "--text", "t.txt")[1].endswith(
        cli("run", "m.arpa", "the cafe\u0301")[1]
    )


def test_bad_texts(cli, tmp_path):
    files = {
        "blank": "\n \n",
        "ab": "a b\n",
        "c": "a\n\nc\n",
        "wide": " ".join(map(str, range(3000))),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cli("ngram", "ab", "--smoothing", "none", "-o", "m.arpa")[0] == 0
    for arguments, message in [
        (["ngram", "blank", "-o", "m.arpa"], "blank: there is no text"),
        (["ngram", "wide", "-o", "m.arpa"], "a smaller vocabulary"),
        (["ngram", "ab", "--order", 99, "-o", "m.arpa"], "the limit is 64"),
        (["ngram", "ab", "-o", "m.txt"], "unknown format"),
        (["run", "m.arpa", "--text", "c"], "c:3: the model has neither c nor <unk>"),
        (["run", "m.arpa", "--text", "blank"], "there is no text"),
        (["run", "example:anbn", "--text", "ab"], "only a pdfa"),
    ]:
        status, _, errors = cli(*arguments)
        assert (status, message in errors) == (2, True)
    assert cli("run", "m.arpa", "--text", "ab")[1].endswith("perplexity 1\n")


@pytest.mark.parametrize("target", [None, "lstm", "stack-rnn", "feedforward"])
def test_strings_are_drawn_with_their_probabilities(target):
    machine = hardwire.ngram("\n".join(LINES), 2, smoothing="none")
    model = hardwire.compile(machine, target) if target else machine
    drawn = generate(model, 2000, 3, seed=1)
    counts = Counter(drawn)
    for string in strings_up_to("abc", 3):
        ends = math.exp(machine.log_probability(string))
        cut = (math.exp(machine.log_probability(string, end=False)) - ends) * (len(string) == 3)
        for ended, p in ((True, ends), (False, cut)):
            assert abs(counts[string, ended] - 2000 * p) <= 4 * math.sqrt(2000 * p)
    assert generate(model, 9, 3, seed=1) == drawn[:9] != generate(model, 9, 3, seed=2)
    assert min(len(string) for string, _ in generate(model, 20, 9, min_length=4)) == 4


def test_what_cannot_be_drawn():
    assert generate(Chances(0, stops=False).machine, 1, 500)[0][1] is False
    for model, cause in [
        (example("parity"), "has no probabilities"),
        (hardwire.ngram("a b", smoothing="none"), "shorter than 3"),
    ]:
        with pytest.raises(hardwire.HardwireError, match=cause):
            generate(model, 1, 5, min_length=3)


def test_a_word_model_that_has_met_the_token_for_a_space_still_reads_words(cli, tmp_path):
    (tmp_path / "t.txt").write_text("the <space> cat\nthe cat\n")
    cli("ngram", "t.txt", "-o", "t.arpa")
    assert "2 strings and 7 predictions" in cli("run", "t.arpa", "--text", "t.txt")[1]
