"""The ellipsoid domain holds what stock modules compute, and containment is never overstated."""

from fractions import Fraction

import numpy as np
import pytest
import torch

import hardwire
from hardwire.networks.dtypes import DTYPES, REAL
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.ellipsoids import Dynamics, anchored, piece, within
from hardwire.verify.checker.domains.forms import Forms

from support.common import compiled, edited

UNITS = 3


def random_network(cell, layers, rng):
    if cell == "linear":
        network = compiled("tomita4", "linear")
    else:
        options = {"nonlinearity": cell} if cell in ("tanh", "relu") else {}
        kind = getattr(torch.nn, cell.upper(), torch.nn.RNN)
        embedding = torch.nn.Embedding(2, 2) if layers > 1 else None
        rnn, readout = kind(2, UNITS, layers, **options), torch.nn.Linear(UNITS, 2)
        network = hardwire.from_torch(rnn, readout, embedding, inputs=["0", "1"])

    def scramble(tensors):
        for tensor in tensors.values():
            tensor[...] = rng.normal(size=tensor.shape) * 2.0 ** rng.integers(-2, 2, tensor.shape)

    return edited(network, scramble)


def flat(state):
    return torch.cat([layer for part in state for layer in part], 1).double().numpy()


def excess(regions, points, directions):
    """How far each point lies beyond its region, in the worst of these directions."""
    n = regions.centre.shape[1]
    moved = directions @ regions.factors
    reach = sum(np.linalg.norm(part, axis=2) for part in (moved[..., :n], moved[..., n:]))
    reach += np.einsum("bdi,bi->bd", np.abs(directions), regions.rest)
    return (np.einsum("bdi,bi->bd", directions, points - regions.centre) - reach).max(1)


def worst_directions(regions, points):
    """Each is the normal of an ellipsoid round the region, which closes in on the point."""
    n, step = regions.centre.shape[1], (points - regions.centre)[..., None]
    parts = [regions.factors[..., :n], regions.factors[..., n:]]
    parts += [regions.rest[:, :, None] * axis[:, None] for axis in np.eye(n)]
    shapes, weights, found = np.array([p @ p.mT for p in parts]), np.ones((n + 2, len(step))), []
    for _ in range(8):
        normal = np.linalg.pinv(np.einsum("kbij,kb->bij", shapes, 1 / weights), 1e-30) @ step
        normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-300
        weights = np.sqrt(np.abs(normal.mT @ shapes @ normal))[..., 0, 0] + 1e-30
        found.append(normal.mT)
    return np.concatenate(found, 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("cell", "layers"),
    [("tanh", 1), ("relu", 2), ("gru", 1), ("gru", 2), ("lstm", 1), ("lstm", 2), ("linear", 1)],
)
def test_stock_steps_from_an_ellipsoid_land_in_its_image(cell, layers, dtype):
    rng, rows = np.random.default_rng(0), 150
    network = random_network(cell, layers, rng).cast(DTYPES[dtype])
    module, dynamics = network.to_torch(), Dynamics(network.graph(), DTYPES[dtype])
    state = tuple(
        torch.tensor(rng.uniform(-1, 1, part.shape), dtype=part.dtype)
        for part in module.initial(rows)
    )
    # Each state is on the surface of its ellipsoid, which may be thin, or as small as rounding.
    points, n = flat(state), dynamics.width
    factor = rng.normal(size=(rows, n, n)) * 10.0 ** rng.uniform(-3, 0, (rows, 1, n))
    factor *= rng.choice([0, 1e-6, 0.01, 0.1, 1], (rows, 1, 1))
    u = rng.normal(size=(rows, n, 1)) * np.linalg.norm(factor + 1e-9, axis=1)[..., None]
    centre = points - (factor @ (u / np.linalg.norm(u, axis=1, keepdims=True)))[..., 0] * 0.999
    box = Box(points - rng.choice([0, 0.3], (rows, n)), points + rng.choice([0, 0.01], (rows, n)))
    boxed = (rng.random((rows, n)) < 0.2) & (rng.random((rows, 1)) < 0.3)
    regions, exact = anchored(centre, factor, box, boxed), ~factor.any((1, 2)) & ~boxed.any(1)
    for step in range(3):
        symbols = rng.integers(2, size=rows)
        with torch.no_grad():
            state = module.step(torch.tensor(symbols), state)
            logits = module.readout(state[0][-1]).double().numpy()
        regions, points = dynamics.step(regions, symbols), flat(state)
        assert Box(points, points).within(Box(regions.lo, regions.hi)).all()
        assert excess(regions, points, worst_directions(regions, points)).max() <= 0
        assert Box(logits, logits).within(dynamics.logits(regions, False)).all()
        lo, hi = dynamics.logits(regions, True)
        assert ((lo - logits).max(1) <= (hi - logits).min(1)).all()
        if not step:
            width = np.median(np.abs(regions.factors[exact]).sum(2))
            assert width < max(2.0 ** (9 - DTYPES[dtype].bits), 1e-8)


@pytest.mark.parametrize("op", ["tanh", "sigmoid", "relu"])
def test_a_chord_is_within_its_gap_and_no_further(op):
    rng, forms = np.random.default_rng(0), Forms(REAL, 400, 1, None)
    centre, radius = rng.normal(size=(400, 1)) * 3, 10.0 ** rng.uniform(-3, 1.5, (400, 1))
    with np.errstate(all="ignore"):
        y = getattr(forms, op)(forms.form(centre, radius[..., None], 0 * radius))
    u = np.linspace(-1, 1, 2001)
    true = getattr(torch, op)(torch.tensor(centre + radius * u)).numpy()
    gap = np.abs(true - y.centre - y.linear[:, 0] * u).max(1)
    assert (gap <= y.rest[:, 0]).all()
    assert (y.rest[:, 0] <= gap * 1.02 + 1e-8).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", ["silu", "softplus", "exp"])
def test_an_unbounded_activation_is_within_its_gap(op, dtype):
    rng, forms = np.random.default_rng(0), Forms(DTYPES[dtype], 600, 1, None)
    centre = rng.normal(size=(600, 1)) * rng.choice([1, 4, 15], (600, 1))
    radius = 10.0 ** rng.uniform(-5, 1, (600, 1))
    with np.errstate(all="ignore"):
        y = getattr(forms, op)(forms.form(centre, radius[..., None], 0 * radius))
    x = torch.tensor(centre + radius * np.linspace(-1, 1, 501)).to(getattr(torch, dtype))
    u = (x.double().numpy() - centre) / radius
    stock = getattr(torch.nn.functional, op, torch.exp)(x).double().numpy()
    gap = np.abs(stock - y.centre - y.linear[:, 0] * u) * (np.abs(u) <= 1)
    assert (gap <= y.rest).all()
    assert (y.rest <= (radius**2 / 2 + 1e-5) * np.maximum(y.box.size, 1))[radius < 1].all()


@pytest.mark.parametrize("count", [2, 3, 16])
@pytest.mark.parametrize("scale", [0, 2.0**-120, 1, 2.0**300])
def test_each_point_of_a_region_is_in_some_piece(count, scale):
    rng, rows, n = np.random.default_rng(0), 400, 3
    factor = rng.normal(size=(rows, n, n)) * 10.0 ** rng.uniform(-2, 0, (rows, 1, n)) * scale
    centre, unboxed = rng.normal(size=(rows, n)) * scale, np.zeros((rows, n), bool)
    regions = anchored(centre, factor, Box(centre, centre), unboxed)
    # On the surface, and half of them where two pieces meet or at a tip, where the fit is exact.
    coordinates, u = rng.integers(n, size=rows), rng.normal(size=(rows, n))
    row = factor[range(rows), coordinates] / scale if scale else np.ones((rows, n))
    row /= np.linalg.norm(row, axis=1, keepdims=True)
    u = np.cross(u, row)
    x = np.r_[rng.uniform(-1, 1, rows // 2), rng.choice(np.linspace(-1, 1, count + 1), rows // 2)]
    u = x[:, None] * row + u * (np.sqrt(1 - x**2) / np.linalg.norm(u, axis=1))[:, None]
    points, beyond = centre + (factor @ u[..., None])[..., 0], []
    for number in range(count):
        part = piece(regions, coordinates, np.full(rows, count), np.full(rows, number))
        unit = scale if scale > 1 else 1
        part = part._replace(**{k: getattr(part, k) / unit for k in ("centre", "factors", "rest")})
        beyond.append(excess(part, points / unit, worst_directions(part, points / unit)))
    assert np.min(beyond, 0).max() <= 0
    if scale == 1:
        widths = [
            np.linalg.norm(r.factors[range(rows), coordinates], axis=1) for r in (part, regions)
        ]
        assert (widths[0] < widths[1] * 1.75 / count).all()


def disc(centre, radius, boxed=(False, False), lo=0.0, hi=0.0):
    ends = Box(np.full((1, 2), lo), np.full((1, 2), hi))
    return anchored(np.float64([centre]), radius * np.eye(2)[None], ends, np.array([boxed]))


@pytest.mark.parametrize("scale", [2.0**-40, 1.0, 2.0**300])
def test_containment_at_the_edge(scale):
    anchor, shares = disc([0, 0], scale), np.array([[2**15, 2**15, 1]])
    for radius, inside in [(0.4999, True), (np.nextafter(0.5, 1), False), (0.6, False)]:
        assert (Fraction(radius) + Fraction(1, 2) <= 1) == inside
        assert within(disc([0, scale / 2], radius * scale), anchor, shares)[0] == inside


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("part", ["centre", "factors", "rest"])
def test_nothing_that_overflows_is_contained(part, bad):
    region = disc([0, 0], 0.1)
    assert within(region, disc([0, 0], 1), np.ones((1, 3)))[0]
    getattr(region, part).flat[1] = bad
    assert not within(region, disc([0, 0], 1), np.ones((1, 3)))[0]
    assert not within(region, disc([0, 0], 1e200), np.ones((1, 3)))[0]


def test_a_boxed_coordinate_is_held_to_its_box():
    anchor, shares = disc([0, 0], 1, (False, True), 3, np.inf), np.ones((1, 3))
    assert within(disc([0, 0], 0.1, (False, True), 3, np.inf), anchor, shares)[0]
    assert not within(disc([0, 0], 0.1, (False, True), 2.9, 4), anchor, shares)[0]
    assert not within(disc([0, 0], 0.1, (False, True), np.nan, 4), anchor, shares)[0]
    assert not within(disc([0, 0], 0.1), anchor, shares)[0]
    assert not within(anchor, disc([0, 0], 1e9), shares)[0]
