"""What a network's logits must be, for z3."""

from collections.abc import Sequence

from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.smt.softmax import softmax_claims
from hardwire.verify.smt.symbolic import Value
from hardwire.verify.specification import Demand


def value_claims(network: Network, logits: Sequence[Value], demand: Demand) -> list[str]:
    if network.decision.rival == "softmax":
        return softmax_claims(network.decision, logits, demand)
    return answer_claims(network, [logit.term for logit in logits], demand)


def answer_claims(network: Network, logits: Sequence[str], demand: Demand) -> list[str]:
    def claim(n: int, yes: bool) -> str:
        match network.decision.rival:
            case "zero":
                return f"({'>' if yes else '<='} {logits[n]} 0.0)"
            case "best":
                join, relation = ("and true", ">") if yes else ("or false", "<")
                rivals = (f"({relation} {logits[n]} {x})" for k, x in enumerate(logits) if k != n)
                return f"({join} {' '.join(rivals)})"
        raise Rejected(f"z3 has no rule for the head {network.head}")

    asked = zip(network.decision.columns, demand, strict=True)
    return [claim(n, expected == 1) for n, expected in asked if expected]
