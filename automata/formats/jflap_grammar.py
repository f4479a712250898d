"""JFLAP's grammars: each character is a name, and the capitals are the nonterminals."""

from collections.abc import Iterator, Sequence

from hardwire.automata.formats.drawing import Drawing
from hardwire.automata.formats.labels import TYPED_EMPTY
from hardwire.automata.grammars.grammar import Grammar, Rule
from hardwire.automata.grammars.pushdown import grammar_machine
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, suggestion
from hardwire.base.names import quote


def jflap_grammar(productions: Sequence[tuple[str, str, int]], drawing: Drawing) -> Machine:
    """Takes each production's two sides and its line. The first one's left side is the start."""
    rules = [rule for row in productions if any(row[:2]) for rule in _rules(*row, drawing)]
    if not rules:
        raise HardwireError("this grammar has no productions", drawing.place())
    lefts = dict.fromkeys(rule.left for rule in rules)
    start, *others = drawing.reading.starts or [rules[0].left]
    if others or start not in lefts:
        hint = suggestion(start, lefts, "nonterminals")
        raise HardwireError("--start must name one nonterminal", drawing.place(), hint=hint)
    if start != "S" and "S" in lefts and not drawing.reading.starts:
        cause = f"the start is {start}, whose production comes first"
        drawing.warn(rules[0].line, cause, "--start S starts from S")
    alphabet = sorted({name for rule in rules for name in rule.right if not name.isupper()})
    grammar = Grammar(drawing.name, tuple(alphabet), start, tuple(rules), drawing.source)
    return grammar_machine(grammar)


def _rules(left: str, right: str, line: int, drawing: Drawing) -> Iterator[Rule]:
    mode = drawing.reading.labels
    if mode == "list":
        left = left.strip()
    if len(left) != 1 or not left.isupper():
        cause = f"the left side {quote(left)} is not one capital, so the rule is not context-free"
        raise HardwireError(cause, drawing.place(line))
    if mode is None and (odd := {" ", "|"}.intersection(right)):
        cause = f"{quote(max(odd))} is a symbol, as in JFLAP"
        drawing.warn(line, cause, "--labels list drops spaces, and reads | as a choice")
    for word in "".join(right.split()).split("|") if mode == "list" else [right]:
        if word != drawing.reading.epsilon and TYPED_EMPTY.fullmatch(word) and mode != "literal":
            cause = f"a typed {word} is read as it stands, as JFLAP reads it"
            drawing.warn(line, cause, f"--epsilon {word} makes it the empty string")
        yield Rule(left, () if word == drawing.reading.epsilon else tuple(word), line)
