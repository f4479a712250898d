"""The rule for a Stack-RNN that counts.

If some kinds of cell `count`, the claim also says: while the machine is alive, its one register is
the *tally*, the number of such cells that lie on top of the stack with no other between them. That
holds of the empty stack, and `tally_updates` gives the only updates that keep it. So the top cell
counts exactly if the register is positive, and a pop need not list the other combinations. An
edge from a dead view, or to dead views alone, gets no such allowance and may update as it likes.
"""

from hardwire.verify.checker.certificate import CellKind
from hardwire.verify.checker.views import Updates


def tally_updates(top: CellKind | None, pushed_counts: bool | None) -> Updates | None:
    """`top` is None on the empty stack, and `pushed_counts` for a pop. None if no update serves."""
    if pushed_counts is not None:
        return ((1, 1),) if pushed_counts else ((0, 0),)
    if top is None:
        return ((0, 0),)
    return ((1, -1),) if top.counts else None  # any tally may lie under a cell that does not count


def may_be_on_top(kind: CellKind, registers: tuple[int, ...]) -> bool:
    return kind.counts == (registers[0] > 0)
