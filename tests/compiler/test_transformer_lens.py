"""The manual's recipe loads our files into TransformerLens, which then gives our logits."""

import random
import re

import pytest
import torch

from support.common import ROOT
from support.counting_languages import LANGUAGES, machine, near_boundary, transformer


def test_the_recipe(tmp_path, monkeypatch):
    pytest.importorskip("transformer_lens", reason="it needs `pip install transformer-lens`")
    monkeypatch.chdir(tmp_path)
    transformer("anbn").save("anbn.safetensors")
    page = (ROOT / "docs/transformers.md").read_text()
    (recipe,) = re.findall(r"-->\n```python\n(.*?)```", page, re.S)
    exec(recipe, names := {})
    for name, language in LANGUAGES.items():
        transformer(name).save("net.safetensors")
        model, _ = names["to_transformer_lens"]("net.safetensors")
        alphabet, rng = machine(name).alphabet, random.Random(0)
        for string in ["", *near_boundary(name, 12, rng, 8), *near_boundary(name, 1000, rng, 0)]:
            tokens = torch.tensor([[len(alphabet), *map(alphabet.index, string)]])
            with torch.no_grad():
                logit = model(tokens)[0, -language.causal, 0]
                ours = transformer(name).to_torch()(tokens[:, 1:])[0]
            assert (logit > 0) == language.has(string)
            torch.testing.assert_close(logit, ours, rtol=0.1, atol=0)  # the gain magnifies rounding
