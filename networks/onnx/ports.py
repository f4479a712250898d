"""Which of a graph's inputs and outputs is which, going by their names, types and shapes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hardwire.base.errors import listing
from hardwire.networks.dtypes import Array
from hardwire.networks.io.description import Description, Feed

_FLOATS = {"tensor(double)": "float64", "tensor(float)": "float32", "tensor(float16)": "float16"}
_INTEGERS = {f"tensor({name})": name for name in ("int64", "int32")}
_TYPES = _FLOATS | _INTEGERS | {"tensor(bool)": "bool"}
_FEEDS: dict[str, Feed] = {
    r"(\w+_)?(seq)?len(gth)?s?(\.\d+)?": "lengths",
    r"attention_mask": "ones",
    r"token_type_ids": "zeros",
    r"position_ids": "positions",
}
_STATE = re.compile(r".*(hidden|state|embedding|attention).*|[hc]_?(n|t|\d+|out)?", re.IGNORECASE)
_ANSWER = re.compile(r".*(logit|prob|score).*", re.IGNORECASE)


class Ports:
    """`inputs` and `outputs` are onnxruntime's, each with a name, a type and a shape."""

    def __init__(
        self, inputs: Sequence[Any], outputs: Sequence[Any], description: Description, source: str
    ) -> None:
        self._description, self._source = description, source
        self._found = "this graph takes {} and gives {}".format(*map(_listed, (inputs, outputs)))
        self._others = self._explained(inputs)
        self.tokens = self._tokens([port for port in inputs if port.name not in self._others])
        self.output = self._output(outputs)
        self.dtype = _FLOATS[self.output.type]
        self.one_hot = self.tokens.type in _FLOATS
        shape = self.tokens.shape[:-1] if self.one_hot else self.tokens.shape
        self.axes: list[Any] = shape or [None, None]  # a number is a size that is fixed

    def _explained(self, inputs: Sequence[Any]) -> dict[str, tuple[Any, Feed]]:
        said, found = self._description.feeds, {}
        if strange := said.keys() - {port.name for port in inputs}:
            cause = f"`feeds` names {min(strange)}, but {self._found}"
            raise self._description.refusal(cause, self._source)
        for port in inputs if len(inputs) > 1 else ():
            known = (feed for name, feed in _FEEDS.items() if re.fullmatch(name, port.name, re.I))
            if (feed := said.get(port.name) or next(known, None)) and port.type in _TYPES:
                found[port.name] = port, feed
        return found

    def _tokens(self, ports: list[Any]) -> Any:
        if len(ports) > 1 and all(port.type in _TYPES for port in ports):
            draft = {p.name: "lengths" if len(p.shape) == 1 else "zeros" for p in ports[1:]}
            cause = f"{self._found}; say what to feed {listing(draft)}"
            raise self._description.refusal(
                cause, self._source, feeds=self._description.feeds | draft
            )
        for port in ports[: len(ports) == 1]:
            if port.type in _INTEGERS and len(port.shape) <= 2:
                return port
            if port.type in _FLOATS and len(port.shape) in (2, 3) and type(port.shape[-1]) is int:
                return port
        hint = (
            "an acceptor takes integers (batch, length), or one-hot floats (batch, length, inputs)"
        )
        raise self._description.refusal(self._found, self._source, hint)

    def _output(self, outputs: Sequence[Any]) -> Any:
        said, most = self._description.output_name, len(self._description.outputs or ()) or 2
        ports = [port for port in outputs if port.type in _FLOATS and said in (None, port.name)]
        for keeps in (
            lambda port: not _STATE.fullmatch(port.name),
            lambda port: _ANSWER.fullmatch(port.name),
            lambda port: not any(type(n) is int and n > most for n in port.shape[1:][-1:]),
        ):
            ports = list(filter(keeps, ports)) or ports
        if len(ports) > 1:
            cause = f"any of the outputs {_listed(ports)} could be the answer"
            raise self._description.refusal(cause, self._source, output_name=ports[0].name)
        if not ports:
            hint = f"`output_name` is {said}" if said else "an acceptor gives one float or two"
            raise self._description.refusal(self._found, self._source, hint)
        return ports[0]

    def feeds(self, tokens: Array, batch_axis: int) -> dict[str, Array]:
        """Every input, for tokens (batch, length)."""
        batch, length = tokens.shape

        def laid(values: Array, port: Any) -> Array:
            values = values[0] if len(self.axes) == 1 else np.moveaxis(values, 0, batch_axis)
            return np.ascontiguousarray(values, _TYPES[port.type])

        values = tokens[..., None] == np.arange(self.tokens.shape[-1]) if self.one_hot else tokens
        fed = {self.tokens.name: laid(values, self.tokens)}
        for name, (port, feed) in self._others.items():
            if feed == "lengths":
                shape = [batch, *[1] * len(port.shape)][: len(port.shape)]
                fed[name] = np.full(shape, length, _TYPES[port.type])
            elif feed == "positions":
                fed[name] = laid(np.tile(np.arange(length), (batch, 1)), port)
            elif port.shape == self.axes or sum(type(size) is not int for size in port.shape) > 1:
                fed[name] = laid(np.full(tokens.shape, feed == "ones"), port)
            else:  # such as an initial state, whose free axis is the batch
                shape = [size if type(size) is int else batch for size in port.shape]
                fed[name] = np.full(shape, feed == "ones", _TYPES[port.type])
        return fed

    def summary(self) -> dict[str, Any]:
        """For a verdict, under the keys of a description."""
        feeds = {name: feed for name, (_, feed) in self._others.items()}
        return {"output_name": self.output.name} | ({"feeds": feeds} if feeds else {})


def _listed(ports: Sequence[Any]) -> str:
    return ", ".join(f"{port.name} {port.type} {port.shape}" for port in ports) or "nothing"
