"""Lowers a compiled network's gains. Its gates are exactly saturated, so they have no gradient."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from hardwire.base.progress import tick
from hardwire.experiments.training.dataset import Batch
from hardwire.experiments.training.learner import Learner

_SHRINK = 0.5**0.5
_SLACK = 0.25  # a score may move by this share of itself, or of 1 if that is more


@torch.no_grad()
def soften(learner: Learner, probe: Sequence[Batch]) -> None:
    """Shrinks each gate in turn, for as long as the scores on `probe` stay near what they were."""

    def scores() -> Tensor:
        return torch.cat([s[y != 0] for batch in probe for _, s, y in learner.scores(batch)])

    original, gates = scores(), list(_gates(learner))
    for gate in gates:  # the list is a queue: a gate that shrinks goes to its end
        tick("lowering the gains")
        if max(float(part.abs().max()) for part in gate) <= 1:
            continue
        before = [part.clone() for part in gate]
        for part in gate:
            part *= _SHRINK
        if ((scores() - original).abs() <= _SLACK * original.abs().clamp(min=1)).all():
            gates.append(gate)
        else:
            for part, old in zip(gate, before, strict=True):
                part.copy_(old)


def _gates(learner: Learner) -> Iterator[Sequence[Tensor]]:
    """The weights and biases that feed one activation, as views."""
    for module in learner.module.modules():
        own = list(module.parameters(recurse=False))
        if isinstance(module, torch.nn.RNNBase):
            for layer in range(0, len(own), 4):
                split = (part.split(module.hidden_size) for part in own[layer : layer + 4])  # type: ignore[no-untyped-call]
                yield from zip(*split, strict=True)
        elif own:
            yield own
