"""A trained network's states in two dimensions, coloured by the machine's state.

With them go the anchors of a proof, or the path of a counterexample.
"""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from hardwire.base.errors import listing
from hardwire.networks.dtypes import Array
from hardwire.render.activations import Activations, activations
from hardwire.render.configurations import Configuration, configuration, walks
from hardwire.render.figures import FAINT, INK, RED, Figure, new_figure
from hardwire.render.probes import distinct_prefixes
from hardwire.render.text import short
from hardwire.render.tracing import Pair, Trace
from hardwire.verify import Verdict
from hardwire.verify.anchors import anchors_of

_STRINGS, _LENGTH = 36, 32
_ANCHORS = 600
# Red is kept for the wrong answer. States beyond these, the rarest, are grey.
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf"),
    *("#1b2a80", "#f7c948", "#0b5d3b", "#c5b0d5", "#98df8a", "#aec7e8", "#7b0f63", "#d9b38c"),
)
_TURN = np.linspace(0, 2 * np.pi, 33)
_CIRCLE = np.array([np.cos(_TURN), np.sin(_TURN)])


@dataclass(frozen=True)
class StateSpace:
    """Each array is (points, 2), along the sample's first two principal components."""

    points: Array
    states: list[str]  # the machine's, for each point
    shares: Array  # of the sample's variance, along each axis
    anchors: list[tuple[str, Array]]  # the machine's state, and the outline, of those drawn
    anchor_count: int
    path: Array  # of the counterexample, if there is one
    path_states: list[str]
    ends_wrong: bool  # the path gets as far as the wrong answer

    @property
    def method(self) -> str:
        strings = f"{_STRINGS} random strings of up to {_LENGTH} symbols"
        return f"{len(self.points):,} prefixes of {strings}"


def state_space(pair: Pair, verdict: Verdict, witness: Trace | None) -> StateSpace | None:
    """None if there are not two units to draw."""
    question, length = pair.question, min(_LENGTH, pair.affordable or _LENGTH)
    strings = walks(question, _STRINGS, length)
    rows, steps, configs = distinct_prefixes(question, strings)
    seen = activations(pair.network, pair.inputs[strings], range(length + 1))
    values = _units(seen)[rows, steps]
    finite = np.flatnonzero(np.isfinite(values).all(1))

    # In a graph's state the hidden units come first. Where an anchor has a box for one, its
    # ellipsoid says nothing, so such units are left out if that is usual, and else such anchors.
    anchors = anchors_of(verdict) if "hidden" in seen and not witness else []
    units = np.arange(values.shape[1])
    if anchors and (free := np.mean([a.boxed[units] for a in anchors], 0) < 0.5).sum() >= 2:
        units = units[free]
    values = values[finite][:, units]
    if min(values.shape) < 2:
        return None
    mean = values.mean(0)
    _, sizes, axes = np.linalg.svd(values - mean, full_matrices=False)
    if not sizes[0]:
        return None

    def flat(states: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray((states - mean) @ axes[:2].T)

    outlines = []
    for anchor in [a for a in anchors if not a.boxed[units].any()][:_ANCHORS]:
        turn, radii, _ = np.linalg.svd(axes[:2] @ anchor.factor[units], full_matrices=False)
        config = configuration(question, reduce(question.step, anchor.string, question.start))
        outlines.append((_name(config), flat(anchor.centre[units]) + (turn * radii @ _CIRCLE).T))
    path = flat(_units(witness.activations)[:, units]) if witness else np.zeros((0, 2))
    return StateSpace(
        points=flat(values),
        states=[_name(configs[n]) for n in finite],
        shares=np.square(sizes[:2] / np.linalg.norm(sizes)),
        anchors=outlines,
        anchor_count=len(anchors),
        path=path,
        path_states=list(map(_name, witness.configurations)) if witness else [],
        ends_wrong=bool(witness and witness.first_error == witness.length),
    )


def _units(seen: Activations) -> Array:
    return seen["hidden" if "hidden" in seen else "summary"]


def _name(config: Configuration) -> str:
    return short(listing(config.states, 3), 28) or "(stuck)"


def state_space_figure(space: StateSpace) -> Figure:
    figure = new_figure(8.5, 5)
    axes: Any = figure.subplots()
    common = [state for state, _ in Counter(space.states).most_common(len(_COLOURS))]
    colours = dict(zip(sorted(common, key=lambda s: (len(s), s)), _COLOURS, strict=False))

    def painted(states: list[str]) -> list[str]:
        return [colours.get(state, FAINT) for state in states]

    axes.scatter(*space.points.T, s=12, c=painted(space.states), alpha=0.6, lw=0)
    legend = [(state, axes.scatter([], [], c=colour)) for state, colour in colours.items()]
    if not colours.keys() >= {*space.states, *space.path_states, *dict(space.anchors)}:
        legend.append(("other states", axes.scatter([], [], c=FAINT)))
    for state, outline in space.anchors:
        axes.plot(*outline.T, color=colours.get(state, FAINT), linewidth=0.7, alpha=0.8)
    if space.anchors:
        legend.append(("an anchor", axes.scatter([], [], s=120, fc="none", ec=INK, lw=0.7)))
    if len(path := space.path):
        legend.append(("the counterexample", axes.plot(*path.T, color=INK, linewidth=0.7)[0]))
        axes.scatter(*path.T, s=26, c=painted(space.path_states), ec=INK, lw=0.6, zorder=3)
        start = axes.scatter(*path[0], s=90, marker="s", fc="none", ec=INK, zorder=4)
        legend.append(("its start", start))
    if space.ends_wrong:
        wrong = axes.scatter(*path[-1], s=110, marker="X", c=RED, ec="white", zorder=5)
        legend.append(("the wrong answer", wrong))
    labels, handles = zip(*legend, strict=True)
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), labelspacing=0.4)
    first, second = (f"principal component ({share:.0%} of the variance)" for share in space.shares)
    axes.set(xlabel=f"first {first}", ylabel=f"second {second}")
    return figure
