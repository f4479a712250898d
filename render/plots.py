"""The plot of a trace: the machine's memory, the network's units and the margin, step by step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hardwire.base.names import quote
from hardwire.networks.architectures.stacks import cell_names
from hardwire.networks.dtypes import Array
from hardwire.render.configurations import SIGHT
from hardwire.render.figures import ASIDE, BLUE, FAINT, GREEN, INK, RED, SIGNED, Figure, new_figure
from hardwire.render.probes import Target, targets
from hardwire.render.text import counted, short, spell
from hardwire.render.units import liveliest, unit_scales, unit_values

if TYPE_CHECKING:
    from hardwire.render.tracing import Trace

_UNITS, _STATES, _COUNTERS, _TICKS = 24, 16, 3, 40
_MACHINE = {"color": "#b6bec9", "linewidth": 4.5, "label": "machine"}
_DECODED = {"color": BLUE, "linewidth": 1.2, "label": "decoded from the network"}

Panel = tuple[float, Callable[[Any], None]]  # its height in inches, and what draws it


def trace_figure(trace: "Trace") -> Figure:
    read, steps = trace.readings, trace.steps
    panels: list[Panel] = []
    for target in targets(trace.pair.question)[: 1 + _COUNTERS]:
        panels += _memory(trace, target, read.get(target))
    panels.append(_heat(trace, "Units", *unit_values(trace)))
    if "stack" in trace.activations:
        top = trace.activations["stack"][:, 0]
        names = cell_names(trace.pair.network) or [str(n) for n in range(top.shape[1])]
        panels.append(_heat(trace, "The network's top cell", names, top))
    panels.append((1.0, partial(_margin, trace)))

    heights = [height for height, _ in panels]
    figure = new_figure(10.5, sum(heights) + 0.36 * len(panels) + 0.5)
    column = figure.subplots(len(panels), sharex=True, height_ratios=heights)
    parted = trace.parting
    for axes, (_, draw) in zip(column, panels, strict=True):
        draw(axes)
        if parted:
            axes.axvline(steps[parted[0]], color=BLUE, linewidth=1, linestyle=":")
        if trace.first_error is not None:
            axes.axvline(trace.first_error, color=RED, linewidth=1, linestyle=":")
    label = f"symbols read of {spell(trace.string, trace.pair.machine.alphabet)}"
    if len(steps) <= len(trace.string):
        label += f"  ({len(steps):,} of {counted(len(trace.string) + 1, 'step')} are drawn)"
    elif len(steps) <= _TICKS:
        column[-1].set_xticks(steps, ["start", *(short(symbol, 6) for symbol in trace.string)])
        label = "the symbol just read"
    if len(trace.string) < trace.length:
        label += f"; only the first {len(trace.string):,} of {trace.length:,} symbols were run"
    if parted:
        label += f"\nblue dots: step {steps[parted[0]]:,}, where a decoded value is first wrong"
    column[-1].set_xlabel(label)
    column[-1].ticklabel_format(axis="y", useOffset=False)
    return figure


def _memory(trace: "Trace", target: Target, read: list[Any] | None) -> list[Panel]:
    """One part of the machine's configuration, under what a probe reads for it."""
    true = [target.of(config) for config in trace.configurations]
    if all(value is None for value in true):
        return []
    states = list(dict.fromkeys(filter(None, true)))[:_STATES] if target.kind == "state" else []

    def heights(values: list[Any]) -> Any:
        if target.kind == "state":
            values = [states.index(value) if value in states else None for value in values]
        elif target.kind == "stack":
            values = [None if value is None else len(value) for value in values]
        return np.array(values, np.float64)

    def draw(axes: Any) -> None:
        style = "default" if target.kind == "counter" else "steps-mid"
        lone = "o" * (np.isfinite(heights(true)).sum() == 1).item()  # a line needs two points
        axes.plot(trace.steps, heights(true), drawstyle=style, marker=lone, **_MACHINE)
        if read:
            axes.plot(trace.steps, heights(read), drawstyle=style, **_DECODED)
        title = str(target)
        if target.kind == "stack":
            title += " depth" + f", cut off at {SIGHT}" * (np.nanmax(heights(true)) == SIGHT).item()
        axes.set_title(title[0].upper() + title[1:])
        axes.legend(**ASIDE)
        axes.yaxis.get_major_locator().set_params(integer=True, nbins=4, min_n_ticks=1)
        if states:
            axes.set_yticks(range(len(states)), [short(quote(state), 30) for state in states])
            axes.set_ylim(len(states) - 0.5, -0.5)

    def drift(axes: Any) -> None:
        axes.axhspan(-0.5, 0.5, color=GREEN, alpha=0.1, lw=0, label="rounds to the right count")
        axes.plot(trace.steps, heights(read or []) - heights(true), color=BLUE)
        axes.set_title(f"Drift: the decoded {target}, less the machine's")
        axes.legend(**ASIDE)

    panels: list[Panel] = [(0.2 * len(states) + 0.1 if states else 0.9, draw)]
    if read and target.kind == "counter" and (np.abs(heights(read) - heights(true)) > 0.01).any():
        panels.append((0.9, drift))
    return panels


def _heat(trace: "Trace", title: str, names: Sequence[str], values: Array) -> Panel:
    chosen = liveliest(values, _UNITS)
    scales = unit_scales(values[:, chosen])
    shown = (values[:, chosen] / scales).T
    if len(shown) < len(names):
        title += f": the {len(shown)} of {len(names):,} that change most"

    def draw(axes: Any) -> None:
        steps = trace.steps
        edges = np.concatenate([[-0.5], (steps[1:] + steps[:-1]) / 2, [steps[-1] + 0.5]])
        rows = np.arange(len(shown) + 1) - 0.5
        axes.pcolormesh(edges, rows, shown, cmap=SIGNED, vmin=-1, vmax=1, rasterized=True)
        axes.set_yticks(range(len(shown)), [short(names[n], 56) for n in chosen], size=8)
        axes.invert_yaxis()
        axes.set_title(title)
        key = "orange is -1, blue is 1" + ", or a unit's greatest" * bool(scales.max() > 1)
        axes.set_title(key, loc="right", size=9, weight="normal", color=FAINT)

    return 0.17 * len(shown) + 0.05, draw


def _margin(trace: "Trace", axes: Any) -> None:
    # A logit that has overflowed has the greatest float for its margin, which no axis can span.
    margins = np.where(np.abs(trace.dips) < 1e300, trace.dips, np.nan)
    axes.axhline(0, color=FAINT, linewidth=0.8)
    dots = "." if len(margins) <= _TICKS or np.isnan(margins[1:]).any() else ""
    axes.plot(trace.steps, margins, color=INK, linewidth=1.2, marker=dots, markersize=4)
    if trace.first_error is not None:
        where = trace.first_error, margins[trace.steps == trace.first_error][0]
        label = f"first wrong answer: step {trace.first_error:,}"
        axes.plot(*where, "o", color=RED, label=label, clip_on=False)
        axes.legend(**ASIDE)
    axes.margins(y=0.12)
    axes.set_title("Margin: below 0 the answer is wrong")
