"""The DOT language -> nodes and edges, each with its line and with the defaults in its scope.

The grammar is ours because errors must point at an edge's line, which neither pydot nor pygraphviz
keeps. pydot is also many times slower, and pygraphviz prints syntax errors instead of raising them.
"""

import html
import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise, product
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import split_lines
from hardwire.base.progress import tick

# The attributes that bear on a machine. Dropping the rest keeps a copy of the defaults small.
_KEPT = {"label", "xlabel", "shape", "style", "peripheries", "root", "initial", "dir"}
_KEPT |= {"key", "charset", "color", "fillcolor", "is_start", "is_final", "accepting"}
_KEPT |= {"hardwire", "alphabet", "outputs"}  # our own, which Graphviz ignores
_ESCAPE = re.compile(r"\\(lambda|.)|&#?\w{1,32};", re.DOTALL)
# These take apart a token that the grammar's LINES has matched.
_ID = r'("[^"]*"|[0-9]+|\w+)'
_LINE = re.compile(rf"\n\s*{_ID}(?:\s*->\s*{_ID})?(.*)")
_SETTING = re.compile(rf"{_ID}\s*=\s*{_ID}")


class Text(NamedTuple):
    value: str
    line: int
    is_html: bool = False

    def shown(self) -> str:
        """As Graphviz would draw it in a label."""
        if self.is_html:
            broken = re.sub(r"(?i)<br\b[^>]*>", "\n", self.value.replace("\n", " "))
            return html.unescape(re.sub(r"<[^>]*>", "", broken))
        if "\\" not in self.value and "&" not in self.value:
            return self.value
        return _ESCAPE.sub(
            lambda m: (
                html.unescape(m[0]) if not m[1] else "\n" if m[1] in ("n", "l", "r") else m[1]
            ),
            self.value,
        )


Attributes = dict[str, Text]


def shown(attributes: Mapping[str, Text], name: str) -> str:
    return attributes[name].shown().strip() if name in attributes else ""


def quoted(text: str) -> str:
    """A DOT string that is drawn as `text`."""
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + re.sub(r"&(?=#?\w+;)", "&amp;", text) + '"'


class Edge(NamedTuple):
    source: str
    target: str
    attributes: Attributes
    line: int


@dataclass
class Graph:
    name: str = ""
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    subgraphs: list[tuple[str, Collection[str]]] = field(default_factory=list)  # name and label


class _Tuples(Transformer[Token, Any]):
    """Runs while parsing, so that no tree is built."""

    def id(self, tokens: list[Token]) -> Text:
        first = tokens[0]
        if first.type != "STRING":
            is_html = first.type == "HTML"
            return Text(first[1:-1] if is_html else str(first), first.line or 0, is_html)
        joined = "".join(token[1:-1] for token in tokens)
        if "\\" in joined:
            joined = re.sub(r"(?s)\\(.)", lambda m: {'"': '"', "\n": ""}.get(m[1], m[0]), joined)
        return Text(joined, first.line or 0)

    def attributes(self, settings: list[Any]) -> Attributes:
        return {name: value for _, _, one in settings for name, value in one.items()}

    def setting(self, parts: list[Text]) -> tuple[str, str, Attributes]:
        name, value = parts
        return "defaults", "graph", {name.value: value} if name.value in _KEPT else {}

    def defaults(self, parts: list[Any]) -> tuple[str, str, Attributes]:
        return "defaults", parts[0].lower(), parts[1]

    def chain(self, parts: list[Any]) -> tuple[str, list[Any], Attributes]:
        tick()
        return "chain", parts[:-1], parts[-1] or {}

    def node(self, parts: list[Text]) -> str:
        return parts[0].value  # a port says only where an edge is drawn

    def subgraph(self, parts: list[Any]) -> tuple[str | None, list[Any]]:
        return parts[-2] and parts[-2].value, parts[-1]

    def start(self, parts: list[Any]) -> list[Any]:
        return parts

    block = nodes = start


@cache
def _parser(with_lines: bool) -> Lark:
    grammar = files("hardwire.automata.formats").joinpath("dot.lark").read_text(encoding="utf-8")
    grammar = grammar if with_lines else grammar.replace(" | LINES", "")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_Tuples())


def _parse(text: str) -> Any:
    with suppress(UnexpectedInput):
        return _parser(True).parse(text)
    return _parser(False).parse(text)


def parse_dot(text: str, source: str) -> Graph:
    lines = split_lines(text)
    try:
        parsed = _parse("\n".join(lines))
    except (UnexpectedCharacters, UnexpectedToken) as error:
        if isinstance(error, UnexpectedCharacters):
            found = f"character {error.char!r}"
        else:
            found = f"`{error.token[:40]}`" if error.token else "end of the file"
        place = Place(source, error.line, error.column, lines[error.line - 1])
        raise HardwireError(f"bad DOT: unexpected {found}", place) from None
    strict, kind, name, statements = parsed
    if kind.type == "GRAPH":
        raise HardwireError("this graph is undirected", Place(source), hint="write `digraph`")
    walker = _Walker(source, strict is not None)
    walker.graph.name = name.value if name else ""
    try:
        walker.block(statements, _Scope({"graph": walker.graph.attributes, "node": {}, "edge": {}}))
    except RecursionError:
        raise HardwireError("the subgraphs are nested too deeply", Place(source)) from None
    return walker.graph


@lru_cache(maxsize=2**14)
def _settings(text: str) -> list[tuple[str, str]]:
    pairs = ((name.strip('"'), value.strip('"')) for name, value in _SETTING.findall(text))
    return [pair for pair in pairs if pair[0] in _KEPT]


@dataclass
class _Scope:
    defaults: dict[str, Any]
    outer: "_Scope | None" = None
    members: dict[str, None] = field(default_factory=dict)
    named: dict[str | None, "_Scope"] = field(default_factory=dict)


class _Walker:
    def __init__(self, source: str, strict: bool) -> None:
        self.graph, self._source, self._strict = Graph(), source, strict
        self._drawn: dict[tuple[str, str, str], Attributes] = {}

    def block(self, statements: list[Any], scope: _Scope) -> None:
        for statement in statements:
            if isinstance(statement, Token):
                self._lines(statement, scope)
                continue
            kind, subject, attributes = statement
            if kind == "defaults":
                scope.defaults[subject].update(attributes)
                continue
            ends = [self._end(end, scope) for end in subject[::2]]
            if len(ends) == 1 and isinstance(subject[0], list):
                for node in ends[0]:
                    self.graph.nodes[node].update(attributes)
            for arrow, (sources, targets) in zip(subject[1::2], pairwise(ends), strict=True):
                place = Place(self._source, arrow.line)
                if arrow == "--":
                    raise HardwireError("bad DOT: a digraph's edges are written ->", place)
                limits.MOVES.check(len(self.graph.edges) + len(sources) * len(targets), place)
                for source, target in product(sources, targets):
                    self._edge(Edge(source, target, attributes, arrow.line), scope)

    def _lines(self, lines: Token, scope: _Scope) -> None:
        """Each line is a node, or one edge."""
        tick()
        for line, (first, second, rest) in enumerate(_LINE.findall(lines), (lines.line or 0) + 1):
            attributes = {name: Text(value, line) for name, value in _settings(rest)}
            source, target = first.strip('"'), second.strip('"')
            self._end([source, target] if second else [source], scope)
            if second:
                self._edge(Edge(source, target, attributes, line), scope)
            else:
                self.graph.nodes[source].update(attributes)
        limits.MOVES.check(len(self.graph.edges), Place(self._source, line))

    def _edge(self, edge: Edge, scope: _Scope) -> None:
        """Two statements are about one edge in a strict graph, or if they give the same `key`."""
        identity = edge.source, edge.target, "" if self._strict else shown(edge.attributes, "key")
        if identity in self._drawn:
            self._drawn[identity].update(edge.attributes)
            return
        attributes = {**scope.defaults["edge"], **edge.attributes}
        self.graph.edges.append(Edge(edge.source, edge.target, attributes, edge.line))
        if self._strict or "key" in edge.attributes:
            self._drawn[identity] = attributes

    def _end(self, end: list[str] | tuple[str | None, list[Any]], scope: _Scope) -> Collection[str]:
        """The nodes at one end of an arrow. A node takes the defaults of its first mention."""
        if isinstance(end, tuple):
            name, statements = end
            defaults = {kind: ChainMap({}, outer) for kind, outer in scope.defaults.items()}
            inner = _Scope(defaults, scope)
            if name is not None:  # a subgraph may be opened again
                inner = scope.named.setdefault(name, inner)
            self.block(statements, inner)
            title = f"{name or ''} {shown(inner.defaults['graph'].maps[0], 'label')}"
            self.graph.subgraphs.append((title, inner.members))
            return inner.members
        for node in end:
            if node not in self.graph.nodes:
                self.graph.nodes[node] = dict(scope.defaults["node"])
            around: _Scope | None = scope
            while around and node not in around.members:
                around.members[node], around = None, around.outer
        return end
