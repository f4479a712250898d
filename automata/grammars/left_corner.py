"""Removes left recursion, by which a PDA's empty moves would grow its stack for ever.

Any PDA can be run, but the legal next symbols and traces need its configurations listed.
"""

from dataclasses import replace
from functools import cache

from hardwire.automata.grammars.grammar import Grammar, Rule
from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.base.names import Names
from hardwire.base.progress import tick


def without_left_recursion(grammar: Grammar) -> Grammar:
    """The left-corner transform (Rosenkrantz and Lewis, 1970), on each cycle of first names.

    The new nonterminal A-B derives what completes an A once a B is read.
    """
    if not _cycles(grammar):
        return grammar
    names = Names([*grammar.alphabet, *grammar.rules_for])
    grammar = _without_empty_rules(grammar, names)
    completing = cache(lambda goal, found: names.fresh(f"{goal}-{found}"))
    cycles = _cycles(grammar)
    number = {name: n for n, cycle in enumerate(cycles) for name in cycle}
    rules = [rule for rule in grammar.rules if rule.left not in number]
    # A name that only ever begins a rule of its own cycle is never a goal.
    goals = {grammar.start}
    for rule in grammar.rules:
        inner = bool(rule.right) and number.get(rule.right[0], -1) == number.get(rule.left)
        goals.update(rule.right[inner:])
    for cycle in cycles:
        members = [rule for name in sorted(cycle) for rule in grammar.rules_for[name]]
        limits.MOVES.check(len(rules) + len(cycle & goals) * len(members), Place(grammar.source))
        for goal in sorted(cycle & goals):
            tick("removing left recursion")
            rules.append(Rule(completing(goal, goal), ()))
            for rule in members:
                word = *rule.right, completing(goal, rule.left)
                if word[0] in cycle:
                    rules.append(Rule(completing(goal, word[0]), word[1:], rule.line))
                else:
                    rules.append(Rule(goal, word, rule.line))
    return replace(grammar, rules=tuple(rules)).reduced()


def _cycles(grammar: Grammar) -> list[set[str]]:
    """The sets of nonterminals that can each begin with any other, and with themselves."""
    import networkx as nx  # here, so that other machines load without it

    graph = nx.DiGraph((r.left, name) for r in grammar.rules for name in grammar.corner(r.right))
    parts = nx.strongly_connected_components(graph)
    return [part for part in parts if len(part) > 1 or graph.has_edge(*part, *part)]


def _without_empty_rules(grammar: Grammar, names: Names) -> Grammar:
    """Only a new start may vanish, so no left recursion hides behind a name that does."""
    rules, nullable, start = [], grammar.nullable, names.fresh(grammar.start)
    for rule in grammar.rules:
        # Each name that can vanish doubles a rule, so a long rule is first cut into pairs.
        left, word = rule.left, rule.right
        firm = max((n for n, name in enumerate(word) if name not in nullable), default=-1)
        if nullable.isdisjoint(word):
            rules += [rule] * bool(word)
            continue
        for n, name in enumerate(word[:-1]):
            rest = word[-1] if n == len(word) - 2 else names.fresh(rule.left)
            rights = [(name, rest), *[(rest,)] * (name in nullable), *[(name,)] * (n >= firm)]
            rules += [Rule(left, right, rule.line) for right in rights]
            left = rest
        rules += [rule] * (len(word) == 1)
    rules += [Rule(start, (grammar.start,)), *[Rule(start, ())] * (grammar.start in nullable)]
    return replace(grammar, start=start, rules=tuple(rules)).reduced()
