import json

import pytest

import hardwire
from hardwire.automata.classes.hierarchy import CLASSES
from hardwire.compiler.pairings import BY_LANGUAGE, CASCADES, TARGETS
from hardwire.experiments import classification
from hardwire.experiments.classification import ARCHITECTURES, classify, network_for

from support.common import EXAMPLES, ROOT, example

STATUS = {"c": "compiles", "i": "impossible", "o": "open"}


def test_every_target_has_a_row():
    assert {name.split()[0] for name in ARCHITECTURES} == {*BY_LANGUAGE, *CASCADES}.union(
        *TARGETS.values()
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [  # srnn, relu, gru, lstm, stack-rnn, linear; cnn, feedforward;
        # transformer unmasked, causal; mamba, deltanet
        ("tomita4", "cccccc ci io cc"),
        ("anbncn", "icicio ii ic io"),
        ("dyck2", "ioiico ii io io"),
        ("flare/majority", "icicco ii cc io"),
        ("parity", "cccccc ii oo ic"),
    ],
)
def test_the_table_by_architecture(name, expected):
    rows = classify(example(name)).architectures
    assert [row.status for row in rows.values()] == [STATUS[c] for c in expected if c != " "]
    for row in rows.values():
        assert row.status != "impossible" or {"theorem", "assumes", "witness"} <= row.facts.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_nothing_that_compiles_is_called_impossible(name):
    for architecture, row in classify(example(name)).architectures.items():
        if row.status == "impossible":
            with pytest.raises(hardwire.HardwireError):
                network_for(example(name), architecture)


def test_json(cli):
    status, out, _ = cli("classify", "example:tomita2", "--json")
    found = json.loads(out)
    assert (status, found["schema"], list(found["classes"])) == (0, 1, list(CLASSES))
    assert found["classes"]["strictly_local"].items() >= {"holds": True, "k": 2}.items()
    assert found["classes"]["finite"]["witness"]["accepted"] == [
        [{"symbols": ["1", "0"], "power": ["k"]}]
    ]
    assert found["architectures"]["srnn"]["units"] == 3


def test_a_regular_language_with_a_counter_compiles_from_its_dfa(cli, tmp_path):
    (tmp_path / "m.machine").write_text(
        "counter c\nalphabet a b\ncounters n\nstart p\naccept p if n > 0\n"
        "p -> p on a do n += 1\np -> p on b do n = 0"
    )
    status, out, _ = cli("classify", "m.machine", "-o", "dfa.machine", "--json")
    rows = json.loads(out)["architectures"]
    assert (status, rows["srnn"]["status"], rows["srnn"]["from_dfa"]) == (0, "compiles", True)
    assert rows["feedforward"]["status"] == "compiles"
    assert cli("run", "dfa.machine", "ba", "ab")[1] == "accept\nreject\n"
    assert "not written" in cli("classify", "example:anbn", "--no-architectures", "-o", "x.dot")[2]


def test_a_pdfa_is_classified_by_the_strings_that_it_can_give():
    found = classify(
        hardwire.parse("pdfa p\nalphabet a b\nstart q\nstop q with 0.5\nq -> q on a with 0.5")
    )
    assert (found.classes["strictly_local"].k, found.architectures["cnn"].status) == (1, "compiles")


def test_a_window_past_the_limit_is_refused_before_its_factors_are_listed(monkeypatch):
    monkeypatch.delattr("hardwire.compiler.frontend.factor_formula.forbidden_factors")
    with pytest.raises(hardwire.HardwireError, match="positions in a CNN's window: 257,"):
        network_for(hardwire.parse('regex r\nalphabet a\npattern "a{256}"'), "cnn")


def test_what_is_not_reached_is_unknown(cli, monkeypatch):
    status, out, _ = cli("classify", "example:dyck2", "--time", 0)
    assert status == 3
    assert "regular                     unknown     the 0 seconds ran out" in out

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(classification, "network_for", interrupt)
    status, out, _ = cli("classify", "example:dyck2")
    assert status == 3
    assert "stack-rnn                   open        interrupted" in out
    assert "cnn                         impossible" in out


def test_the_manual_shows_what_is_printed(cli):
    out = cli("classify", "example:tomita4", "--no-architectures")[1]
    assert f"--no-architectures\n{out}```" in (ROOT / "docs/classify.md").read_text("utf-8")


def test_the_input_is_not_replaced_and_the_time_is_a_number(cli):
    example("parity").save("mine.machine")
    status, _, errors = cli("classify", "mine.machine", "-o", "./mine.machine")
    assert (status, "which is an input" in errors) == (2, True)
    assert cli("classify", "mine.machine", "--time", "nan")[0] == 2
