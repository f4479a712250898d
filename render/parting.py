"""In words: where a decoded value first leaves the machine's, and whether rounding is why."""

from typing import TYPE_CHECKING

import numpy as np

from hardwire.render.text import short

if TYPE_CHECKING:
    from hardwire.render.tracing import Trace


def parting_text(trace: "Trace") -> str:
    if not (parted := trace.parting):
        return ""
    row, parts = parted
    when = "by" if row and trace.steps[row] - trace.steps[row - 1] > 1 else "at"
    what = " and ".join(map(str, parts)) + (" leave" if parts[1:] else " leaves")
    text = f"The decoded {what} the machine's {when} step {trace.steps[row]:,}."
    return text + _stall(trace, row) * any(part.kind == "counter" for part in parts)


def _stall(trace: "Trace", row: int) -> str:
    """Names a value that had moved steadily, and stops in `row` as its step is rounded away."""
    step, network = trace.steps[row], trace.pair.network
    if row < 3 or trace.steps[row - 3] != step - 3 or len({*trace.string[step - 3 : step]}) > 1:
        return ""
    for part, noun in (("cells", "cell"), ("hidden", "unit")):
        if part not in trace.activations:
            continue
        values = trace.activations[part][row - 3 : row + 1]
        with np.errstate(all="ignore"):
            earlier, stride, last = np.diff(values, axis=0)
            half_gap = 2 ** (np.floor(np.log2(np.abs(values[-1]))) - network.arithmetic().bits)
        stalled = (last == 0) & (stride == earlier) & (stride != 0) & (np.abs(stride) <= half_gap)
        for n in np.flatnonzero(stalled).tolist():
            value, name = f"{values[-1, n]:,.10g}", short(trace.units[n])
            return (
                f' There the {noun} "{name}" sticks at {value}: in {network.dtype}, {value} '
                f"{'+-'[int(stride[n] < 0)]} {abs(stride[n]):g} rounds back to {value}."
            )
    return ""
