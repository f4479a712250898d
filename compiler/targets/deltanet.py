"""A regular machine in the gated delta rule of `OlmoHybridForCausalLM`: two layers for each level.

A level's value is the places of some balls (`compiler/frontend/swaps.py`), and a token swaps two
places, or puts a ball down afresh. The stream has a bit for each token that the level can read.

Invariant: in a level's first layer, each place of each ball has a head, and all heads of one ball
hold the same vector. A place owns two of its coordinates. Both are +V or both -V at the ball's
place, and those of the other places are 0.

A step keeps it. The key of a swap has four equal entries, so it normalises to exactly 1/2. With
beta = 2 and no value, the step takes (V, V, 0, 0) to (0, 0, -V, -V). To put a ball down, a decay of
exactly 0 wipes the head, and the key is the place's two coordinates and two spare ones.

Each head's query reads its own place, its norm leaves 1, -1 or 0, and the MLP drops the sign. The
second layer's heads recall those bits from one token back, and its MLP looks up the next level's
token. The last level needs no recall. The one layer of attention that the model demands is zero.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from hardwire.automata.classes.cascade import START, decompose
from hardwire.automata.classes.table import Table
from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.compiler.frontend.swaps import Places, Swaps, Track
from hardwire.compiler.targets.residual import (
    HIGH,
    ONE,
    Form,
    Stream,
    require_buildable,
    unit_names,
)
from hardwire.networks.architectures.deltanet import Config
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.network import Network

_VALUE = 2**12  # V: large enough for the epsilon of a head's norm to vanish
_PREVIOUS, _PRESENT = range(2)  # the convolution's taps


def compile_deltanet(machine: Machine, head: str, arithmetic: Arithmetic) -> Network:
    require_buildable("deltanet", machine, head, arithmetic)
    cascade = decompose(Table(machine.support))
    swaps = Swaps(cascade, machine.place())
    tracks, heads = swaps.tracks, max(sum(track.sizes) for track in swaps.tracks)
    # A query is divided by the root of the key's size, which is exact for a power of four.
    size = 4 ** (((2 * max(max(track.sizes) for track in tracks) + 1).bit_length() + 1) // 2)
    limits.UNITS.check(2 * len(tracks) * heads, machine.place())
    tokens = max(len(cascade.answers), *(len(track.tokens) for track in tracks))
    times = ("now", "before")[: len(tracks)]
    stream = Stream([*range(tokens), *((time, h) for time in times for h in range(heads))], machine)

    layers = [_Layer(stream, k, heads, size) for k in range(2 * len(tracks))]
    for track, first, second in zip(tracks, layers[::2], layers[1::2], strict=True):
        _follow(first, track)
        if track is not tracks[-1]:
            _recall(second, track)
        _look_up(second, track, "now" if track is tracks[-1] else "before")
    stream.norm("model.norm")
    config = Config(
        vocab_size=stream.vocabulary(len(tracks[0].tokens)),
        hidden_size=stream.width,
        intermediate_size=max(layer.neurons for layer in layers),
        num_hidden_layers=len(layers) + 1,
        layer_types=(*["linear_attention"] * len(layers), "full_attention"),  # type: ignore[arg-type]
        num_attention_heads=1,
        num_key_value_heads=1,
        head_dim=2,
        rope_parameters={"rope_type": "default", "rope_theta": None},
        linear_num_key_heads=heads,
        linear_num_value_heads=heads,
        linear_key_head_dim=size,
        linear_value_head_dim=1,
        linear_conv_kernel_dim=2,
    )
    units = [
        name
        for k, layer in enumerate(layers)
        for name in unit_names(f"level {k // 2}{', recalled' * (k % 2)}", layer.names, heads)
    ]
    return stream.network("deltanet", config, arithmetic, swaps.spellings, cascade.answers, units)


class _Layer:
    def __init__(self, stream: Stream, k: int, heads: int, size: int) -> None:
        self._stream, self._name, self._heads, self.size = stream, f"model.layers.{k}", heads, size
        self.names: list[str] = []
        self.neurons = 0
        stream.norm(f"{self._name}.post_attention_layernorm")

    def head(
        self,
        name: str,
        query: int,
        key: dict[int, list[Hashable]],
        value: Sequence[Hashable],
        wipe: Sequence[Hashable],
        output: Hashable,
        tap: int = _PRESENT,
    ) -> None:
        """At most one bit of each list is on. `tap` says when those of the value are read."""
        stream, mixer, head = self._stream, f"{self._name}.linear_attn", len(self.names)
        self.names.append(name)
        if not head:  # a layer with no heads is left zero
            stream.norm(f"{self._name}.input_layernorm")
            stream.set(f"{mixer}.o_norm.weight", (0,), 1 / HIGH)

        def feed(part: str, row: int, bits: Sequence[Hashable], gain: int, when: int) -> None:
            stream.reads(f"{mixer}.{part}_proj", row, dict.fromkeys(bits, 1))
            channel = "qkv".index(part) * self._heads * self.size + row
            stream.set(f"{mixer}.conv1d.weight", (channel, 0, when), gain)

        feed("q", head * self.size + query, [ONE], HIGH, _PRESENT)
        for at, bits in key.items():
            feed("k", head * self.size + at, bits, HIGH, _PRESENT)
        feed("v", head, value, _VALUE, tap)
        stream.reads(f"{mixer}.a_proj", head, dict.fromkeys(wipe, 2 * HIGH))
        stream.set(f"{mixer}.dt_bias", (head,), -HIGH)
        stream.reads(f"{mixer}.b_proj", head, {ONE: HIGH})
        stream.reads(f"{mixer}.g_proj", head, {ONE: HIGH})
        stream.writes(f"{mixer}.o_proj", head, [(output, 1)])

    def neuron(self, form: Form, bit: Hashable, change: int) -> None:
        """Changes a bit if `form` is 1, and not if it is 0 or a negative integer."""
        stream, mlp = self._stream, f"{self._name}.mlp"
        stream.reads(f"{mlp}.gate_proj", self.neurons, {x: HIGH * w for x, w in form.items()})
        stream.reads(f"{mlp}.up_proj", self.neurons, {ONE: 1 / HIGH})
        stream.writes(f"{mlp}.down_proj", self.neurons, [(bit, change)])
        self.neurons += 1


def _follow(layer: _Layer, track: Track) -> None:
    for ball, places in enumerate(track.sizes):
        key: dict[int, list[Hashable]] = defaultdict(list)
        drops: list[Hashable] = []
        for token, (moves, _) in enumerate(track.tokens):
            touched = moves[ball]
            if len(touched) == 1:
                drops.append(token)
                touched = (*touched, places)  # the spare coordinates
            for place in touched:
                key[2 * place].append(token)
                key[2 * place + 1].append(token)
        for place in range(places):
            bit = "now", len(layer.names)
            layer.head(f"ball {ball} at {place}", 2 * place, key, drops, drops, bit)
            layer.neuron({bit: -1}, bit, 2)


def _recall(layer: _Layer, track: Track) -> None:
    names = [f"ball {ball} at {p}" for ball, size in enumerate(track.sizes) for p in range(size)]
    for h, name in enumerate(names):
        layer.head(name, 0, {0: [ONE]}, [("now", h)], [ONE], ("before", h), _PREVIOUS)
        for bit in ("now", h), ("before", h):
            layer.neuron({bit: 1}, bit, -1)


def _look_up(layer: _Layer, track: Track, time: str) -> None:
    """Turns off the bit of the token, and turns on that of what its table gives for the places."""
    alike: dict[tuple[Places, int], list[int]] = defaultdict(list)
    for token, (_, table) in enumerate(track.tokens):
        if token != START:
            layer.neuron({token: 1}, token, -1)
            for entry in table:
                alike[entry].append(token)
    for (places, written), tokens in alike.items():
        bits = [(time, sum(track.sizes[:ball]) + place) for ball, place in enumerate(places)]
        layer.neuron({**dict.fromkeys([*tokens, *bits], 1), ONE: -len(bits)}, written, 1)
