"""One run of training: epochs, the best weights so far, and the checkpoint of both."""

import hashlib
import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.experiments.training import checkpoint
from hardwire.experiments.training.checkpoint import Standing
from hardwire.experiments.training.dataset import Lesson, batches
from hardwire.experiments.training.learner import Diverged, Learner, Measure
from hardwire.networks.io.checkpoints import to_array
from hardwire.networks.network import Network

_SAVE_SECONDS = 5
_MEASURED_AT_ONCE = 256
_WORST = sys.float_info.max  # stands for a loss that is not finite, which JSON cannot hold
_REPEATS = 4  # of each counterexample in an epoch


@dataclass(frozen=True)
class Schedule:
    epochs: int = 50
    batch: int = 32
    rate: float = 0.01
    clip: float = 1.0  # the greatest norm of a gradient; 0 for no clipping
    truncate: int | None = None
    squared: bool = False  # the loss is the squared error, and not the cross-entropy
    loss: float = 1e-3  # stop below this validation loss, if every answer is right
    time: float = math.inf
    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name in ("rate", "clip", "loss", "time"):
            if math.isnan(getattr(self, name)):
                raise HardwireError(f"--{name} is not a number")


class Run:
    """`state` is always that of a whole epoch with finite losses, whatever stopped the next one."""

    def __init__(
        self, learner: Learner, lessons: Sequence[Lesson], schedule: Schedule, path: Path | None
    ) -> None:
        self._learner, self._schedule, self._path = learner, schedule, path
        self._form, self._device = learner.network(), next(learner.module.parameters()).device
        shuffled = Random(schedule.seed).sample(lessons, len(lessons))
        held = len(lessons) // 10
        self._training, self._validation = shuffled[held:], shuffled[: held or None]
        self._saved, self.unrolls, self.seed = time.monotonic(), learner.unrolls, schedule.seed
        digest = _digest(self._form, lessons, schedule.seed)
        self.state = checkpoint.take(learner, Standing(digest, self._measure()))

    @property
    def standing(self) -> Standing:
        return self.state.standing

    def note(self, **changes: Any) -> None:
        self.state = replace(self.state, standing=msgspec.structs.replace(self.standing, **changes))

    def resume(self, stored: checkpoint.Checkpoint) -> None:
        stored.restore(self._learner)
        self.state = stored
        self.note(finished=False)

    def add(self, lessons: Sequence[Lesson]) -> None:
        """Counterexamples are both trained on and required."""
        self._training += list(lessons) * _REPEATS
        self._validation += lessons

    def best(self) -> Network:
        tensors = {name: to_array(tensor) for name, tensor in self.state.part("best").items()}
        return replace(self._form, tensors=tensors)

    def new_round(self, start: Network, **changes: Any) -> None:
        self._learner.restart(start)
        changes |= {"best": self._measure(), "round_began": self.standing.epoch}
        standing = msgspec.structs.replace(self.standing, **changes)
        self.state = checkpoint.take(self._learner, standing)

    def fit(self, loss: float, firmness: float = 0) -> bool:
        """Trains for the rest of the round, and says whether it got below `loss`."""
        while not self._fitted(loss):
            if self.standing.epoch - self.standing.round_began >= self._schedule.epochs:
                return False
            self._epoch(firmness)
            if time.monotonic() - self._saved > _SAVE_SECONDS:
                self.save()
        return True

    def save(self) -> None:
        if self._path:
            self.state.save(self._path)
        self._saved = time.monotonic()

    def _fitted(self, loss: float) -> bool:
        best = self.standing.best
        begun = self.standing.epoch > self.standing.round_began
        return begun and best.loss < loss and best.right == best.strings

    def _epoch(self, firmness: float) -> None:
        schedule, epoch, best = self._schedule, self.standing.epoch + 1, self.standing.best
        rng = Random(f"{schedule.seed} {epoch}")  # so that a resumed run draws the same batches
        # Batches of like length give short strings more weight, which would bias probabilities.
        pool = 1 if self._form.head_type.is_model else 16
        drawn = batches(self._training, schedule.batch, self._device, rng, pool)
        for n, batch in enumerate(drawn, 1):
            tick(f"epoch {epoch:,}, batch {n:,}: best validation loss {best.loss:.3g}")
            self._learner.learn(batch, schedule.rate, schedule.clip, firmness)
        measure = self._measure()
        # A later round must not end with the weights that the one before was judged by.
        better = measure.loss < best.loss or 0 < self.standing.round_began == epoch - 1
        standing = msgspec.structs.replace(
            self.standing, epoch=epoch, best=measure if better else best
        )
        state = checkpoint.take(
            self._learner, standing, None if better else self.state.part("best")
        )
        if measure.loss == _WORST or not all(t.isfinite().all() for t in state.tensors.values()):
            raise Diverged
        self.state = state

    def _measure(self) -> Measure:
        measure = self._learner.measure(batches(self._validation, _MEASURED_AT_ONCE, self._device))
        return measure if math.isfinite(measure.loss) else measure._replace(loss=_WORST)


def _digest(network: Network, lessons: Sequence[Lesson], seed: int) -> str:
    shapes = [tensor.shape for tensor in network.tensors.values()]
    form = network.architecture, network.head, network.alphabet, network.dtype, shapes, seed
    digest = hashlib.sha256(msgspec.json.encode(form))
    for lesson in lessons:
        digest.update(lesson.symbols.tobytes() + lesson.answers.tobytes())
    return digest.hexdigest()
