"""`auto` goes on until it decides, and is no weaker than its own methods."""

import pytest

from hardwire.verify import verify
from hardwire.verify.prover import driver
from hardwire.verify.search.schedule import Search

from support.common import compiled, example
from support.rotating import ENDS_IN_1, rotating


@pytest.fixture(autouse=True)
def no_search(monkeypatch):
    for stage in ("near", "far"):
        monkeypatch.setattr(Search, stage, lambda self: None)


def test_auto_checks_as_far_as_merging_reaches(monkeypatch):
    monkeypatch.setattr(driver, "PROVERS", [])
    verdict = verify(example("tomita4"), compiled("tomita4", "lstm"), max_length=200)
    assert (verdict.verdict, verdict.max_length) == ("checked", 200)


@pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")
def test_auto_proves_by_anchors():
    verdict = verify(ENDS_IN_1, rotating(), min_length=1)
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
