"""Each architecture's graph computes what its stock module does."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hardwire import HardwireError
from hardwire.compiler.pairings import TARGETS
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.networks.graph import NoRule, each, given

from support import floats

OTHER_SIZES = {"layers": 2, "stack_width": 2, "window": 1, "attention_heads": 2}


def random_network(name, plain, **sizes):
    """If not `plain`: other sizes, a deeper readout, start and end tokens, and any embedding."""
    rng, options = np.random.default_rng(0), ARCHITECTURES[name].options
    sizes |= {size: value for size, value in OTHER_SIZES.items() if size in options and not plain}
    network = fresh_network(Design(name, "next", 4, **sizes), ("a", "b", "c"), 0)
    shapes = dict(network.layout.shapes)
    if not plain:
        logits, width = shapes.pop("readout.weight")
        shapes |= {"readout.0.weight": (3, width), "readout.0.bias": (3,)}
        shapes |= {"readout.2.weight": (logits, 3), "readout.2.bias": shapes.pop("readout.bias")}
        shapes |= {"embedding.weight": (3, 3)} if "rnn.weight_ih_l0" in shapes else {}
        network = network.rewired(inputs=("a", "b", "c"), before=(2, 0), after=(1,))
    return replace(network, tensors={n: rng.normal(size=shape) for n, shape in shapes.items()})


def assert_same_logits(network):
    for symbols in ([], [1], [0, 2, 2, 1, 0, 1, 2]):
        stock = network.to_torch()(torch.tensor([symbols], dtype=torch.long))[0].detach().numpy()
        assert floats.logits(network, symbols) == pytest.approx(stock, abs=1e-9)


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_graph_computes_what_its_module_does(name, plain):
    assert_same_logits(random_network(name, plain))


def test_so_with_no_mask_and_with_a_stack_that_overflows():
    assert_same_logits(random_network("transformer", False, bidirectional=True))
    assert_same_logits(random_network("stack-rnn", False).rewired(stack_depth=2))


def test_a_fused_gate_takes_only_what_its_rules_rest_on():
    x = given("x", 2)
    for op, *args in [("blend", x, x, x), ("accumulate", each("sigmoid", x), x, each("relu", x))]:
        with pytest.raises(NoRule, match=op):
            each(op, *args)


def test_the_help_names_them_all(cli):
    for command, names in ("train", ARCHITECTURES), ("compile", TARGETS["finite memory"]):
        text = "".join(cli(command, "--help")[1].split())
        assert [name for name in names if name not in text] == []


def test_an_unknown_architecture_is_refused():
    with pytest.raises(HardwireError, match="unknown architecture lstn"):
        random_network("lstm", True).rewired(architecture="lstn")
