"""For tests of other tools' files."""

import hardwire
from hardwire.automata.analysis.regular import shortest_difference


def assert_language(machine, pattern):
    lines = str(machine).split("\n")
    key = hardwire.parse(f'regex key\n{lines[1]}\npattern "{pattern}"')
    assert shortest_difference(machine, key) is None


def dot(body):
    return f"digraph {{\nin [shape=point]\nin -> p\nq [shape=doublecircle]\n{body}\n}}\n"
