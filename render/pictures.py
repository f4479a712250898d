"""The one picture of a machine, a network or a trace, as SVG or PNG."""

from pathlib import Path
from typing import TYPE_CHECKING

from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike
from hardwire.base.writing import replacing
from hardwire.networks.network import Network
from hardwire.render.diagram import diagram

if TYPE_CHECKING:
    from hardwire.render.tracing import Trace


def picture_kind(path: PathLike) -> str:
    if (kind := Path(path).suffix.lower()[1:]) not in ("svg", "png"):
        raise HardwireError("a picture's name must end in .svg or .png", Place(str(path)))
    return kind


def picture_of(subject: "Machine | Network | Trace", kind: str) -> bytes:
    if isinstance(subject, Machine):
        return diagram(subject).picture(kind)
    from hardwire.render.figures import picture
    from hardwire.render.plots import trace_figure
    from hardwire.render.weights import weights_figure

    if isinstance(subject, Network):
        return picture(lambda: weights_figure(subject), kind)
    return picture(lambda: trace_figure(subject), kind)


def save_picture(subject: "Machine | Network | Trace", path: PathLike) -> None:
    kind = picture_kind(path)
    with replacing(path) as scratch:
        scratch.write_bytes(picture_of(subject, kind))
