"""`classify`: the classes that a language is in, and what follows for each architecture."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from hardwire.automata.classes.hierarchy import CLASSES, Answer, Classes, described
from hardwire.automata.classes.subgroups import Groups, groups_of
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError
from hardwire.base.progress import OutOfTime, tick, time_limit
from hardwire.compiler.driver import compile_machine
from hardwire.compiler.pairings import CASCADES, TARGETS
from hardwire.compiler.targets import mamba
from hardwire.networks.network import Network


class Theorem(NamedTuple):
    """No network that meets `assumes` is right, at every length, on a language outside `within`."""

    within: str
    statement: str
    assumes: str


_FINITE = Theorem(
    "regular",
    "bounded units have finitely many states (Weiss, Goldberg and Yahav, 2018; Merrill, 2019)",
    "one direction, and fixed precision or saturated activations",
)
THEOREMS = {
    "srnn": _FINITE,
    "gru": _FINITE,
    "lstm": Theorem(
        "counter",  # the witness for this class is a count of prefixes, and the argument needs that
        "n symbols lead to only polynomially many configurations (Merrill, 2019)",
        "one direction, and fixed precision or saturated activations with no gate at 1/2",
    ),
    "stack-rnn": Theorem(
        "deterministic_context_free",
        "finite control with one stack is a deterministic PDA",
        "fixed precision, and each action exactly a push or a pop",
    ),
    "cnn": Theorem(
        "locally_testable",
        "a maximum over windows depends only on the set of k-grams (after Merrill, 2019)",
        "windows of a fixed width, no positions, and only the maximum over time",
    ),
    "feedforward": Theorem(
        "definite",
        "a window sees only the last k symbols",
        "the answer is read from the last window alone",
    ),
    "transformer --mask none": Theorem(
        "permutation_invariant",
        "attention ignores order (after Pérez, Marinković and Barceló, 2019)",
        "no positions, a readout at a start token or by pooling, and rounding aside",
    ),
    "mamba": Theorem("star_free", mamba.THEOREM, mamba.ASSUMES),
}
ARCHITECTURES = (
    *TARGETS["finite memory"],
    "transformer --mask none",
    "transformer --mask causal",
    *CASCADES,
)
_KEY = (
    "impossible: no such network is right at every length, under the assumptions given\n"
    "open: Hardwire has neither a network nor a theorem against one"
)
_NO_CLASSES = "a machine with outputs is in no class of languages, and this one is not finite"


@dataclass(frozen=True)
class Prospect:
    status: Literal["compiles", "impossible", "open"]
    detail: str
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Classification:
    classes: dict[str, Answer]
    architectures: dict[str, Prospect]
    dfa: Machine | None
    groups: Groups | None  # of a machine that is known to be finite
    stopped: str  # why the work ended early, if it did

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "classes": {name: answer.to_json() for name, answer in self.classes.items()},
            "architectures": {
                name: {"status": row.status, "detail": row.detail} | row.facts
                for name, row in self.architectures.items()
            },
            "groups": self.groups._asdict() if self.groups else None,
            "stopped": self.stopped or None,
        }

    def __str__(self) -> str:
        words = {True: "yes", False: "no", None: "unknown"}
        classes = [(CLASSES[n][0], words[a.holds], str(a)) for n, a in self.classes.items()]
        classes += [("groups", *self.groups)] if self.groups else []
        targets = [(name, row.status, row.detail) for name, row in self.architectures.items()]
        blocks = ["\n".join(_row(*row) for row in rows) for rows in (classes, targets) if rows]
        return "\n\n".join([*blocks, _KEY] if targets else blocks) or _NO_CLASSES


def _row(title: str, answer: str, detail: str) -> str:
    margin = f"{title:26}  {answer:10}  "
    return (margin + detail.replace("\n", "\n" + " " * len(margin))).rstrip()


def classify(machine: Machine, time: float = 60, architectures: bool = True) -> Classification:
    """Whatever is not settled when the time runs out, or at Ctrl-C, is unknown or open."""
    classes, stopped = Classes(machine), ""
    rows: dict[str, Prospect | None] = dict.fromkeys(ARCHITECTURES if architectures else ())
    groups = None
    try:
        with time_limit(time):
            classes.decide()
            for name in rows:
                rows[name] = impossibility(classes, name) or _compiled(classes, name)
            if classes.table:
                groups = groups_of(classes.table, classes.answers.get("star_free", Answer()).holds)
    except OutOfTime:
        stopped = f"the {time:g} seconds ran out"
    except KeyboardInterrupt:
        stopped = "interrupted"
    if not groups and (classes.table or machine.is_finite):
        groups = Groups("unknown", stopped or "its minimal form is past a limit")
    unsettled = Answer(None, stopped) if stopped and not classes.decided else Answer()
    return Classification(
        {name: unsettled if a == Answer() else a for name, a in classes.answers.items()},
        {n: r or impossibility(classes, n) or Prospect("open", stopped) for n, r in rows.items()},
        classes.dfa,
        groups,
        stopped,
    )


def impossibility(classes: Classes, architecture: str) -> Prospect | None:
    theorem = THEOREMS.get(architecture)
    if not theorem or not (witness := classes.answers.get(theorem.within, Answer()).witness):
        return None
    lines = [f"the language is not {described(theorem.within)}, and {theorem.statement}"]
    lines += [f"assumes: {theorem.assumes}", f"witness: {witness}"]
    facts = {"theorem": theorem.statement, "assumes": theorem.assumes, "outside": theorem.within}
    return Prospect("impossible", "\n".join(lines), facts | {"witness": witness.to_json()})


def network_for(machine: Machine, architecture: str, dtype: str = "float32") -> Network:
    """`architecture` is a target, with any mask as `compile` takes it."""
    target, _, mask = architecture.partition(" --mask ")
    head = None if machine.outputs else "accept"
    return compile_machine(machine, target or None, dtype, mask=mask or None, head=head).network


def _compiled(classes: Classes, architecture: str) -> Prospect:
    """Tries the machine as it is written, and then any DFA that was found for it."""
    machine, refusal = classes.machine, ""
    for form in [machine] if machine.is_finite or not classes.dfa else [machine, classes.dfa]:
        tick(f"compiling to {architecture}")
        try:
            network = network_for(form, architecture)
        except HardwireError as error:
            refusal = error.cause
            continue
        if architecture == "stack-rnn" and classes.answers:
            classes.grant("deterministic_context_free", "it compiles to a deterministic stack")
        units, length = len(network.units), network.metadata.max_length
        detail = f"{units:,} unit{'s' * (units != 1)}, {network.parameters:,} parameters"
        detail += f", to length {length:,} in float32" if length else ""
        detail += ", from its DFA, which -o writes" if form is not machine else ""
        facts = {"units": units, "parameters": network.parameters, "max_length": length}
        return Prospect("compiles", detail, facts | {"from_dfa": form is not machine})
    return Prospect("open", refusal)
