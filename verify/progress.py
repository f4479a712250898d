"""The record of what enumeration has run."""

from typing import Annotated

import msgspec

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Size = Annotated[float, msgspec.Meta(ge=0)]


class Audit(msgspec.Struct, forbid_unknown_fields=True):
    """How an engine's logits have compared with the network's equations."""

    engine: str = ""
    deviation: _Size = 0.0  # the largest difference
    compared: _Count = 0  # strings that ran on both
    margin: _Size = 1e38  # unused, but a part of the file's format and its digest

    def include(self, other: "Audit") -> None:
        if other.engine not in self.engine:
            self.engine = " and ".join(filter(None, [self.engine, other.engine]))
        self.deviation = max(self.deviation, other.deviation)
        self.compared += other.compared


class Progress(msgspec.Struct, forbid_unknown_fields=True):
    """All that a later run needs in order to go on, and that a verdict must say about this one."""

    checked: int = -1
    stage: str = ""  # a digest of the tasks that are under way
    done: _Count = 0  # how many of them, from the first on, found nothing
    on_stock: int | None = None  # once an engine has run: how far stock torch alone had checked
    band: _Size | None = 0.0  # None once an engine has strayed; no other value matters
    audit: Audit = msgspec.field(default_factory=Audit)
    notes: list[str] = msgspec.field(default_factory=list)

    def note(self, text: str) -> None:
        if text and text not in self.notes:
            self.notes.append(text)

    def engine(self, proved: float, reach: float) -> str | None:
        """The engine that agreement to `reach` rests on, if any."""
        relied = self.on_stock is not None and reach > max(proved, self.on_stock)
        return self.audit.engine if relied else None

    def remarks(self) -> str:
        """To follow "stock torch on this CPU"."""
        notes, audit = self.notes.copy(), self.audit
        if self.on_stock is not None:
            notes.append(
                f"from length {self.on_stock + 1:,}, {audit.engine}, within {audit.deviation:.2g} "
                f"of the network's equations in float64 on {audit.compared:,} strings"
            )
        return "".join(f"; {note}" for note in notes)
