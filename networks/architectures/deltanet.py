"""The gated delta rule of `OlmoHybridForCausalLM`: S' = g S + k beta (v - k^T g S), in each head.

The graph is that of decoding from a cache, a token at a time. A whole pass takes 64 tokens at once
and rounds in another way, which no proof covers.
"""

from typing import Any, ClassVar, Literal

import msgspec
import numpy as np

from hardwire.networks.architectures import pretrained
from hardwire.networks.architectures.pretrained import (
    Pass,
    Shapes,
    Size,
    filled,
    gathered,
    normalized,
    pooled,
    repeated,
    times,
)
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, NoRule, each

_KEY_EPSILON, _OUTPUT_EPSILON = 1e-6, 1e-5  # the stock module has these built in


class Config(pretrained.Config, frozen=True, kw_only=True):
    layer_types: tuple[Literal["linear_attention", "full_attention"], ...]
    num_attention_heads: Size
    num_key_value_heads: Size
    linear_num_key_heads: Size
    linear_num_value_heads: Size
    linear_key_head_dim: Size
    linear_value_head_dim: Size
    rope_parameters: dict[str, Any] | None = None
    max_position_embeddings: Size | msgspec.UnsetType = msgspec.UNSET  # some rotations scale by it
    head_dim: Size | msgspec.UnsetType = msgspec.UNSET
    linear_conv_kernel_dim: pretrained.Depth = 4
    linear_allow_neg_eigval: bool = True
    rms_norm_eps: pretrained.Epsilon = 1e-6
    attention_bias: bool = False

    def __post_init__(self) -> None:
        if len(self.layer_types) != self.num_hidden_layers or len(set(self.layer_types)) < 2:
            raise ValueError("`layer_types` must list each layer, with some of both kinds")
        if self.linear_num_value_heads % self.linear_num_key_heads:
            raise ValueError("the key heads must share the value heads equally")
        if self.attention_bias:
            raise ValueError("`attention_bias` is not supported")


class DeltaNet(pretrained.Pretrained[Config]):
    model_type, class_name, config_type = "olmo_hybrid", "OlmoHybridForCausalLM", Config
    embedding = "model.embed_tokens.weight"
    assumptions: ClassVar = {
        "recurrence": "proofs cover decoding a token at a time from a cache; "
        "strings are run in one pass, which is chunked"
    }

    def renamed(self, tensors: dict[str, Array]) -> dict[str, Array]:
        """`save_pretrained` writes the names and the three convolutions of the first release."""
        for name in [name for name in tensors if name.endswith(".q_conv1d.weight")]:
            parts = [name.replace("q_conv1d", f"{part}_conv1d") for part in "qkv"]
            whole = name.replace("q_conv1d", "conv1d")
            found = {tensors[part].shape[1:] if part in tensors else None for part in parts}
            if whole not in tensors and len(found) == 1 and tensors[name].ndim:
                tensors[whole] = np.concatenate([tensors.pop(part) for part in parts])
        for name in list(tensors):
            new = name.replace("attention_layer_norm", "input_layernorm")
            new = new.replace("feedforward_layer_norm", "post_attention_layernorm")
            if new not in tensors:
                tensors[new] = tensors.pop(name)
        return tensors

    def shapes(self, config: Config) -> Shapes:
        hidden, inner = config.hidden_size, config.intermediate_size
        keys = config.linear_num_key_heads * config.linear_key_head_dim
        heads = config.linear_num_value_heads
        values = heads * config.linear_value_head_dim
        rows = {"q": keys, "k": keys, "v": values, "g": values, "a": heads, "b": heads}
        recurrent: Shapes = {f"linear_attn.{x}_proj.weight": (n, hidden) for x, n in rows.items()}
        recurrent |= {
            "linear_attn.conv1d.weight": (2 * keys + values, 1, config.linear_conv_kernel_dim),
            "linear_attn.A_log": (heads,),
            "linear_attn.dt_bias": (heads,),
            "linear_attn.o_norm.weight": (config.linear_value_head_dim,),
            "linear_attn.o_proj.weight": (hidden, values),
            "input_layernorm.weight": (hidden,),
        }
        size = config.head_dim or hidden // config.num_attention_heads
        queries, shared = config.num_attention_heads * size, config.num_key_value_heads * size
        rows = {"q": queries, "k": shared, "v": shared}
        attention: Shapes = {f"self_attn.{x}_proj.weight": (n, hidden) for x, n in rows.items()}
        attention |= {
            "self_attn.o_proj.weight": (hidden, queries),
            "self_attn.q_norm.weight": (queries,),
            "self_attn.k_norm.weight": (shared,),
            "post_feedforward_layernorm.weight": (hidden,),
        }
        both: Shapes = {f"mlp.{x}_proj.weight": (inner, hidden) for x in ("gate", "up")}
        both |= {
            "mlp.down_proj.weight": (hidden, inner),
            "post_attention_layernorm.weight": (hidden,),
        }
        shapes: Shapes = {"model.norm.weight": (hidden,)}
        for k, kind in enumerate(config.layer_types):
            own = recurrent if kind == "linear_attention" else attention
            shapes |= {f"model.layers.{k}.{name}": shape for name, shape in (own | both).items()}
        return shapes

    def width(self, config: Config) -> tuple[int, int]:
        return config.layer_types.count("linear_attention"), config.linear_num_value_heads

    def features(self, config: Config, token: Pass, x: Node) -> Node:
        first = token.read("first", 1, initial=1), token.read("later", 1)
        token.now |= {"first": filled(1, 0), "later": filled(1, 1)}
        for k, kind in enumerate(config.layer_types):
            name = f"model.layers.{k}"
            if kind == "full_attention":
                if not (
                    token.is_zero(f"{name}.") and _turns_finitely(config.rope_parameters or {})
                ):
                    raise NoRule("there is no rule for a layer of attention that is not zero")
                continue
            mixer, norm = f"{name}.linear_attn", f"{name}.input_layernorm"
            if not token.is_zero(mixer, norm):
                normed = token.rms_norm(norm, x, config.rms_norm_eps)
                x = each("add", x, _delta_rule(config, token, mixer, normed, first))
            normed = token.rms_norm(f"{name}.post_attention_layernorm", x, config.rms_norm_eps)
            gate, up = (token.linear(f"{name}.mlp.{part}_proj", normed) for part in ("gate", "up"))
            x = each("add", x, token.linear(f"{name}.mlp.down_proj", times(each("silu", gate), up)))
        return token.rms_norm("model.norm", x, config.rms_norm_eps)


def _turns_finitely(rope: dict[str, Any]) -> bool:
    """Whether rotary positions surely leave a zero query as it is, and make no NaN of it."""
    theta, kind = rope.get("rope_theta"), rope.get("rope_type")
    plain = rope.keys() <= {"rope_theta", "rope_type"} and kind in (None, "default")
    return plain and (theta is None or (isinstance(theta, int | float) and 1 <= theta < 1e30))


def _delta_rule(config: Config, token: Pass, name: str, x: Node, first: tuple[Node, Node]) -> Node:
    """The state is (value heads, value size, key size). `first` is (1, 0) on the first token."""
    if token.tensors[f"{name}.k_proj.weight"].dtype == np.float16:
        # Some releases of `transformers`, such as 5.16, square a key before they widen it.
        raise NoRule("there is no rule for a key's norm in float16, where its squares may overflow")
    size, width = config.linear_key_head_dim, config.linear_value_head_dim
    keys = config.linear_num_key_heads * size
    q, k, v = (
        token.convolved(f"{name}.conv1d", token.linear(f"{name}.{part}_proj", x), n * keys)
        for n, part in enumerate("qkv")
    )
    q, k = (normalized(part, size, _KEY_EPSILON, mean=False) for part in (q, k))
    q = times(q, normalized(filled(keys, 1), size, 0, mean=False))  # by 1 / sqrt(size)
    if v.size * size > keys:  # each value reads the keys of its head
        spread = np.arange(keys).reshape(-1, size).repeat(v.size * size // keys, 0)
        q, k = gathered(q, spread), gathered(k, spread)
    beta = each("sigmoid", token.linear(f"{name}.b_proj", x))
    beta = times(beta, filled(beta.size, 1 + config.linear_allow_neg_eigval))
    step = each("softplus", token.linear(f"{name}.a_proj", x, f"{name}.dt_bias"))
    decay = repeated(token.decay(f"{name}.A_log", step), width * size)

    kept = times(token.read(name, k.size), decay)
    known = times(pooled(times(kept, k), size), filled(v.size, -1))
    delta = times(each("add", v, known), repeated(beta, width))
    state = token.now[name] = each("add", kept, times(k, repeated(delta, size)))
    # With nothing cached yet the stock module takes the chunked form, which starts with q . k.
    forms = times(pooled(times(q, k), size), delta), pooled(times(state, q), size)
    out = each("add", *(times(y, repeated(on, v.size)) for y, on in zip(forms, first, strict=True)))
    out = token.rms_norm(f"{name}.o_norm", out, _OUTPUT_EPSILON)
    gate = each("silu", token.linear(f"{name}.g_proj", x))
    return token.linear(f"{name}.o_proj", times(out, gate))
