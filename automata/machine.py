"""The frozen machine type. One type serves every kind: a kind only limits which parts it uses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partialmethod
from typing import TYPE_CHECKING, Any, Literal

from hardwire.automata.moves import Accept, Move, Push, allowed_signs
from hardwire.base import limits
from hardwire.base.display import Drawn
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.names import quote
from hardwire.base.strings import as_string

if TYPE_CHECKING:
    from hardwire.base.files import PathLike

Kind = Literal["dfa", "nfa", "counter", "pda", "pdfa", "moore", "mealy"]
END = ""  # the end of a string, where it is listed among symbols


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
            from hardwire.automata.semantics.probabilities import require_distributions

            require_distributions(self)

    @cached_property
    def distributions(self) -> Mapping[str, Mapping[str, float]]:
        """For each state of a pdfa, the probability of each symbol that may follow, and of END."""
        if self.kind != "pdfa":
            raise HardwireError(f"a {self.kind} has no probabilities; a pdfa does", self.place())
        if self.scores:
            from hardwire.automata.semantics.probabilities import require_distributions

            require_distributions(self)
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
        from hardwire.automata.semantics.probabilities import log_probability

        return log_probability(self, as_string(string, self.alphabet), end)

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
