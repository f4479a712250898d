"""No result of the first release is lost: unit counts, proved lengths, verdicts and ONNX graphs."""

import numpy as np
import pytest
import torch

import hardwire
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify

from support.common import ROOT, slow
from support.pinned import pinned, published, reach, units_and_reach

QUICK = {("anbn", "relu"), ("anbn", "stack-rnn"), ("tomita4", "cnn"), ("dyck1", "transformer")}


@pytest.mark.parametrize(
    "row",
    [row if (row["example"], row["target"]) in QUICK else slow(row) for row in pinned("examples")],
    ids=lambda row: "-".join([*row.values()][:3]),
)
def test_examples_take_no_more_units_and_are_proved_as_far(row):
    units, length = units_and_reach(row["example"], row["target"], row["dtype"])
    assert units <= int(row["units"])
    assert length >= (float("inf") if row["proved"] == "inf" else int(row["proved"]))


@pytest.mark.slow
@pytest.mark.parametrize("row", pinned("corpus"), ids=lambda row: row["network"])
def test_published_networks_keep_their_verdicts(row):
    machine, network = published(row["network"])
    if row["verdict"] == "refuted":
        verdict = verify(machine, network, min_length=1, method="search")
        assert verdict.verdict == "refuted"
    else:
        longest = None if row["length"] == "inf" else int(row["length"])
        verdict = verify(machine, network, min_length=1, max_length=longest, method="prove")
        assert verdict.verdict == "proved"
        assert reach(verdict) >= float(row["length"])


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/frozen/onnx-1").iterdir()), ids=lambda path: path.stem
)
def test_every_released_onnx_graph_is_still_recognised(path):
    network = hardwire.load(path)
    assert path.stem.startswith(network.architecture)  # an unrecognised graph has none
    symbols = np.array([[0, 1, 1, 0], [1, 1, 0, 1]])
    with torch.no_grad():
        stock = network.to_torch()(torch.from_numpy(symbols)).reshape(2, -1).numpy()
    assert Runtime(network).whole(symbols) == pytest.approx(stock, abs=1e-5)
