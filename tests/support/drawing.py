"""What the tests of pictures and of the report share."""

import shutil
from xml.etree import ElementTree

import pytest

import hardwire
from hardwire.base.names import quote

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")

AWKWARD = ["<img src=x>", '"];', "$x$", "</script>", "&lt;", "\\N", "<b>", '\\"', "__proto__"]


def awkward_machine():
    """Each of those is a state and a symbol."""
    names = list(map(quote, AWKWARD))
    moves = (f"{a} -> {b} on {a}" for a, b in zip(names, names[1:] + names[:1], strict=True))
    head = f"dfa {names[0]}\nalphabet {' '.join(names)}\nstart {names[0]}\naccept {names[0]}\n"
    return hardwire.parse(head + "\n".join(moves))


def ring(states):
    """Accepts when the number of 1s is a multiple of `states`."""
    moves = (f"q{n} -> q{n} on 0\nq{n} -> q{(n + 1) % states} on 1" for n in range(states))
    return hardwire.parse("dfa ring\nalphabet 0 1\nstart q0\naccept q0\n" + "\n".join(moves))


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]
