"""Machine files with probabilities."""

import math

import pytest

import hardwire

from support.common import strings_up_to

WEATHER = """pdfa weather
alphabet s r f
start dry
stop dry with 1/6
stop wet with 1e-3

dry -> dry on s with 1/2
dry -> wet on r with 1 / 3  # a comment
dry -> wet on f with 0
wet -> wet on r f with .25
wet -> dry on else with 0.499
"""
HEAD = "pdfa p\nalphabet a b\nstart q\n"


def test_probabilities_multiply():
    machine = hardwire.parse(WEATHER)
    assert machine.log_probability("") == pytest.approx(math.log(1 / 6))
    assert machine.log_probability("srfs") == pytest.approx(math.log(0.25 * 0.499 / 36))
    assert machine.log_probability("sf") == -math.inf
    assert [machine.accepts(s) for s in ("sr", "sf")] == [True, False]


@pytest.mark.parametrize("suffix", ["machine", "dot"])
def test_files_that_keep_the_probabilities(suffix, tmp_path):
    machine = hardwire.parse(WEATHER)
    machine.save(tmp_path / f"saved.{suffix}")
    assert hardwire.load(tmp_path / f"saved.{suffix}") == machine
    assert "stop dry with 1/6" in str(machine)


@pytest.mark.parametrize("suffix", ["jff", "att"])
def test_files_that_keep_the_language_say_so(suffix, tmp_path):
    machine = hardwire.parse(WEATHER)
    with pytest.warns(hardwire.HardwireWarning, match="no probabilities"):
        machine.save(tmp_path / f"saved.{suffix}")
    loaded = hardwire.load(tmp_path / f"saved.{suffix}")
    assert all(loaded.accepts(s) == machine.accepts(s) for s in strings_up_to("srf", 4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "q -> q on a with 0.9", r":4: the probabilities of state q sum to 0\.9, not 1"),
        (HEAD + "q -> q on any with 0.5\nstop q with 1/4", r"state q sum to 1\.25"),
        (HEAD + "q -> q on any with 0.333\nstop q with 0.333", "0.999(.|\n)*write a ratio"),
        (HEAD + "q -> r on a with 1", ":4: the probabilities of state r sum to 0,"),
        (HEAD + "q -> q on a with 1e999", "state q sum to"),
        (HEAD + "q -> q on a with 0.5\nq -> q on a with 0.5", ":4: state q gives a a prob"),
        (HEAD + "stop q with 0.5\nstop q with 0.5", "gives stopping a probability twice"),
        (HEAD + "q -> q on a", ":4: there is no probability"),
        (HEAD + "stop q", ":4: there is no probability"),
        (HEAD + "q -> q on a with", "expected .*`with` and a probability"),
        (HEAD + "q -> q on a with nan", "expected .*`with` and a probability"),
        (HEAD + "q -> q on a with 0,5", ":4:13: 0,5 is not a probability"),
        (HEAD + "q -> q on a with -1", "-1 is not a probability"),
        (HEAD + "q -> q on a with 1/0", "1/0 is not a probability"),
        (HEAD + "q -> q on a with 50%", "50% is not a probability"),
        (HEAD + "q -> q on eps with 1", "only an nfa or a pda"),
        (HEAD + "accept q", "a pdfa has no `accept`(.|\n)*stop STATE"),
        (HEAD + "stop r with 1\nq -> q on a with 1", ":4:6: unknown state r"),
        (HEAD + "states q with 1", "states takes no probability"),
        ("dfa d\nalphabet a\nstart q\nq -> q on a with 1", "only a pdfa"),
        ("dfa d\nalphabet a\nstart q\nstop q with 1", "only a pdfa"),
    ],
)
def test_errors_name_the_state_or_the_place(text, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        hardwire.parse(text)
