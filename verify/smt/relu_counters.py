"""The obligations of ReLU counters for z3, over all the registers of a case and not its corners."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from hardwire.verify.checker.certificate import Node
from hardwire.verify.checker.rules.invariant import NodeChecker, Step
from hardwire.verify.checker.views import Case
from hardwire.verify.smt.answers import answer_claims
from hardwire.verify.smt.smtlib import Obligation, between, number
from hardwire.verify.smt.vectors import run


def hinge_obligations(checker: NodeChecker) -> Iterator[Obligation]:
    yield from (_output(checker, node) for node in checker.outputs())
    yield from (_step(checker, step) for step in checker.steps())


class _Exact:
    """A node's state in terms of integer registers, and sums of it that claim to be exact."""

    def __init__(self, checker: NodeChecker, node: Node, case: Case) -> None:
        self.checker, stepper = checker, checker.stepper
        self.premises: list[str] = []
        self.claims: list[str] = []
        self.registers = [f"(to_real r{n})" for n in range(len(case.near))]
        for n, ends in enumerate(
            zip(*(e[0].tolist() for e in stepper.extent([case])), strict=True)
        ):
            bounds = between(min(ends), self.registers[n], max(ends))
            self.premises += [f"(declare-const r{n} Int)", f"(assert {bounds})"]
        self.state = self.described(node, self.registers)

    def described(self, node: Node, registers: Sequence[str]) -> list[str]:
        stepper, links = self.checker.stepper, self.checker.proof.links
        lo, hi = (end.tolist() for end in stepper.boxes([node]).hull().base)
        hinges = {
            at: self.relu(f"(+ (* {number(link.slope)} {registers[n]}) {number(link.offset)})")
            for link, n, at in zip(links, stepper.registers, stepper.linked.tolist(), strict=True)
        }
        whole = all(lo[n] == hi[n] == int(lo[n]) for n in range(len(lo)) if n not in hinges)
        self.claims.append(str(whole).lower())
        return [hinges.get(n) or number(lo[n] if whole else 0) for n in range(len(lo))]

    def number(self, value: float) -> str:
        return number(value)

    def relu(self, term: str) -> str:
        return f"(ite (> {term} 0.0) {term} 0.0)"

    def sum(self, terms: list[tuple[Fraction, str]]) -> str:
        sides: tuple[list[str], list[str]] = [], []  # no input is negative
        for weight, x in terms:
            if x != "0.0":
                sides[weight < 0].append(f"(* {number(abs(weight))} {x})")
        up, down = (f"(+ 0.0 0.0 {' '.join(side)})" for side in sides)
        if any(sides):
            quantum = min(Fraction(w.numerator & -w.numerator, w.denominator) for w, _ in terms)
            room = quantum * 2**self.checker.arithmetic.bits
            self.claims += [between(0, side, room) for side in (up, down)]
        return f"(- {up} {down})"

    def obligation(self, title: str) -> Obligation:
        return Obligation(title, self.premises, f"(and true {' '.join(self.claims)})")


def _output(checker: NodeChecker, node: Node) -> Obligation:
    exact = _Exact(checker, node, checker.views.whole(checker.proof.views[node.view]))
    equations = checker.stepper.equations
    logits = run(exact, equations.values, exact.state, [equations.graph.logits])
    exact.claims += answer_claims(equations.network, logits, checker.expected(node.view))
    return exact.obligation(f"the output is right in {checker.where(node)}")


def _step(checker: NodeChecker, step: Step) -> Obligation:
    exact, stepper = _Exact(checker, step.node, step.case), checker.stepper
    equations, tokens = stepper.equations, range(stepper.equations.graph.token.size)
    one_hot = [number(int(token == stepper.tokens[step.symbol])) for token in tokens]
    state = run(exact, equations.inputs, [*exact.state, *one_hot], equations.nexts)
    after = [
        f"(+ (* {number(keep)} {register}) {number(add)})"
        for register, (keep, add) in zip(exact.registers, step.edge.updates, strict=True)
    ]
    wanted = exact.described(step.target, after)
    exact.claims += [f"(= {a} {b})" for a, b in zip(state, wanted, strict=True)]
    where = checker.where(step.node, step.symbol)
    return exact.obligation(f"the network stays in the invariant from {where}")
