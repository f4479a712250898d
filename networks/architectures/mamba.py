"""`MambaForCausalLM` (Gu and Dao, 2023): h' = exp(A dt) h + dt B x, for each channel and state.

The sequential loop of a whole pass and decoding from a cache multiply in the same order, so one
graph holds for both.
"""

from typing import Any, ClassVar

import numpy as np

from hardwire.networks.architectures import pretrained
from hardwire.networks.architectures.pretrained import Epsilon, Pass, Shapes, Size, pooled, times
from hardwire.networks.graph import Node, NoRule, each


class Config(pretrained.Config, frozen=True, kw_only=True):
    time_step_rank: Size
    state_size: Size = 16
    conv_kernel: pretrained.Depth = 4
    expand: Size = 2
    layer_norm_epsilon: Epsilon = 1e-5
    use_bias: bool = False
    use_conv_bias: bool = True
    residual_in_fp32: bool = True
    use_mambapy: bool = False
    tie_word_embeddings: bool = True


class Mamba(pretrained.Pretrained[Config]):
    model_type, class_name, config_type = "mamba", "MambaForCausalLM", Config
    embedding = "backbone.embeddings.weight"
    assumptions: ClassVar = {
        "recurrence": "sequential, in one pass or a token at a time from a cache; no parallel scan"
    }

    def completed(self, config: dict[str, Any]) -> dict[str, Any]:
        hidden, expand = config.get("hidden_size"), config.get("expand", 2)
        if not (isinstance(hidden, int) and isinstance(expand, int)):
            return config
        if config.get("time_step_rank", "auto") == "auto":
            config = config | {"time_step_rank": -(-hidden // 16)}
        return {"intermediate_size": expand * hidden} | config

    def shapes(self, config: Config) -> Shapes:
        hidden, inner, rank = config.hidden_size, config.intermediate_size, config.time_step_rank
        mixer: Shapes = {
            "in_proj.weight": (2 * inner, hidden),
            "conv1d.weight": (inner, 1, config.conv_kernel),
            "x_proj.weight": (rank + 2 * config.state_size, inner),
            "dt_proj.weight": (inner, rank),
            "dt_proj.bias": (inner,),
            "A_log": (inner, config.state_size),
            "D": (inner,),
            "out_proj.weight": (hidden, inner),
        }
        if config.use_bias:
            mixer |= {"in_proj.bias": (2 * inner,), "out_proj.bias": (hidden,)}
        if config.use_conv_bias:
            mixer |= {"conv1d.bias": (inner,)}
        shapes: Shapes = {"backbone.norm_f.weight": (hidden,)}
        for k in range(config.num_hidden_layers):
            shapes[f"backbone.layers.{k}.norm.weight"] = (hidden,)
            shapes |= {f"backbone.layers.{k}.mixer.{name}": shape for name, shape in mixer.items()}
        return shapes

    def width(self, config: Config) -> tuple[int, int]:
        return config.num_hidden_layers, config.intermediate_size

    def features(self, config: Config, token: Pass, x: Node) -> Node:
        if config.use_mambapy:
            raise NoRule("there is no rule for the parallel scan that `use_mambapy` asks for")
        for k in range(config.num_hidden_layers):
            normed = token.rms_norm(f"backbone.layers.{k}.norm", x, config.layer_norm_epsilon)
            x = each("add", x, _mixer(config, token, f"backbone.layers.{k}.mixer", normed))
        return token.rms_norm("backbone.norm_f", x, config.layer_norm_epsilon)


def _mixer(config: Config, token: Pass, name: str, inputs: Node) -> Node:
    """The state is (channels, state_size)."""
    rank, size = config.time_step_rank, config.state_size
    x, gate = token.linear(f"{name}.in_proj", inputs).chunks(2)
    x = token.convolved(f"{name}.conv1d", x)
    chosen = token.linear(f"{name}.x_proj", x)
    dt = each("softplus", token.linear(f"{name}.dt_proj", chosen.part(0, rank)))
    b, c = (
        pretrained.gathered(part, np.tile(np.arange(size), x.size))
        for part in chosen.part(rank, chosen.size).chunks(2)
    )
    dt = pretrained.repeated(dt, size)
    kept = times(token.decay(f"{name}.A_log", dt), token.read(name, dt.size))
    h = token.now[name] = each("add", kept, times(dt, b, pretrained.repeated(x, size)))
    y = each("add", pooled(times(h, c), size), times(x, token.constant(f"{name}.D")))
    return token.linear(f"{name}.out_proj", times(y, each("silu", gate)))
