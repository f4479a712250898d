"""Folders that `save_pretrained` wrote. All but the refusals import transformers, which is slow."""

import json

import pytest
import safetensors.torch
import torch

import hardwire
from hardwire import HardwireError
from hardwire.verify import verify

from support.common import example

DYCK = example("dyck1")
OPEN, CLOSE = DYCK.alphabet
TOKENS = {"<s>": 0, "</s>": 1, CLOSE: 2, OPEN: 3, "<unk>": 4}
SPECIAL = {"vocab_size": 5, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
GPT2 = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 33}
SIZES = {"hidden_size": 16, "num_hidden_layers": 1}
LLAMA = {"intermediate_size": 32, "num_attention_heads": 2, "max_position_embeddings": 33}


def built(name, **settings):
    import transformers

    torch.manual_seed(0)
    kind = getattr(transformers, name)
    return kind(kind.config_class(**SPECIAL | settings))


def save_tokenizer(folder, template=None):
    from tokenizers import Tokenizer, models, processors
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.WordLevel(TOKENS, "<unk>"))
    if template:
        ends = [("<s>", 0), ("</s>", 1)]
        tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=ends)
    special = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('{"model_type": "gpt2", "auto_map": {"AutoModel": "mine.Model"}}', "needs remote code"),
        ('{"model_type": "gpt2", "attn_implementation": "someone/kernel"}', "needs remote code"),
        ('{"architectures": ["BertForMaskedLM"]}', "no causal language model"),
        ("[", "config.json:1:2: bad config.json: not JSON"),
        ("[]", "Expected `object`"),
        ('{"time_step_limit": [0.0, Infinity], "auto_map": {"a": "b"}}', "needs remote code"),
    ],
)
def test_folders_that_are_refused(cli, tmp_path, config, cause):
    (tmp_path / "config.json").write_text(config)
    (tmp_path / "mine.py").write_text("open('ran', 'w')")
    status, _, error = cli("verify", "example:dyck1", tmp_path)
    assert status == 2
    assert cause in error
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GPT2LMHeadModel", GPT2),
        ("LlamaForCausalLM", SIZES | LLAMA),
        ("MambaForCausalLM", SIZES | {"state_size": 4}),
    ],
)
def test_a_trained_language_model_is_refuted(cli, tmp_path, name, settings):
    model = built(name, **settings)
    strings = ["", "()", "()()", "(())", "()()()", "(())()", "()(())", "(()())", "((()))"]
    strings = [[OPEN if c == "(" else CLOSE for c in string] for string in strings]
    rows = torch.tensor([([0, *map(TOKENS.get, s), 1] + [-100] * 6)[:8] for s in strings])
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(150):
        optimiser.zero_grad()
        model(rows.clamp(min=0), labels=rows).loss.backward()
        optimiser.step()
    model.eval().save_pretrained(tmp_path / "lm")
    save_tokenizer(tmp_path / "lm")

    subject = hardwire.load(tmp_path / "lm", describe={"threshold": 0.02})
    verdict = verify(DYCK, subject)

    def chances(string):
        return model(torch.tensor([[0, *map(TOKENS.get, string)]])).logits[0].softmax(1).detach()

    string = verdict.counterexample
    depth = string.count(OPEN) - string.count(CLOSE)
    assert len(string) > 2
    assert (chances(string)[-1, 1:4] > 0.02).tolist() != [depth == 0, depth > 0, True]
    assert hardwire.trace(DYCK, subject, string).first_error == len(string)
    score = float(chances([OPEN, CLOSE])[range(3), [3, 2, 1]].log().sum())
    assert float(cli("run", "lm", OPEN + CLOSE)[1].split()[1]) == pytest.approx(score, abs=1e-5)


@pytest.mark.slow
def test_classifiers_and_damaged_folders(tmp_path):
    model = built("GPT2ForSequenceClassification", id2label={0: "accept", 1: "reject"}, **GPT2)
    model.eval().save_pretrained(tmp_path)
    with pytest.raises(HardwireError, match="no tokenizer to place 2 symbols among 5"):
        verify(DYCK, hardwire.load(tmp_path))
    save_tokenizer(tmp_path, "<s> $A </s>")
    verdict = verify(DYCK, hardwire.load(tmp_path))
    string = verdict.counterexample
    logits = model(torch.tensor([[0, *map(TOKENS.get, string), 1]])).logits
    assert (logits.argmax() == 0) != DYCK.accepts(string)
    assumed = json.loads(json.dumps(verdict.assumed))
    assert [assumed[key] for key in ("before", "after", "accept_class")] == [[0], [1], 0]
    with pytest.raises(HardwireError, match="up to 31 symbols"):
        verify(DYCK, hardwire.load(tmp_path), max_length=32)
    with pytest.raises(HardwireError, match="no single token of its own for 0"):
        verify(example("parity"), hardwire.load(tmp_path))

    for name, key, cause in [
        ("tokenizer_config.json", "model_max_length", "not supported between"),
        ("config.json", "vocab_size", "vocab_size.*expected int"),
    ]:
        text = (tmp_path / name).read_text()
        (tmp_path / name).write_text(json.dumps(json.loads(text) | {key: "5"}))
        with pytest.raises(HardwireError, match=f"cannot load this folder: .*{cause}"):
            hardwire.load(tmp_path)
        (tmp_path / name).write_text(text)

    tensors = safetensors.torch.load_file(tmp_path / "model.safetensors")
    del tensors["score.weight"]
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(HardwireError, match=r'lack "score\.weight"'):
        hardwire.load(tmp_path)

    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "model.safetensors").unlink()
    torch.save({"score.weight": Payload()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(HardwireError, match="cannot load"):
        hardwire.load(tmp_path)
    assert not (tmp_path / "ran").exists()
