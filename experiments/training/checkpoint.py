"""A run's state between epochs, and the safetensors file that keeps it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import naming
from hardwire.base.strings import String
from hardwire.base.writing import replacing
from hardwire.experiments.training.learner import Learner, Measure

_KEY = "hardwire-training"
# Each part of Adam's state: its name in our file, and in torch.
_ADAM = {"mean": "exp_avg", "square": "exp_avg_sq", "steps": "step"}


class Standing(msgspec.Struct, frozen=True):
    """Where a run stands. A *round* is all of training, or with repair, what precedes a verdict."""

    digest: str  # of the network's form and the data, which a resumed run must share
    best: Measure  # of the best weights of this round, on the validation strings
    epoch: int = 0
    round_began: int = 0
    unknowns: int = 0  # rounds that ended with neither a proof nor a counterexample
    unfit: float | None = None  # the loss that the last round ended with, if it left errors
    counterexamples: tuple[String, ...] = ()
    finished: bool = False  # nothing is left to resume, so another run may replace it
    format: int = 1


@dataclass(frozen=True)
class Checkpoint:
    standing: Standing
    tensors: dict[str, Tensor]  # `weights.*`, `best.*`, and each part of Adam's state

    def part(self, prefix: str) -> dict[str, Tensor]:
        start = f"{prefix}."
        return {n.removeprefix(start): t for n, t in self.tensors.items() if n.startswith(start)}

    def restore(self, learner: Learner) -> None:
        with torch.no_grad():
            for name, weight in learner.weights.items():
                weight.copy_(self.tensors[f"weights.{name}"])
        state = {
            number: {key: self.tensors[f"{part}.{name}"].clone() for part, key in _ADAM.items()}
            for number, name in enumerate(learner.weights)
        }
        learner.optimizer.load_state_dict(learner.optimizer.state_dict() | {"state": state})

    def save(self, path: Path) -> None:
        metadata = {_KEY: msgspec.json.encode(self.standing).decode()}
        with replacing(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(self.tensors, metadata))


def take(learner: Learner, standing: Standing, best: dict[str, Tensor] | None = None) -> Checkpoint:
    """Copies the learner's state. Its weights are also the best, unless `best` is given."""
    tensors = {f"best.{name}": weight for name, weight in (best or learner.weights).items()}
    for name, weight in learner.weights.items():
        tensors[f"weights.{name}"] = weight
        for part, key in _ADAM.items():  # Adam has no state before its first step
            zero = torch.zeros(()) if key == "step" else torch.zeros_like(weight)
            tensors[f"{part}.{name}"] = learner.optimizer.state[weight].get(key, zero)
    return Checkpoint(
        standing, {n: t.detach().to("cpu", copy=True).contiguous() for n, t in tensors.items()}
    )


def read_checkpoint(path: Path) -> Checkpoint:
    with naming(path, "read"):
        limits.NETWORK_BYTES.check(path.stat().st_size // 4, Place(str(path)))
    try:
        with safetensors.safe_open(path, "pt") as file:
            standing = msgspec.json.decode((file.metadata() or {}).get(_KEY, ""), type=Standing)
            names: list[str] = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, msgspec.DecodeError, OSError) as error:
        raise HardwireError(
            f"not a whole training checkpoint ({error})", Place(str(path))
        ) from None
    if standing.format != 1:
        raise HardwireError("a later release wrote this", Place(str(path)), hint="upgrade Hardwire")
    return Checkpoint(standing, tensors)


def require_same_run(stored: Checkpoint, new: Checkpoint, path: Path) -> None:
    if stored.standing.digest != new.standing.digest:
        hint = "resume with the data, the seed and the network options that it began with"
        raise HardwireError("this checkpoint is of another run", Place(str(path)), hint=hint)
    shapes = {name: tensor.shape for name, tensor in new.tensors.items()}
    found = {name: t.shape for name, t in stored.tensors.items() if t.isfinite().all()}
    if found != shapes:
        raise HardwireError("this checkpoint's tensors are damaged", Place(str(path)))
