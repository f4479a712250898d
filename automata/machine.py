"""The frozen machine type. One type serves every kind: a kind only limits which parts it uses."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partialmethod
from typing import TYPE_CHECKING, Any, Literal

from hardwire.base import limits
from hardwire.base.display import Drawn
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.names import quote
from hardwire.base.strings import as_string

if TYPE_CHECKING:
    from hardwire.base.files import PathLike

Kind = Literal["dfa", "nfa", "counter", "pda", "pdfa", "moore", "mealy"]
Probability = Fraction | float  # as it was written: a ratio or a decimal
END = ""  # the end of a string, where it is listed among symbols

ALL_SIGNS = frozenset({-1, 0, 1})
_SIGNS = {"==": frozenset({0}), "!=": frozenset({-1, 1}), ">": frozenset({1}), "<": frozenset({-1})}
_SUM_SLACK = 1e-9


@dataclass(frozen=True)
class CounterTest:
    counter: str
    relation: str  # to zero: ==, !=, > or <

    @property
    def signs(self) -> frozenset[int]:
        return _SIGNS[self.relation]

    def __str__(self) -> str:
        return f"{quote(self.counter)} {self.relation} 0"


@dataclass(frozen=True)
class StackTest:
    """`top == symbol` or `top != symbol`; with no symbol, `empty` or `not empty`."""

    equal: bool
    symbol: str | None = None

    def holds(self, top: str | None) -> bool:
        if self.equal:
            return top == self.symbol
        return top is not None and top != self.symbol

    def __str__(self) -> str:
        if self.symbol is None:
            return "empty" if self.equal else "not empty"
        return f"top {'==' if self.equal else '!='} {quote(self.symbol)}"


@dataclass(frozen=True)
class Add:
    counter: str
    amount: int

    def __str__(self) -> str:
        return f"{quote(self.counter)} {'-=' if self.amount < 0 else '+='} {abs(self.amount)}"


@dataclass(frozen=True)
class Reset:
    counter: str

    def __str__(self) -> str:
        return f"{quote(self.counter)} = 0"


@dataclass(frozen=True)
class Push:
    symbol: str

    def __str__(self) -> str:
        return f"push {quote(self.symbol)}"


@dataclass(frozen=True)
class Pop:
    def __str__(self) -> str:
        return "pop"


Guard = CounterTest | StackTest
Action = Add | Reset | Push | Pop


@dataclass(frozen=True, slots=True)
class Move:
    source: str
    target: str
    symbol: str | None  # None reads nothing: `on eps`
    guards: tuple[Guard, ...] = ()
    actions: tuple[Action, ...] = ()
    line: int = field(default=0, compare=False)
    probability: Probability | None = None  # in a pdfa, and never 0
    output: str | None = None  # what it emits

    def text(self, symbols: Iterable[str] = ()) -> str:
        """The move's line in a machine file; `symbols`, if given, stand in for its own."""
        return f"{quote(self.source)} -> {quote(self.target)} on {self.clause(symbols)}"

    def clause(self, symbols: Iterable[str] = ()) -> str:
        """The part of that line after `on`."""
        read = "eps" if self.symbol is None else " ".join(map(quote, symbols or [self.symbol]))
        done = [*map(str, self.actions), *([f"emit {quote(self.output)}"] if self.output else [])]
        actions = " do " + ", ".join(done) if done else ""
        return f"{read}{_if(self.guards)}{_with(self.probability)}{actions}"

    def effect(self, counter: str) -> tuple[bool, int]:
        """Whether the move resets `counter`, and what it adds after the last reset."""
        resets, amount = False, 0
        for action in self.actions:
            if action == Reset(counter):
                resets, amount = True, 0
            elif isinstance(action, Add) and action.counter == counter:
                amount += action.amount
        return resets, amount

    def stack_effect(self) -> tuple[int, tuple[str, ...]]:
        """How many symbols the move pops, and what it then leaves on top, the top first."""
        pops, word = 0, []
        for action in self.actions:
            if isinstance(action, Push):
                word.append(action.symbol)
            elif word:
                word.pop()
            else:
                pops += 1
        return pops, tuple(reversed(word))


@dataclass(frozen=True, slots=True)
class Accept:
    """Where a machine accepts or, if it has outputs, where it gives one."""

    state: str
    guards: tuple[Guard, ...] = ()
    line: int = field(default=0, compare=False)
    probability: Probability | None = None  # in a pdfa, of stopping there
    output: str | None = None

    def text(self, states: Iterable[str] = ()) -> str:
        word = "accept" if self.probability is None else "stop"
        if self.output is not None:
            word = f"output {quote(self.output)}"
        return f"{word} {' '.join(map(quote, states or [self.state]))}{self.clause()}"

    def clause(self) -> str:
        """The part of that line after the states."""
        return _if(self.guards) + _with(self.probability)


def _with(probability: Probability | None) -> str:
    return "" if probability is None else f" with {probability}"


def _if(guards: tuple[Guard, ...]) -> str:
    return " if " + " and ".join(map(str, guards)) if guards else ""


def allowed_signs(guards: Iterable[Guard]) -> dict[str, frozenset[int]]:
    """For each counter that `guards` test, the signs that pass them all."""
    signs: dict[str, frozenset[int]] = {}
    for guard in guards:
        if isinstance(guard, CounterTest):
            signs[guard.counter] = signs.get(guard.counter, ALL_SIGNS) & guard.signs
    return signs


def allows_top(guards: Iterable[Guard], top: str | None) -> bool:
    """Whether the stack tests among `guards` all hold. None is the top of the empty stack."""
    return all(guard.holds(top) for guard in guards if isinstance(guard, StackTest))


@dataclass(frozen=True, repr=False)
class Machine(Drawn):
    """An automaton. Get one from `hardwire.load` or `hardwire.parse`; `str` gives its text.

    `kind`, `name`, `alphabet`, `outputs`, `states`, `accepts`, `output`, `log_probability`, `save`,
    `minimized`, `to_automata_lib`, `to_aalpy` and the operators `&`, `|`, `-` and `~` are public.
    """

    kind: Kind
    name: str
    alphabet: tuple[str, ...]
    starts: tuple[str, ...]
    accepting: tuple[Accept, ...]
    moves: tuple[Move, ...]
    counters: tuple[str, ...] = ()
    depth: int | None = None
    source: str = field(default="<machine>", compare=False)
    # An n-gram file's own probabilities. They need not sum to 1 until `distributions` is asked for.
    scores: Mapping[str, Mapping[str, float]] | None = field(default=None, compare=False)
    # In the order of a network's logits. Such a machine "accepts" the strings that have an output.
    outputs: tuple[str, ...] = ()
    # Why a grammar's PDA cannot be compiled, in terms of the rules that its author wrote.
    refusal: HardwireError | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        limits.SYMBOLS.check(len(self.alphabet), self.place())
        limits.MOVES.check(len(self.moves), self.place())
        limits.STATES.check(len(self.states), self.place())
        limits.COUNTERS.check(len(self.counters), self.place())
        symbols = {*self.alphabet, None}
        if len(symbols) != len(self.alphabet) + 1 or "" in symbols:
            raise HardwireError("the alphabet has a repeated or empty symbol", self.place())
        for move in self.moves:
            if move.symbol not in symbols:
                name = str(move.symbol)
                hint = suggestion(name, self.alphabet, "symbols")
                raise HardwireError(f"unknown symbol {quote(name)}", self.place(move), hint=hint)
        if self.kind in ("dfa", "counter", "moore", "mealy"):
            self._require_determinism()
        if self.outputs or self.kind in ("moore", "mealy"):
            from hardwire.automata.semantics.outputs import require_one_output

            require_one_output(self)
        if self.kind == "pdfa" and not self.scores:
            self._require_distributions()

    def _require_distributions(self) -> None:
        rows: dict[str, dict[str | None, Move | Accept]] = {state: {} for state in self.states}
        for part in self.parts:
            state, symbol = (
                (part.source, part.symbol) if isinstance(part, Move) else (part.state, END)
            )
            if symbol in rows[state]:
                what = quote(symbol) if symbol else "stopping"
                cause = f"state {quote(state)} gives {what} a probability twice"
                raise HardwireError(cause, self.place(rows[state][symbol]), self.place(part))
            rows[state][symbol] = part
        for state, row in rows.items():
            total = math.fsum(min(part.probability or 0, 1e9) for part in row.values())
            if not abs(total - 1) <= _SUM_SLACK:
                cause = f"the probabilities of state {quote(state)} sum to {total:.12g}, not 1"
                hint = "each symbol of a move gets its probability, and `stop` counts too"
                if abs(total - 1) < 0.011:
                    hint = "write a ratio, such as 1/3, where a decimal would be rounded"
                if self.scores:
                    hint = "--rescale divides each context's probabilities by their sum"
                    raise HardwireError(cause, self.place(), hint=hint)
                entering = (move for move in self.moves if move.target == state)
                blamed = next(iter(row.values()), None) or next(entering, None)
                raise HardwireError(cause, self.place(blamed), hint=hint)

    @cached_property
    def distributions(self) -> Mapping[str, Mapping[str, float]]:
        """For each state of a pdfa, the probability of each symbol that may follow, and of END."""
        if self.kind != "pdfa":
            raise HardwireError(f"a {self.kind} has no probabilities; a pdfa does", self.place())
        if self.scores:
            self._require_distributions()
        rows: dict[str, dict[str, float]] = {state: {} for state in self.states}
        for move in self.moves:
            rows[move.source][str(move.symbol)] = float(move.probability or 0)
        for accept in self.accepting:
            rows[accept.state][END] = float(accept.probability or 0)
        return rows

    @cached_property
    def moore(self) -> "Machine":
        """The same outputs, given by states alone. Algorithms take this form, and no `emit`."""
        if self.kind != "mealy" and not (self.outputs and any(m.output for m in self.moves)):
            return self
        from hardwire.automata.semantics.outputs import moore_form

        return moore_form(self)

    @cached_property
    def support(self) -> "Machine":
        """For a pdfa, the dfa of the strings that have a probability; else the Moore form."""
        if self.kind != "pdfa":
            return self.moore
        return replace(
            self,
            kind="dfa",
            scores=None,
            moves=tuple(Move(m.source, m.target, m.symbol, line=m.line) for m in self.moves),
            accepting=tuple(Accept(accept.state, line=accept.line) for accept in self.accepting),
        )

    def _require_determinism(self) -> None:
        for moves in self.delta.values():
            for index, move in enumerate(moves):
                for earlier in moves[:index]:
                    if all(allowed_signs(earlier.guards + move.guards).values()):
                        hint = "write `nfa` for a machine that may choose"
                        raise self.conflict(earlier, move, hint if self.kind == "dfa" else "")

    @cached_property
    def states(self) -> tuple[str, ...]:
        """In order of first mention: starts, then moves, then acceptance."""
        moved = (state for move in self.moves for state in (move.source, move.target))
        return tuple(dict.fromkeys([*self.starts, *moved, *(a.state for a in self.accepting)]))

    @cached_property
    def delta(self) -> Mapping[tuple[str, str | None], tuple[Move, ...]]:
        """The distinct moves from each state on each symbol."""
        table: dict[tuple[str, str | None], list[Move]] = {}
        for move in self.moves:
            table.setdefault((move.source, move.symbol), []).append(move)
        return {key: tuple(dict.fromkeys(m) if len(m) > 1 else m) for key, m in table.items()}

    @property
    def parts(self) -> tuple[Move | Accept, ...]:
        """All that may have guards."""
        return *self.moves, *self.accepting

    @cached_property
    def stack_symbols(self) -> tuple[str, ...]:
        """Those that some move pushes, in order of first mention."""
        pushes = (a for move in self.moves for a in move.actions if isinstance(a, Push))
        return tuple(dict.fromkeys(push.symbol for push in pushes))

    @cached_property
    def tested_counters(self) -> frozenset[str]:
        """The others cannot change an answer."""
        return frozenset(name for part in self.parts for name in allowed_signs(part.guards))

    @property
    def is_finite(self) -> bool:
        """Whether the machine has finitely many configurations, by its form alone."""
        return not self.counters and (self.kind != "pda" or self.depth is not None)

    def place(self, part: Move | Accept | None = None) -> Place:
        return Place(self.source, part.line, 0, part.text()) if part else Place(self.source)

    def conflict(
        self, first: Move | Accept, second: Move | Accept, hint: str = ""
    ) -> HardwireError:
        cause = "two moves can both apply"
        return HardwireError(cause, self.place(first), self.place(second), hint=hint)

    def accepts(self, string: str | Iterable[str]) -> bool:
        """Runs the machine on a sequence of symbols, or on text such as "a^3 b^3"."""
        from hardwire.automata.semantics.engines import engine

        return engine(self).accepts(as_string(string, self.alphabet))

    def output(self, string: str | Iterable[str]) -> str | None:
        """The output after the whole string, or None if there is none there."""
        from hardwire.automata.semantics.interpreter import Interpreter

        if not self.outputs:
            raise HardwireError(f"this {self.kind} has no outputs; it accepts", self.place())
        interpreter = Interpreter(self)
        return interpreter.output(interpreter.run(as_string(string, self.alphabet)))

    def log_probability(self, string: str | Iterable[str], end: bool = True) -> float:
        """The natural log of a pdfa's probability of this string and, with `end`, of its end."""
        rows, state, terms = self.scores or self.distributions, self.starts[0], []
        for symbol in (*as_string(string, self.alphabet), *[END] * end):
            if symbol not in rows[state]:
                return -math.inf
            terms.append(math.log(rows[state][symbol]))
            state = self.delta[state, symbol][0].target if symbol else state
        return math.fsum(terms)

    def minimized(self) -> "Machine":
        """Of a finite machine: the dfa or Moore machine with the fewest states, none dead."""
        from hardwire.automata.analysis.boolean import minimized

        return minimized(self)

    def __invert__(self) -> "Machine":
        from hardwire.automata.analysis.boolean import negated

        return negated(self)

    def _combined(self, word: str, other: "Machine") -> "Machine":
        from hardwire.automata.analysis.boolean import combined

        return combined(self, word, other) if isinstance(other, Machine) else NotImplemented

    __and__ = partialmethod(_combined, "and")
    __or__ = partialmethod(_combined, "or")
    __sub__ = partialmethod(_combined, "minus")

    def save(self, path: "PathLike") -> None:
        """Writes a .machine, .dot, .jff or .att file with the same language, or refuses."""
        from hardwire.automata.loading import save_machine

        save_machine(self, path)

    def to_automata_lib(self) -> Any:
        """An automata-lib `DFA`, `NFA` or `NPDA` with the same language."""
        from hardwire.automata.formats.libraries import to_automata_lib

        return to_automata_lib(self)

    def to_aalpy(self) -> Any:
        """An AALpy `Dfa`, or a `Vpa` for a visibly pushdown machine."""
        from hardwire.automata.formats.libraries import to_aalpy

        return to_aalpy(self)

    def __str__(self) -> str:
        from hardwire.automata.spec.printer import format_machine

        return format_machine(self)

    def __repr__(self) -> str:
        sizes = f"{len(self.states)} states, {len(self.alphabet)} symbols"
        return f"<{self.kind} {quote(self.name)}: {sizes}>"
