"""A network's own torch module under Adam: a step of training, and a measurement."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.experiments.training.dataset import Batch
from hardwire.experiments.training.losses import total_loss
from hardwire.networks.io.checkpoints import to_array, to_tensor
from hardwire.networks.modules.recognizer import Recognizer
from hardwire.networks.network import Network

_PREFIX_SYMBOLS = 2**14  # in one call of a module that reads each prefix anew


class Diverged(Exception):
    """A loss or a gradient is not finite."""


class Measure(NamedTuple):
    loss: float  # the mean over all answers
    right: int  # the strings on which every answer is right
    strings: int


def device_named(name: str) -> torch.device:
    try:
        device = torch.device(name)
        if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
            raise RuntimeError(f"torch sees {torch.cuda.device_count()} CUDA devices")
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = f"cannot use the device {name}: {str(error).splitlines()[0][:100]}"
        raise HardwireError(cause, hint="--device cpu always works") from None
    return device


class Learner:
    def __init__(
        self,
        network: Network,
        device: torch.device,
        truncate: int | None = None,
        squared: bool = False,
    ) -> None:
        if squared and network.head_type.is_model:
            raise HardwireError("--squared is for the heads `accept`, `class` and `next`")
        self._network, self._truncate, self._squared = network, truncate, squared
        self.module = network.to_torch().to(device)
        # Whether one run answers for every prefix; end tokens would differ for each.
        self.unrolls = self.module.unrolls and not network.wiring.after
        if truncate and not (self.unrolls and isinstance(self.module, Recognizer)):
            raise HardwireError("--truncate is for recurrent networks that run one way")
        # Every tensor of the file is trained, the initial state included.
        self.weights: dict[str, Tensor] = self.module.state_dict(keep_vars=True)
        for weight in self.weights.values():
            weight.requires_grad_().grad = torch.zeros_like(weight)
        self.optimizer = torch.optim.Adam(self.weights.values())

    def network(self) -> Network:
        tensors = {name: to_array(tensor) for name, tensor in self.weights.items()}
        return replace(self._network, tensors=tensors)

    @torch.no_grad()
    def restart(self, network: Network) -> None:
        """Takes other weights of the same shapes, and forgets Adam's moments."""
        self.optimizer.state.clear()
        for name, weight in self.weights.items():
            weight.copy_(to_tensor(network.tensors[name]))

    def learn(self, batch: Batch, rate: float, clip: float, firmness: float = 0) -> None:
        """One step. `firmness` weighs a penalty on the top layer's distance from -1 and 1."""
        self.module.train()  # cuDNN keeps what a backward pass needs only in this mode
        self.optimizer.zero_grad(set_to_none=False)
        asked = max(1, int(batch.answers.count_nonzero()))
        for _, summaries, answers in self._asked(batch):
            loss = self._loss(summaries, answers)
            if firmness:
                loss = loss + firmness * answers.shape[1] * (1 - summaries.square()).mean(1).sum()
            (loss / asked).backward()  # type: ignore[no-untyped-call]
        norm = torch.nn.utils.clip_grad_norm_(self.weights.values(), clip or math.inf)
        if not norm.isfinite():
            raise Diverged
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()

    @torch.no_grad()
    def measure(self, batches: Iterable[Batch]) -> Measure:
        self.module.eval()
        loss, asked, right, strings = 0.0, 0, 0, 0
        for batch in batches:
            tick()
            wrong = torch.zeros_like(batch.answers[:, 0, 0], dtype=torch.bool)
            for rows, summaries, answers in self._asked(batch):
                loss, scores = loss + float(self._loss(summaries, answers)), self._scored(summaries)
                wrong[rows[torch.where(scores > 0, answers < 0, answers > 0).any(1)]] = True
            asked += int(batch.answers.count_nonzero())
            right, strings = right + int((~wrong).sum()), strings + len(wrong)
        return Measure(loss / max(asked, 1), right, strings)

    def scores(self, batch: Batch) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For the prefixes of which something is asked: their rows, scores and answers."""
        return ((rows, self._scored(seen), answers) for rows, seen, answers in self._asked(batch))

    def _asked(self, batch: Batch) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The same with summaries for scores. No gradient flows from one part to another."""
        symbols, answers = batch
        if self.unrolls:
            begin = 0
            for summaries in self._summaries(symbols):
                part = answers[:, begin : begin + summaries.shape[1]]
                rows, at = part.any(2).nonzero(as_tuple=True)
                yield rows, summaries[rows, at], part[rows, at]
                begin += summaries.shape[1]
            return
        size = max(1, _PREFIX_SYMBOLS // answers.shape[1])
        for asked in answers.any(2).T.nonzero().split(size):  # type: ignore[no-untyped-call]
            tick()
            lengths, rows = asked.unbind(1)
            if len(rows):
                wired = self.module.wired(symbols[rows, : int(lengths[-1])], lengths)
                yield rows, self.module.summary(*wired), answers[rows, lengths]

    def _summaries(self, symbols: Tensor) -> Iterator[Tensor]:
        """What the readout sees of each prefix, from the empty one: (batch, lengths, some)."""
        module, skipped = self.module, len(self._network.wiring.before)
        tokens, _ = module.wired(symbols, symbols.new_zeros(len(symbols)))
        state = module.initial(len(symbols))
        first = module.top(state)[:, None]
        if not (self._truncate and tokens.shape[1] and isinstance(module, Recognizer)):
            yield torch.cat([first, *module.unroll(tokens)], 1)[:, skipped:]
            return
        if not skipped:
            yield first
        skipped = max(0, skipped - 1)
        for piece in tokens.split(self._truncate, 1):  # type: ignore[no-untyped-call]
            outputs, state = module.advance(piece, tuple(part.detach() for part in state))
            yield outputs[:, skipped:]
            skipped = max(0, skipped - outputs.shape[1])

    def _scored(self, summaries: Tensor) -> Tensor:
        """Above 0 says yes; for an `lm`, log-probabilities. No gradient flows through them."""
        logits = self.module.readout(summaries).cpu().double().numpy(force=True)
        scores = self._network.decision._replace(threshold=None).scores(logits)
        return torch.from_numpy(scores).to(summaries)

    def _loss(self, summaries: Tensor, answers: Tensor) -> Tensor:
        return total_loss(
            self._network.decision, self.module.readout(summaries), answers, self._squared
        )
