"""The statements of a machine file -> a Machine, with every name resolved."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from operator import attrgetter
from typing import cast, get_args

from lark import Token, Tree

from hardwire.automata.grammars.grammar import Grammar
from hardwire.automata.grammars.pushdown import grammar_machine
from hardwire.automata.machine import Kind, Machine
from hardwire.automata.moves import (
    Accept,
    Action,
    Add,
    CounterTest,
    Guard,
    Move,
    Pop,
    Probability,
    Push,
    Reset,
    StackTest,
)
from hardwire.automata.spec.patterns import pattern_machine
from hardwire.automata.spec.rules import read_rules
from hardwire.automata.spec.shapes import leaves
from hardwire.automata.spec.syntax import Statement, require_few_states, statements
from hardwire.base import limits
from hardwire.base.collector import uncollected
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.names import quote

_KINDS: tuple[str, ...] = (*get_args(Kind), "regex", "cfg")
_ASCII = dict.fromkeys(map(chr, range(128)))
_ONLY_IN = {
    "stop": "pdfa",
    "counters": "counter",
    "depth": "pda",
    "pattern": "regex",
    "outputs": "moore mealy counter pda",
    "output": "moore counter pda",
}
_DECLARATIONS = ("alphabet", "states", "start", "accept", *_ONLY_IN)


@uncollected()
def parse_machine(text: str, source: str = "<text>") -> Machine:
    limits.MACHINE_BYTES.check(len(text), Place(source))
    return _Reader(text, source).machine()


def _is_emit(action: Tree[Token]) -> bool:
    return action.data == "stack_action" and leaves(action)[0] == "emit"


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self.source = source
        lines = statements(text, source)
        self.kind, self.name = self._header(next(lines, None))
        self.declared: dict[str, list[Statement]] = defaultdict(list)
        self.move_lines: list[Statement] = []
        require_few_states(text, source)
        for line in lines:
            if line.is_move:
                self.move_lines.append(line)
            else:
                self._declare(line)
        self.alphabet = self._names("alphabet", required=self.kind != "regex")
        if not self.declared["alphabet"]:
            self.alphabet = _ASCII
        self.counters = self._names("counters", required=self.kind == "counter")
        self.states = self._names("states", required=False)
        self.outputs = self._names("outputs", required=self.kind in ("moore", "mealy"))
        for line in self.declared["outputs"] if not self.outputs else ():
            raise line.error("expected at least one output")
        for line in self.declared["accept"] if self.outputs else ():
            hint = "write `output VALUE STATE`, or `do emit VALUE` on a move"
            raise line.error("a machine with outputs has no `accept`", line.lead[0], hint)

    def machine(self) -> Machine:
        if self.kind == "regex":
            return self._regex()
        if self.kind == "cfg":
            return self._grammar()
        moves = self._moves()
        accepting = tuple(
            Accept(line.name(token), self._guards(line), line.line, self._probability(line))
            for line in self.declared["accept"] + self.declared["stop"]
            for token in line.names
        ) + tuple(accept for line in self.declared["output"] for accept in self._output_line(line))
        starts = tuple(self._names("start", required=True))
        if not starts or (len(starts) > 1 and self.kind != "nfa"):
            hint = "only an nfa may have several" if starts else ""
            raise self.declared["start"][-1].error("expected one start state", hint=hint)
        self._check_states(moves, starts, accepting)
        # What has probability 0 is missing, as in any other machine.
        moves = tuple(move for move in moves if move.probability != 0)
        accepting = tuple(accept for accept in accepting if accept.probability != 0)
        alphabet, counters = tuple(self.alphabet), tuple(self.counters)
        return Machine(
            cast(Kind, self.kind), self.name, alphabet, starts, accepting, moves, counters,
            self._depth(), source=self.source, outputs=tuple(self.outputs),
        )  # fmt: skip

    def _output_line(self, line: Statement) -> list[Accept]:
        if len(line.names) < 2:
            raise line.error("expected an output and its states", hint="as in `output even p`")
        value, guards = self._output(line, line.names[0]), self._guards(line)
        return [Accept(line.name(q), guards, line.line, output=value) for q in line.names[1:]]

    def _output(self, line: Statement, token: Token) -> str:
        if not self.outputs:
            raise line.error("there is no `outputs` line to list this output", token)
        return self._known(line, token, self.outputs, "output")

    def _regex(self) -> Machine:
        declared = self.declared
        for line in self.move_lines + declared["states"] + declared["start"] + declared["accept"]:
            raise line.error("a regex has only an alphabet and a pattern")
        if not declared["pattern"]:
            raise HardwireError("there is no `pattern` line", Place(self.source))
        line = declared["pattern"][-1]
        if len(declared["pattern"]) > 1 or len(line.names) != 1:
            raise line.error("expected one pattern")
        token = line.names[0]
        quoted = token.type == "QUOTED"
        place = replace(line.place, column=line.place_of(token).column + quoted)
        pattern = token[1:-1] if quoted else str(token)
        return pattern_machine(pattern, self.name, tuple(self.alphabet), place)

    def _grammar(self) -> Machine:
        for line in self.declared["states"] + self.declared["accept"]:
            raise line.error("a cfg has only an alphabet, a start and rules")
        starts, line = self._names("start", required=True), self.declared["start"][-1]
        if len(starts) != 1 or not line.names:
            raise line.error("expected one start symbol")
        rules = tuple(read_rules(self.move_lines, self.alphabet))
        start = self._known(
            line, line.names[0], dict.fromkeys(r.left for r in rules), "nonterminal"
        )
        return grammar_machine(Grammar(self.name, tuple(self.alphabet), start, rules, self.source))

    def _header(self, line: Statement | None) -> tuple[str, str]:
        hint = f"a machine file begins with its kind ({', '.join(_KINDS)}) and a name"
        if line is None:
            raise HardwireError("there is no machine in this file", Place(self.source), hint=hint)
        word = line.lead[0]
        if line.is_move or word not in _KINDS:
            raise line.error(f"{word} is not a kind of machine", word, hint)
        if len(line.names) != 1 or line.guards or line.weight:
            raise line.error(f"expected one name after {word}", word)
        return str(word), line.name(line.names[0])

    def _declare(self, line: Statement) -> None:
        word = line.lead[0]
        if word in _KINDS:
            raise line.error("a second machine begins here", word, "a file holds one machine")
        if word not in _DECLARATIONS:
            hint = suggestion(word, _DECLARATIONS, "statements")
            raise line.error(f"unknown statement {word}", word, hint)
        self._require_kind(_ONLY_IN.get(word, self.kind), line, word)
        if word not in ("accept", "output") and line.guards:
            raise line.error(f"{word} takes no guards", word)
        if word == "accept" and self.kind == "pdfa":
            hint = "write `stop STATE with 0.5`: the probability that the string ends there"
            raise line.error("a pdfa has no `accept`", word, hint)
        if word != "stop" and line.weight:
            raise line.error(f"{word} takes no probability", line.weight[0])
        self.declared[word].append(line)

    def _probability(self, line: Statement) -> Probability | None:
        if line.weight:
            self._require_kind("pdfa", line, line.weight[0])
            return line.probability()
        if self.kind == "pdfa":
            raise line.error("there is no probability", hint="end the line as in `with 0.25`")
        return None

    def _require_kind(self, kinds: str, line: Statement, token: Token) -> None:
        if self.kind not in kinds.split():
            which = " or ".join(kinds.split())
            raise line.error(f"only a {which} machine has this, and this is a {self.kind}", token)

    def _names(self, keyword: str, required: bool) -> dict[str, None]:
        """The names on all lines that begin with `keyword`, in order."""
        if required and not self.declared[keyword]:
            raise HardwireError(f"there is no `{keyword}` line", Place(self.source))
        names: dict[str, None] = {}
        for line in self.declared[keyword]:
            for token in line.names:
                name = line.name(token)
                if name in names:
                    raise line.error(f"{quote(name)} is listed twice", token)
                if not name and keyword in ("alphabet", "outputs"):
                    what = "a symbol" if keyword == "alphabet" else "an output"
                    raise line.error(f"{what} cannot be empty", token)
                names[name] = None
        return names

    def _depth(self) -> int | None:
        depth = None
        for line in self.declared["depth"]:
            if depth is not None or len(line.names) != 1:
                raise line.error("expected one depth")
            depth = line.number(line.names[0])
        return depth

    def _known(self, line: Statement, token: Token, known: Collection[str], what: str) -> str:
        name = line.name(token)
        if name not in known:
            hint = suggestion(name, known, f"{what}s")
            raise line.error(f"unknown {what} {quote(name)}", token, hint)
        return name

    def _check_states(
        self, moves: tuple[Move, ...], starts: tuple[str, ...], accepting: tuple[Accept, ...]
    ) -> None:
        """Without a `states` line, the moves say which states there are."""
        known = self.states
        if not self.declared["states"]:
            known = dict.fromkeys(state for move in moves for state in (move.source, move.target))
            accepted = {accept.state for accept in accepting}
            known |= dict.fromkeys(state for state in starts if state in accepted or not moves)
        for line in self.declared["start"] + self.declared["accept"] + self.declared["stop"]:
            for token in line.names:
                self._known(line, token, known, "state")
        for line in self.declared["output"]:
            for token in line.names[1:]:
                self._known(line, token, known, "state")
        for line in self.move_lines if self.declared["states"] else ():
            for token in line.lead:
                self._known(line, token, known, "state")

    def _moves(self) -> tuple[Move, ...]:
        named: dict[str, set[str | None]] = defaultdict(set)
        lines: list[tuple[Statement, str, str, Collection[str | None] | None]] = []
        total = 0
        for line in self.move_lines:
            source, target = line.name(line.lead[0]), line.name(line.lead[1])
            symbols = self._symbols(line)
            total += len(self.alphabet if symbols is None else symbols)
            if total > limits.MOVES.most:
                limits.MOVES.check(total, line.place)
            named[source].update(symbols or ())
            lines.append((line, source, target, symbols))
        moves: list[Move] = []
        for line, source, target, symbols in lines:
            if symbols is None:
                symbols = [symbol for symbol in self.alphabet if symbol not in named[source]]
            guards, chance = self._guards(line) if line.guards else (), self._probability(line)
            actions, output = self._actions(line) if line.actions else ((), None)
            for symbol in symbols:
                moves.append(
                    Move(source, target, symbol, guards, actions, line.line, chance, output)
                )
        # A repeated move is harmless, unless its probability would count twice. Hashing is slow,
        # and none is repeated if no two begin alike.
        distinct = len(set(map(attrgetter("source", "symbol"), moves))) == len(moves)
        return tuple(moves if distinct or self.kind == "pdfa" else dict.fromkeys(moves))

    def _actions(self, line: Statement) -> tuple[tuple[Action, ...], str | None]:
        """And what the move emits."""
        actions = tuple(self._action(line, t) for t in line.actions if not _is_emit(t))
        return actions, self._emitted(line)

    def _emitted(self, line: Statement) -> str | None:
        output = None
        for word, *value in map(leaves, filter(_is_emit, line.actions)):
            self._require_kind("mealy counter pda", line, word)
            if output is not None or not value:
                raise line.error("a move emits one output, as in `do emit 1`", word)
            output = self._output(line, value[0])
        return output

    def _symbols(self, line: Statement) -> Collection[str | None] | None:
        """What a move reads, or None for `else`."""
        tokens = line.names
        if tokens[0].type not in ("ANY", "ELSE", "EPS"):
            return [self._known(line, token, self.alphabet, "symbol") for token in tokens]
        if tokens[0].type == "EPS" and self.kind not in ("nfa", "pda"):
            raise line.error("only an nfa or a pda may move on eps", tokens[0])
        sets: dict[str, Collection[str | None] | None]
        sets = {"ANY": self.alphabet, "ELSE": None, "EPS": [None]}
        return sets[tokens[0].type]

    def _guards(self, line: Statement) -> tuple[Guard, ...]:
        return tuple(self._guard(line, tree) for tree in line.guards)

    def _guard(self, line: Statement, tree: Tree[Token]) -> Guard:
        tokens = leaves(tree)
        self._require_kind("counter" if tree.data == "counter_test" else "pda", line, tokens[0])
        if tree.data == "empty_test":
            return StackTest(equal=len(tokens) == 1)
        subject, relation, value = tokens
        if tree.data == "top_test":
            if relation not in ("==", "!="):
                raise line.error("the top is compared with == or !=", relation)
            return StackTest(relation == "==", line.name(value))
        if line.number(value) != 0:
            raise line.error("a counter is compared with 0 only", value)
        return CounterTest(self._known(line, subject, self.counters, "counter"), str(relation))

    def _action(self, line: Statement, tree: Tree[Token]) -> Action:
        tokens = leaves(tree)
        if tree.data == "stack_action":
            if (str(tokens[0]), len(tokens)) not in (("push", 2), ("pop", 1)):
                hint = "the actions are: n += 1, n -= 1, n = 0, push x, pop, emit x"
                raise line.error("unknown action", tokens[0], hint)
            self._require_kind("pda", line, tokens[0])
            return Push(line.name(tokens[1])) if tokens[0] == "push" else Pop()
        name, operator, value = tokens
        self._require_kind("counter", line, name)
        counter, amount = self._known(line, name, self.counters, "counter"), line.number(value)
        if operator != "=":
            return Add(counter, amount if operator == "+=" else -amount)
        if amount:
            hint = f"write {name} = 0, {name} += {amount}"
            raise line.error("a counter is reset to 0 only", value, hint)
        return Reset(counter)
