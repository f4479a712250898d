"""The interval kernel holds what real evaluations give, and the selftest can fail."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from hardwire.networks.dtypes import DTYPES, REAL
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.groups import Groups
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow, Sums
from hardwire.verify.checker.equations import Equations
from hardwire.verify.selftest.assumptions import measure

from support.common import compiled, edited


def bounds(arithmetic, weights, x):
    sums = Sums(csr_array(np.float64([weights])))
    box = Intervals(arithmetic).affine(sums, np.arange(1), Batch.of(Box(*np.float64([[x], [x]]))))
    return box.lo.item(), box.hi.item()


@pytest.mark.parametrize("dtype", DTYPES)
def test_sums_in_any_order(dtype):
    arithmetic, rng = DTYPES[dtype], random.Random(dtype)
    number, top = arithmetic.storage.type, min(arithmetic.bits, 12)
    draws = [
        lambda: (rng.gauss(0, 1) * 2.0 ** rng.randint(-12, 6), rng.uniform(-1, 1)),
        lambda: (rng.randint(-(2**top), 2**top) // rng.choice([1, 8, 64]), rng.randint(-1, 1)),
        lambda: (rng.gauss(0, 9) * arithmetic.tiny, rng.uniform(-2, 2)),
    ]
    for trial in range(300):
        pairs = [tuple(map(number, draws[trial % 3]())) for _ in range(rng.randint(1, 12))]
        lo, hi = bounds(arithmetic, *zip(*pairs, strict=True))
        assert lo <= sum(Fraction(float(w)) * Fraction(float(x)) for w, x in pairs) <= hi
        for _ in range(8):
            terms = [w * x for w, x in pairs]
            while len(terms) > 1:
                terms.append(
                    terms.pop(rng.randrange(len(terms))) + terms.pop(rng.randrange(len(terms)))
                )
            assert lo <= float(terms[0]) <= hi


@pytest.mark.parametrize("filled", [0.02, 0.9])
def test_a_large_matrix_is_bounded_closely_whether_full_or_sparse(filled):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(200, 200)) * (rng.random((200, 200)) < filled)
    centres, radii = rng.normal(size=(5, 200)), rng.random((5, 200))
    x = Batch.of(Box(centres - radii, centres + radii))
    box = Intervals(DTYPES["float32"]).affine(Sums(csr_array(weights)), np.arange(200), x)
    middle, reach = centres @ weights.T, radii @ abs(weights).T
    assert Box(middle - reach, middle + reach).within(box).all()
    assert box.within(Box(middle - reach - 0.01, middle + reach + 0.01)).all()


def test_integers_add_exactly_only_while_they_fit():
    assert bounds(DTYPES["bfloat16"], [255, 1, -255], [1, 1, 1]) == (1, 1)
    lo, hi = bounds(DTYPES["bfloat16"], [512, 1, -512], [1, 1, 1])
    assert lo <= 0 < 1 <= hi  # torch gives 0


def test_the_reals_are_not_float64():
    lo, hi = bounds(REAL, [1, 2.0**-80], [1, 1])
    assert lo <= 1 < hi
    assert Intervals(REAL).sigmoid(Box(np.float64([800]), np.float64([800]))).lo < 1


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "to"),
    [("decimal", "srnn"), ("anbncn", "lstm"), ("json", "stack-rnn"), ("decimal", "linear")],
)
def test_a_stock_step_lies_in_the_box(name, to, dtype):
    rng = np.random.default_rng(0)

    def scramble(tensors):
        for tensor in tensors.values():
            tensor[...] = rng.normal(size=tensor.shape) * 2.0 ** rng.integers(-4, 3, tensor.shape)

    network = edited(compiled(name, to, dtype), scramble)
    module, equations, rows = network.to_torch(), Equations(network), 500
    state = tuple(
        torch.tensor(rng.uniform(0, 1, part.shape), dtype=part.dtype)
        for part in module.initial(rows)
    )
    symbols = torch.tensor(rng.integers(len(network.alphabet), size=rows))
    with torch.no_grad():
        after = module.step(symbols, state)
    inputs = np.hstack(
        [*(part[0].double() for part in state), np.eye(len(network.alphabet))[symbols]]
    )
    width = rng.choice([0, 0.01], size=(rows, 1)) * (inputs % 1 != 0)
    results = equations.step.run(
        Intervals(DTYPES[dtype]), Batch.of(Box(inputs - width, inputs + width))
    )
    box = results.dense(equations.next)
    real = np.hstack([part[0].double() for part in after[: len(equations.state)]])
    assert Box(real, real).within(box).all()
    assert np.median((box.hi - box.lo)[width[:, 0] == 0]) < 2.0 ** (9 - DTYPES[dtype].bits)


def test_selftest_passes(cli):
    status, out, _ = cli("selftest")
    assert (status, out.splitlines()[-1]) == (0, "all hold")


@pytest.mark.parametrize(
    "claim",
    [
        {"error": 1e-9},
        {"tanh_one": 8},
        {"sigmoid_one": 15},
        {"sigmoid_zero": 80},
        {"softmax_gap": 80},
    ],
)
def test_selftest_notices_a_false_assumption(claim):
    honest = DTYPES["float32"]
    bold = replace(honest, activations=replace(honest.activations, **claim))
    if "error" in claim:
        bold = replace(bold, bits=53)  # or the rounding of each box would cover the error
    assert any(measurement.failures for measurement in measure(bold))


@pytest.mark.parametrize("units", [3, 200])  # a small matrix is held dense, and a large one sparse
def test_a_batch_of_whole_inputs_gives_the_true_sums(units):
    rng = np.random.default_rng(units)
    weights = rng.integers(-9, 10, (units, units)) * (rng.random((units, units)) < 0.5) / 4
    base, part = rng.integers(-3, 4, units) * 1.0, rng.integers(-3, 4, (5, 2)) * 1.0
    x = Batch(Box(base, base), np.array([2, 0]), Box(part, part))
    rows = np.arange(1, units)
    box = Intervals(DTYPES["float32"]).affine(Sums(csr_array(weights)), rows, x)
    assert (box.lo == box.hi).all()
    assert (box.lo == x.dense(range(units)).lo @ weights[rows].T).all()


@pytest.mark.parametrize("centred", [True, False])
def test_a_norm_of_a_box_holds_that_of_its_points(centred):
    rng, groups = np.random.default_rng(0), Groups(Intervals(DTYPES["float32"]))
    layer = torch.nn.functional.layer_norm if centred else torch.nn.functional.rms_norm
    for width, radius in (2, 1), (3, 0.1), (8, 2), (8, 1e-3):
        centre = rng.normal(size=(300, width))
        x = (centre + radius * rng.uniform(-2, 2, centre.shape).clip(-1, 1)).astype(np.float32)
        box = Box(np.minimum(centre - radius, x), np.maximum(centre + radius, x))
        y = layer(torch.from_numpy(x), (width,), eps=1e-3).double().numpy()
        assert Box(y, y).within(groups.standardize(box, 1e-3, centred)).all()


@pytest.mark.parametrize("size", [1, 3, 64])
def test_a_key_may_be_normalized_in_bfloat16(size):
    x = torch.randn(2000, size, generator=torch.Generator().manual_seed(0)).bfloat16()
    y = (x * torch.rsqrt((x * x).sum(1, keepdim=True) + 1e-6)).double().numpy()
    groups, points = Groups(Intervals(DTYPES["bfloat16"])), x.double().numpy()
    assert Box(y, y).within(groups.normalize(Box(points, points), size, 1e-6, mean=False)).all()


@pytest.mark.parametrize("exponent", [-1, -0.5, 0.5])
def test_a_power_that_may_be_infinite_or_nan_has_no_bound(exponent):
    kernel, box = Intervals(DTYPES["float32"]), Box(np.array([-1.0]), np.array([2.0]))
    assert kernel.power(box, 2).lo == 0
    with np.errstate(all="ignore"), pytest.raises(MayOverflow):
        kernel.power(box, exponent)
