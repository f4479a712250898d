"""A context-free grammar, and what one symbol of lookahead can tell of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from hardwire.automata.analysis.graph import reached
from hardwire.automata.machine import END
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.limits import Limit
from hardwire.base.names import quote
from hardwire.base.progress import tick

SIZE = Limit(20_000, "rules and their symbols in a grammar")

Word = tuple[str, ...]  # of terminals and nonterminals


@dataclass(frozen=True)
class Rule:
    left: str
    right: Word
    line: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f"{quote(self.left)} -> {' '.join(map(quote, self.right)) or 'eps'}"


@dataclass(frozen=True)
class Grammar:
    """A name that is not in the alphabet is a nonterminal."""

    name: str
    alphabet: tuple[str, ...]
    start: str
    rules: tuple[Rule, ...]
    source: str

    def place(self, rule: Rule) -> Place:
        return Place(self.source, rule.line, 0, str(rule))

    def require_well_formed(self) -> None:
        SIZE.check(sum(1 + len(rule.right) for rule in self.rules), Place(self.source))
        known = dict.fromkeys([*self.rules_for, *self.alphabet])
        for rule in self.rules:
            if rule.left in self.terminals:
                cause = f"{quote(rule.left)} is in the alphabet, so it cannot have a rule"
                raise HardwireError(cause, self.place(rule))
            for name in (name for name in rule.right if name not in known):
                cause = f"undefined nonterminal {quote(name)}: it has no rule, and is no symbol"
                raise HardwireError(cause, self.place(rule), hint=suggestion(name, known, "names"))

    @cached_property
    def terminals(self) -> frozenset[str]:
        return frozenset(self.alphabet)

    @cached_property
    def rules_for(self) -> Mapping[str, list[Rule]]:
        table: dict[str, list[Rule]] = {}
        for rule in self.rules:
            table.setdefault(rule.left, []).append(rule)
        return table

    def _deriving(self, given: Iterable[str]) -> set[str]:
        """`given`, and the nonterminals that derive a word of nothing else."""
        missing = [set(rule.right) for rule in self.rules]
        users: dict[str, list[int]] = defaultdict(list)
        for n, names in enumerate(missing):
            for name in names:
                users[name].append(n)
        found = [*given, *(rule.left for rule in self.rules if not rule.right)]
        for name in found:
            for n in users.pop(name, ()):
                missing[n].remove(name)
                found += [self.rules[n].left] * (not missing[n])
        return set(found)

    def reduced(self) -> "Grammar":
        """Without repeated rules, or those that no string's derivation uses."""
        productive = self._deriving(self.alphabet)
        rules = [rule for rule in dict.fromkeys(self.rules) if productive.issuperset(rule.right)]
        used = reached(((rule.left, name) for rule in rules for name in rule.right), [self.start])
        return replace(self, rules=tuple(rule for rule in rules if rule.left in used))

    @cached_property
    def nullable(self) -> set[str]:
        """The nonterminals that derive the empty string."""
        return self._deriving(())

    def corner(self, word: Word) -> Word:
        """The names in `word` from which its first terminal may come."""
        firm = (n for n, name in enumerate(word, 1) if name not in self.nullable)
        return word[: next(firm, len(word))]

    def first(self, word: Word) -> set[str]:
        """The terminals that a string of `word` may begin with."""
        return set().union(*(self._first[name] for name in self.corner(word)))

    @cached_property
    def _first(self) -> Mapping[str, set[str]]:
        flows = ((name, rule.left) for rule in self.rules for name in self.corner(rule.right))
        return _spread({symbol: {symbol} for symbol in self.alphabet}, flows)

    @cached_property
    def _follow(self) -> Mapping[str, set[str]]:
        """For each nonterminal, the terminals that may come just after it, and END."""
        direct, flows = defaultdict[str, set[str]](set, {self.start: {END}}), []
        for rule in self.rules:
            after, at_end = set[str](), True
            for name in reversed(rule.right):
                if name not in self.terminals:
                    direct[name] |= after
                    flows += [(rule.left, name)] * at_end
                at_end &= name in self.nullable
                after = self._first[name] | after if name in self.nullable else self._first[name]
        return _spread(direct, flows)

    def conflict(self) -> tuple[Rule, Rule, str] | None:
        """Two rules between which some next symbol, or END, cannot choose. None if it is LL(1)."""
        for left, rules in self.rules_for.items():
            chosen: dict[str, Rule] = {}
            for rule in rules:
                vanishes = self.nullable.issuperset(rule.right)
                for symbol in sorted(
                    self.first(rule.right).union(self._follow[left] if vanishes else ())
                ):
                    if chosen.setdefault(symbol, rule) != rule:
                        return chosen[symbol], rule, symbol
        return None


def _spread(sets: Mapping[str, set[str]], flows: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """The least sets that hold these, where for each flow the first name's is in the second's."""
    into, found = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for source, target in flows:
        into[source].add(target)
    pending = list(sets.items())
    while pending:
        tick("analysing the grammar")
        name, members = pending.pop()
        if new := members - found[name]:
            found[name] |= new
            pending += [(target, new) for target in into[name]]
    return found
