"""What shape to give an anchor, and how to split one that fails."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.ellipsoids import Dynamics, Regions
from hardwire.verify.checker.domains.forms import norms
from hardwire.verify.prover.anchors.cover import Patch, unpacked
from hardwire.verify.prover.anchors.samples import Samples, Word

_ROOMY = 1.5  # an anchor is this much larger than its samples need
_AXES = 0.3  # each coordinate may move alone, by this much of its variance
_BALL = 0.12  # and by this much of the mean variance
_DRIFT = 0.3  # and by this much along the directions in which errors gather
_PRIOR = 30  # its parent's shape counts for as much as this many samples
_SHRINK = 4  # an anchor is at most this much smaller than its parent
_SATURATED = 3.0
_WIDE = 0.4
_NEEDLE = 0.85  # of a region's variance, along one direction
_FEW = 256  # samples that are enough to find a shape or a direction


def fitted(samples: Samples, members: Array, parent: Patch | None) -> Patch:
    """An anchor round these samples."""
    states = samples.states[members]
    box, centre = Box(states.min(0), states.max(0)), states.mean(0)
    boxed, scale, n = _saturated(samples, box), samples.dynamics.scale(centre), len(centre)
    points, least = (states - centre) * scale * ~boxed, parent.size / _SHRINK if parent else 0.02
    prior = _outline(parent) * np.outer(scale, scale) * _PRIOR / (_PRIOR + len(members))
    few = points[:: 1 + len(points) // (2 * _FEW)]
    weights = np.ones(len(few))
    drifts = samples.drifts[members[:: 1 + len(points) // (2 * _FEW)]] * ~boxed
    drifts = drifts / (norms(drifts)[:, None] + 1e-9)
    prior = prior + _DRIFT * drifts.T @ drifts / len(few)
    for _ in range(3):  # weight moves to the outliers, as it does for the least enclosing ellipsoid
        weights /= weights.sum()
        middle = weights @ few
        shape = (few - middle).T * weights @ (few - middle) + np.eye(n) * least**2 / n / 1e4
        shape += prior * shape.trace()
        shape += np.diag(_AXES * shape.diagonal() + _BALL * shape.trace() / n)
        whiten = dtrtri(np.linalg.cholesky(shape), lower=True)[0]
        weights *= (((few - middle) @ whiten.T) ** 2).sum(1) + 1e-9
    shape *= (((points - middle) @ whiten.T) ** 2).sum(1).max() * _ROOMY**2 + 1e-3
    shape *= max(1, least**2 / (shape.diagonal() @ ~boxed + 1e-20)) / np.outer(scale, scale)
    position = int(samples.positions[members[0]])
    patch = Patch.of(
        samples.dynamics, position, centre + middle / scale, shape, _widened(box), boxed
    )
    patch.members, patch.word = members, samples.word(members[samples.lengths[members].argmin()])
    patch.patience = parent.patience if parent else 1
    return patch


def around(
    samples: Samples, region: Regions, position: int, like: Patch | None, room: float
) -> Patch:
    """An anchor for one region that lands nowhere, with about that much `room` to spare."""
    centre, factors, rest, lo, hi, _ = (part[0] for part in region)
    boxed = _saturated(samples, Box(lo, hi)) | np.isinf(rest)
    spare = _outline(like) + np.diag(_BALL / len(centre) / samples.dynamics.scale(centre) ** 2)
    own = factors @ factors.T
    if (rest := np.where(boxed, 0, rest)).any():
        own = 2 * own + 2 * np.diag(rest * rest.sum())
    return Patch.of(
        samples.dynamics,
        position,
        centre,
        2.2 * own + room**2 * spare,
        _widened(Box(lo, hi)),
        boxed,
    )


def halves(samples: Samples, patch: Patch, word: Word) -> list[Array]:
    """Its samples, parted by where they lie and by where `word`, on which it fails, takes them."""
    members, every = patch.members, 1 + len(patch.members) // _FEW
    features = samples.features(samples.states[members])
    features -= features.mean(0)
    trail = [features[::every], *map(samples.features, samples.follow(members[::every], word)[:8])]
    points = np.hstack(trail)
    points -= points.mean(0)
    along = points @ points[(points**2).sum(1).argmax()]
    for _ in range(4):  # towards the longest axis
        along = points @ (along @ points)
        along /= np.abs(along).max() + 1e-300
    if every > 1:  # the others are placed by a linear fit
        gram = trail[0].T @ trail[0]
        gram += np.eye(len(gram)) * (gram.trace() * 1e-4 + 1e-300)
        along = features @ np.linalg.solve(gram, along @ trail[0])
    upper = along > (along.min() + along.max()) / 2
    return [half for half in (members[upper], members[~upper]) if len(half)]


def needles(regions: Regions, dynamics: Dynamics) -> tuple[Array, Array]:
    """For each region, whether it is long and thin, and the best coordinate to cut it along."""
    n, scale = dynamics.width, dynamics.scale(regions.centre) * ~regions.boxed
    image = (regions.factors[..., :n] * scale[..., None]).astype(np.float32)
    gram = image @ image.transpose(0, 2, 1)
    squares = np.einsum("bii->bi", gram) + 1e-30
    along = np.vecdot(gram, gram) / squares
    return along.max(1) > _NEEDLE * squares.sum(1), along.argmax(1)


def _outline(patch: Patch | None) -> Array:
    """Its shape, at a size of 1."""
    if not patch:
        return np.zeros(())
    factor = unpacked([patch.region]).factors[0] / patch.size
    return np.asarray(factor @ factor.T)


def _saturated(samples: Samples, box: Box) -> Array:
    """Gated cells that spread widely where tanh is flat, as those do that latch or grow."""
    far = (box.lo > _SATURATED) | (box.hi < -_SATURATED)
    return np.asarray(samples.dynamics.cells & far & (box.hi - box.lo > _WIDE * box.size))


def _widened(box: Box) -> Box:
    """For cells on one side of 0. A cell that keeps growing soon has no bound."""
    near, far = np.minimum(np.abs(box.lo), np.abs(box.hi)), box.size
    near = np.minimum(near * 0.85, 8 + near / 4)
    far = np.where(far > 2**20, np.inf, far * (1.2 + far / 16).clip(max=16))
    near, far = (x.astype(np.float32).astype(np.float64) for x in (near, far))
    return Box(np.where(box.lo > 0, near, -far), np.where(box.hi < 0, -near, far))
