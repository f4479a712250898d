"""A network's weights as heat maps with named rows and columns."""

from typing import Any

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.render.figures import FAINT, INK, SIGNED, Figure, new_figure
from hardwire.render.labels import Layer, layers
from hardwire.render.text import counted, short

_LAYERS, _ROWS, _COLUMNS = 12, 32, 20  # in a figure, in a layer, and in one of its tensors
_GATES = 8  # or the symbols of a linear RNN, each of which has a block of rows
_NUMBERS = 240  # with more weights than this in a layer, colours alone show them
_NAME = 56
_CELL_WIDTH, _CELL_HEIGHT, _LETTER = 0.38, 0.23, 0.06  # inches


def weights_figure(network: Network) -> Figure:
    if not network.tensors:
        raise network.error("this model is its owner's code, so its weights cannot be drawn")
    everything = layers(network)
    grids = [_Grid(layer) for layer in everything[:_LAYERS]]
    across = max(len(grid.columns) for grid in grids)
    width = 0.9 + across * _CELL_WIDTH + _LETTER * max(len(r) for g in grids for r in g.rows)
    heights = [len(grid.rows) * _CELL_HEIGHT for grid in grids]
    slants = sum(0.5 + 0.64 * _LETTER * max(map(len, grid.columns)) for grid in grids)
    figure = new_figure(max(7, width), sum(heights) + slants + 0.3)
    panels = figure.subplots(len(grids), squeeze=False, height_ratios=heights)[:, 0]
    for axes, grid in zip(panels, grids, strict=True):
        grid.draw(axes, across + max(0, 7 - width) / _CELL_WIDTH)
    note = "Columns feed rows. Blue is positive, orange is negative and grey is 0."
    if rest := len(everything) - len(grids):
        note += f"\n{counted(rest, 'later layer')} left out."
    figure.supxlabel(note, fontsize=8, color=FAINT)
    return figure


class _Grid:
    """The corner of a layer that is drawn. A row or a column of NaN parts gates and tensors."""

    def __init__(self, layer: Layer) -> None:
        gates, size = layer.gates[:_GATES] or ("",), len(layer.rows)
        spans = [slice(n * size, (n + 1) * size) for n in range(len(gates))]
        live = [not layer.gates or any(p.values[s].any() for p in layer.parts) for s in spans]
        each = min(size, _ROWS // max(1, sum(live)))
        picked: list[int] = []
        self.rows: list[str] = []
        for gate, span, alive in zip(gates, spans, live, strict=True):
            names = [short(row, _NAME) for row in layer.rows[:each]] if alive else ["all 0"]
            self.rows += [""] * bool(picked) + [f"{gate}: " * bool(gate) + name for name in names]
            picked += [-1] * bool(picked) + list(range(span.start, span.start + len(names)))
        blocks: list[Array] = []
        self.columns: list[str] = []
        for part in layer.parts:
            if blocks and len(part.columns) + blocks[-1].shape[1] > 2:
                blocks.append(np.full((len(picked), 1), np.nan))
                self.columns.append("")
            blocks.append(part.values[picked, :_COLUMNS].astype(np.float64))
            self.columns += [short(column, _NAME) for column in part.columns[:_COLUMNS]]
        self.values = np.where(np.array(picked)[:, None] < 0, np.nan, np.hstack(blocks))
        widths = [len(part.columns) for part in layer.parts]
        cuts = [f"{each} of {size:,} rows"] * (each < size)
        cuts += [f"{_GATES} of {len(layer.gates):,} blocks"] * (len(layer.gates) > _GATES)
        cuts += [f"{_COLUMNS} of {max(widths):,} columns"] * (max(widths) > _COLUMNS)
        self.title = layer.title + f": the first {' and '.join(cuts)}" * bool(cuts)

    def draw(self, axes: Any, across: float) -> None:
        values, scale = self.values, float(np.nanmax(np.abs(self.values))) or 1.0
        shades = np.sign(values) * np.sqrt(np.abs(values) / scale)
        axes.imshow(shades, SIGNED, vmin=-1, vmax=1, aspect="auto", interpolation="none")
        weights = np.argwhere(np.nan_to_num(values))
        numbered = len(weights) <= _NUMBERS
        for row, column in weights if numbered else ():
            colour = "white" if shades[row, column] > 0.7 else INK
            style = {"ha": "center", "va": "center", "size": 7, "in_layout": False}
            axes.text(column, row, _number(values[row, column]), color=colour, **style)
        axes.set_title(self.title + f"  (darkest: {_number(scale)})" * (not numbered))
        axes.set_yticks(range(len(self.rows)), self.rows, size=8)
        slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(self.columns)), self.columns, size=8, **slanted)
        axes.hlines(np.arange(len(self.rows)) + 0.5, -0.5, len(self.columns), "white", lw=1)
        axes.vlines(np.arange(len(self.columns)) + 0.5, -0.5, len(self.rows) - 0.5, "white", lw=1)
        axes.set_xlim(-0.5, across - 0.5)
        axes.tick_params(length=0)
        axes.set_frame_on(False)


def _number(value: float) -> str:
    return f"{value:.0f}" if 10 <= abs(value) < 1e5 else f"{value:.2g}"
