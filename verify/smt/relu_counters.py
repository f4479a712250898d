"""The obligations of ReLU counters for z3, over all the registers of a case and not its corners."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from hardwire.verify.checker.certificate import Node
from hardwire.verify.checker.equations import Stage
from hardwire.verify.checker.rules.invariant import Checker, Step
from hardwire.verify.checker.views import Case
from hardwire.verify.smt.answers import answer_claims
from hardwire.verify.smt.smtlib import Obligation, between, number


def hinge_obligations(checker: Checker) -> Iterator[Obligation]:
    yield from (_output(checker, node) for node in checker.outputs())
    yield from (_step(checker, step) for step in checker.steps())


def _relu(term: str) -> str:
    return f"(ite (> {term} 0.0) {term} 0.0)"


class _Exact:
    """A node's state in terms of integer registers, and sums of it that claim to be exact."""

    def __init__(self, checker: Checker, node: Node, case: Case) -> None:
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
        stepper = self.checker.stepper
        lo, hi = (end.tolist() for end in stepper.boxes([node]).hull().base)
        hinges = {
            link.cell: _relu(f"(+ (* {number(link.slope)} {registers[n]}) {number(link.offset)})")
            for link, n in zip(stepper.invariant.links, stepper.registers, strict=True)
        }
        whole = all(lo[n] == hi[n] == int(lo[n]) for n in range(len(lo)) if n not in hinges)
        self.claims.append(str(whole).lower())
        return [hinges.get(n) or number(lo[n] if whole else 0) for n in range(len(lo))]

    def sums(self, stage: Stage, inputs: Sequence[str]) -> list[str]:
        assert stage.sums
        matrix, inputs, totals = stage.sums.matrix, [*inputs, "1.0", "1.0"], []
        for row, quantum in enumerate(stage.sums.quantum.tolist()):
            span = slice(*matrix.indptr[row : row + 2])
            terms = zip(matrix.data[span].tolist(), matrix.indices[span].tolist(), strict=True)
            sides: tuple[list[str], list[str]] = [], []  # no input is negative
            for weight, column in terms:
                if inputs[column] != "0.0":
                    sides[weight < 0].append(f"(* {number(abs(weight))} {inputs[column]})")
            up, down = (f"(+ 0.0 0.0 {' '.join(side)})" for side in sides)
            if any(sides):
                room = Fraction(quantum) * 2**self.checker.arithmetic.bits
                self.claims += [between(0, side, room) for side in (up, down)]
            totals.append(f"(- {up} {down})")
        return totals

    def obligation(self, title: str) -> Obligation:
        return Obligation(title, self.premises, f"(and true {' '.join(self.claims)})")


def _output(checker: Checker, node: Node) -> Obligation:
    exact = _Exact(checker, node, checker.views.whole(checker.invariant.views[node.view]))
    first, *later = checker.stepper.equations.readout.stages
    logits = exact.sums(first, exact.state)
    for stage in later:
        logits = exact.sums(stage, [*exact.state, "1.0", "1.0", *map(_relu, logits)])
    exact.claims += answer_claims(
        checker.stepper.equations.network, logits, checker.expected(node.view)
    )
    return exact.obligation(f"the output is right in {checker.where(node)}")


def _step(checker: Checker, step: Step) -> Obligation:
    exact, stepper = _Exact(checker, step.node, step.case), checker.stepper
    tokens = range(stepper.equations.network.token_count)
    one_hot = [number(int(token == stepper.tokens[step.symbol])) for token in tokens]
    sums = exact.sums(stepper.equations.step.stages[0], [*exact.state, *one_hot])
    after = [
        f"(+ (* {number(keep)} {register}) {number(add)})"
        for register, (keep, add) in zip(exact.registers, step.edge.updates, strict=True)
    ]
    wanted = exact.described(step.target, after)
    exact.claims += [f"(= {_relu(a)} {b})" for a, b in zip(sums, wanted, strict=True)]
    where = checker.where(step.node, step.symbol)
    return exact.obligation(f"the network stays in the invariant from {where}")
