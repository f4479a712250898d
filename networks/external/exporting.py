"""Traces a cell with `torch.export`, and makes sure that the trace is the cell.

The exporter refuses control flow that depends on values, and turns changes in place into plain
operations. What it cannot see is checked here: a dependence on anything that a call changes apart
from the state, on the size of the batch, or on whether the cell is being traced.
"""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from hardwire.base.progress import OutOfTime, tick
from hardwire.networks.external.batch_size import VARIES, require_any_size, require_apart
from hardwire.networks.external.calling import first_line
from hardwire.networks.external.cell import BoundCell, Parts
from hardwire.networks.external.fingerprints import fingerprint
from hardwire.networks.external.in_place import Overlaps, require_known_views
from hardwire.networks.external.operators import interpret
from hardwire.networks.external.side_effects import Reachable
from hardwire.networks.external.symbols import BATCH, Builder
from hardwire.networks.external.watching import Watch
from hardwire.networks.graph import Graph, NoRule, State, given

_WHOLE = "rms_norm"  # it has a rule of its own, since torch may fuse it
_REORDERED = 2.0**-10  # in plain operations, a fused kernel's sums may go in another order


class _Both(nn.Module):
    """One step, and the readout of a second state."""

    def __init__(self, cell: BoundCell, watch: Watch | None = None) -> None:
        super().__init__()
        self._cell, self._watch = cell, watch
        self.held = nn.ModuleList(cell.code.caller.roots)

    def forward(self, one_hot: Tensor, stepped: Parts, read: Parts) -> Parts:
        code, watch = self._cell.code, self._watch or Watch()
        watch.note(one_hot, stepped, read)
        with watch:
            result, after = code.readout(code.joined(read)), self._cell.step(stepped, one_hot)
        if watch.cause:
            raise NoRule(watch.cause)
        result = result["logits"] if isinstance(result, dict) else result
        watch.note(results := (*after, getattr(result, "logits", result)))
        return results


def traced(cell: BoundCell) -> Graph:
    if cell.dtype not in ("float32", "float64"):
        raise NoRule(f"a cell is proved in float32 or float64, and this one runs in {cell.dtype}")
    tick("tracing the cell")
    both, caller = _Both(cell), cell.code.caller
    outlines, graphs = [], []
    for batch in BATCH, 1:
        reachable, after = _require_no_side_effect(cell, real := Watch(), batch)
        with caller.evaluating(), _exporting():
            program = torch.export.export(_Both(cell, watch := Watch(real)), _example(cell, batch))
            outlines.append(_outline(program))
            plain = program.run_decompositions(_composites())
        if real.read:
            raise NoRule(f"the cell reads a tensor by `{real.read}`, and so may branch on it")
        _require_pure(cell, plain)
        require_known_views(program, after)
        graphs.append(_graph(cell, plain, batch))
        with caller.calling(cell.network.source, "after it was traced"):
            # Bit for bit, since the least leak would add up on a long string.
            faithful = watch.calls == real.calls and _is_faithful(cell, program, batch)
            faithful = faithful and _is_faithful(cell, plain, batch, _REORDERED)
        if not faithful:
            raise NoRule("the cell's trace does not compute what the cell does")
    # One outline may still be two functions: `squeeze()` drops a batch of one, and shifts the axes.
    if outlines[0] != outlines[1] or fingerprint(graphs[0]) != fingerprint(graphs[1]):
        raise NoRule(f"{VARIES}, or from call to call")
    with caller.evaluating(), _exporting():
        require_any_size(both, _example(cell, BATCH), reachable.namespaces.values())
    with caller.calling(cell.network.source, "after it was traced"):
        require_apart(both, _example(cell, 1))
    return graphs[0]


def _require_no_side_effect(cell: BoundCell, watch: Watch, batch: int) -> tuple[Reachable, Parts]:
    """Gives what the cell can reach, and its state after the step that is watched."""
    code = cell.code
    with code.caller.calling(cell.network.source, "before it was traced"):
        example = _example(cell, batch)
        with Overlaps() as overlaps:  # type: ignore[no-untyped-call]
            _Both(cell)(*example)  # a first call may fill a cache
        if overlaps.found:
            raise NoRule(f"the cell's `{overlaps.found}` writes over entries that it also uses")
        reachable = Reachable(code.step, code.readout)
        after = _Both(cell, watch)(*_example(cell, batch))[:-1]
        if name := reachable.changed() or next(chain.from_iterable(map(vars, after)), None):
            raise NoRule(f"the cell changes `{name}` from call to call, apart from its state")
    return reachable, after


def _example(cell: BoundCell, batch: int) -> tuple[Tensor, Parts, Parts]:
    state = cell.packed(cell.start).repeat(batch, 1)
    return cell.one_hot(cell.trial[:batch, 0]), cell.unpacked(state), cell.unpacked(state)


@contextmanager
def _exporting() -> Iterator[None]:
    """Without the exporter's own reports. It computes nothing, and refuses `stock_call`."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stderr(io.StringIO()),
            torch.autocast("cpu", enabled=False),
            torch.no_grad(),
        ):
            yield
    except (NoRule, OutOfTime, MemoryError):
        raise
    except Exception as error:
        why = first_line(error)
        why = "its control flow depends on its values" if "data-dependent" in why else why
        raise NoRule(f"torch.export cannot trace the cell: {why}") from None
    finally:
        logging.disable(level)


def _composites() -> dict[Any, Any]:
    """Only what torch itself runs as smaller operations, so that no rounding is changed."""
    table = torch.export.default_decompositions()
    key = torch.DispatchKey.CompositeImplicitAutograd
    return {
        op: table[op]
        for op in table
        if op.namespace == "aten"
        and op._opname != _WHOLE
        and torch._C._dispatch_has_kernel(op.name())
        and op.has_kernel_for_dispatch_key(key)
    }


def _outline(program: ExportedProgram) -> list[str]:
    """All of a trace but its shapes, which are lists of integers."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value if type(item) is not int]
        return value

    nodes = [n for n in program.graph.nodes if n.op != "placeholder"]
    outline = [f"{n.target} {list(map(plain, n.args))} {n.kwargs}" for n in nodes]
    constants = (c for c in program.constants.values() if isinstance(c, Tensor))
    return outline + [str(constant.tolist()) for constant in constants]


def _require_pure(cell: BoundCell, program: ExportedProgram) -> None:
    """A step may change its arguments, unless two parts of a state could then be one tensor."""
    for spec in program.graph_signature.output_specs:
        harmless = spec.kind.name == "USER_INPUT_MUTATION" and len(cell.start) == 1
        if spec.kind.name != "USER_OUTPUT" and not harmless:
            raise NoRule("the cell changes a weight, a buffer or a part of its state in place")


def _is_faithful(cell: BoundCell, program: ExportedProgram, batch: int, error: float = 0) -> bool:
    """Along a few strings, to within that share of each result's largest entry."""
    module, state = program.module(), cell.packed(cell.start).repeat(batch, 1)
    for tokens in cell.trial[:batch].T:
        real, copied = (
            run(cell.one_hot(tokens), cell.unpacked(state), cell.unpacked(state))
            for run in (_Both(cell), module)
        )
        for a, b in zip(real, copied, strict=True):
            room = error and error * max(1, float(a.abs().max()))
            if a.shape != b.shape or not torch.allclose(a, b, rtol=0, atol=room):
                return False
        state = cell.packed(real[:-1])
    return True


def _graph(cell: BoundCell, program: ExportedProgram, batch: int) -> Graph:
    builder = Builder(dtype := getattr(torch, cell.dtype), batch)
    if any(part.dtype != dtype or not part.isfinite().all() for part in cell.start):
        raise NoRule(f"a part of the cell's state is not a finite {cell.dtype}")
    token = given("token", cell.width)
    values = [given(f"state {n}", part.numel()) for n, part in enumerate(cell.start)]
    state = [builder.given(v, part.shape[1:]) for v, part in zip(values, cell.start, strict=True)]
    *nexts, logits = interpret(program, builder, builder.given(token, (cell.width,)), state * 2)
    initial = (part.flatten().double().cpu().numpy() for part in cell.start)
    parts = map(State, values, initial, map(builder.result, nexts))
    return Graph(token, list(parts), builder.result(logits))
