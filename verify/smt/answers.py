"""What a network's logits must be, for z3."""

from collections.abc import Sequence

from hardwire.networks.network import Network
from hardwire.verify.smt.softmax import softmax_claims
from hardwire.verify.smt.symbolic import Value
from hardwire.verify.specification import Demand


def value_claims(network: Network, logits: Sequence[Value], demand: Demand) -> list[str]:
    if network.head == "lm":
        return softmax_claims(network, logits, demand)
    return answer_claims(network, [logit.term for logit in logits], demand)


def answer_claims(network: Network, logits: Sequence[str], demand: Demand) -> list[str]:
    if network.head != "accept":
        logits = [logits[n] for n in network.outputs.values()]
    elif len(logits) == 2:
        mine = network.wiring.accept_class
        logits = [f"(- {logits[mine]} {logits[1 - mine]})"]
    return [
        f"({'>' if expected == 1 else '<='} {logit} 0.0)"
        for logit, expected in zip(logits, demand, strict=True)
        if expected
    ]
