"""The manual's recipe loads our files into TransformerLens, which then gives our logits."""

import random
import re

import pytest
import torch

import hardwire
from hardwire.verify import verify

from support.common import ROOT
from support.counting_languages import LANGUAGES, machine, near_boundary, transformer


@pytest.fixture
def to_transformer_lens(tmp_path, monkeypatch):
    pytest.importorskip("transformer_lens", reason="it needs `pip install transformer-lens`")
    monkeypatch.chdir(tmp_path)
    transformer("anbn").save("anbn.safetensors")
    page = (ROOT / "docs/transformers.md").read_text()
    (recipe,) = re.findall(r"-->\n```python\n(.*?)```", page, re.S)
    exec(recipe, names := {})
    return names["to_transformer_lens"]


def test_the_recipe(to_transformer_lens):
    for name, language in LANGUAGES.items():
        transformer(name).save("net.safetensors")
        model, _ = to_transformer_lens("net.safetensors")
        alphabet, rng = machine(name).alphabet, random.Random(0)
        for string in ["", *near_boundary(name, 12, rng, 8), *near_boundary(name, 1000, rng, 0)]:
            tokens = torch.tensor([[len(alphabet), *map(alphabet.index, string)]])
            with torch.no_grad():
                logit = model(tokens)[0, -language.causal, 0]
                ours = transformer(name).to_torch()(tokens[:, 1:])[0]
            assert (logit > 0) == language.has(string)
            torch.testing.assert_close(logit, ours, rtol=0.1, atol=0)  # the gain magnifies rounding


def test_from_module_judges_such_a_model_with_its_hooks(to_transformer_lens):
    model, units = to_transformer_lens("anbn.safetensors", max_length=10)
    verdict = verify(machine("anbn"), hardwire.from_module(model, before=[2]))
    assert (verdict.verdict, verdict.max_length) == ("checked", 10)  # all that its context holds

    def ablate(residual, hook):
        return residual.index_fill(-1, torch.tensor(units.index("n >= 1")), 0)

    model.add_hook("blocks.0.hook_out", ablate)
    string = verify(machine("anbn"), hardwire.from_module(model, before=[2])).counterexample
    logit = model(torch.tensor([[2, *map("ab".index, string)]]))[0, -1, 0]
    assert (logit > 0) != LANGUAGES["anbn"].has("".join(string))
