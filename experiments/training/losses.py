"""What training minimises. It follows from a head's decision, so a new head needs none."""

from torch import Tensor
from torch.nn.functional import softplus

from hardwire.networks.heads import Decision


def total_loss(decision: Decision, logits: Tensor, answers: Tensor, squared: bool) -> Tensor:
    """The sum of the cross-entropies, or of the squared errors of the probabilities.

    `answers` (strings, scores) is 1 where a score must say yes, -1 for no and 0 for either.
    """
    columns = list(decision.columns)
    if decision.rival == "zero":
        against = (-logits[:, columns] * answers)[answers != 0]
        return (against.sigmoid().square() if squared else softplus(against)).sum()
    logs = logits.log_softmax(1)  # of two logits, a no for one is a yes for the other
    right = logs[:, columns].where(answers > 0, logs.flip(1)[:, columns])[answers != 0]
    return (right.expm1().square() if squared else -right).sum()
