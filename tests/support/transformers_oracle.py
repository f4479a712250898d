"""Runs compiled folders with nothing of Hardwire's, against a table of moves.

Usage: python transformers_oracle.py CASES.json. A case has a `folder`, `moves` (state -> symbol ->
state, from "start"), `answers` by state, `dead` (the answer after a missing move) and `long`.
"""

import json
import random
import sys
from itertools import product
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM


def strings(case, symbols):
    """In batches: all of the greatest length that has at most 250, or of length 2; long ones."""
    length = max(n for n in range(2, 9) if len(symbols) ** n <= 250 or n == 2)
    rng, walks = random.Random(0), []
    for _ in range(3):
        state, walk = case["start"], []
        while len(walk) < case["long"] and (moves := case["moves"].get(state)):
            walk.append(rng.choice(sorted(moves)))
            state = moves[walk[-1]]
        walks.append(walk + rng.choices(symbols, k=case["long"] + 8 - len(walk)))
    short = list(product(symbols, repeat=length))
    return *(short[n : n + 500] for n in range(0, len(short), 500)), walks


def decoded(model, ids):
    cache, logits = {}, []
    for column in ids.T:
        output = model(column[:, None], use_cache=True, **cache)
        names = ("cache", "cache_params", "past_key_values")
        cache = next({name: output[name]} for name in names if name in output)
        logits.append(output.logits)
    return torch.cat(logits, 1)


def check(case):
    reading = json.loads(Path(case["folder"], "hardwire.json").read_text())
    model, info = AutoModelForCausalLM.from_pretrained(case["folder"], output_loading_info=True)
    assert not any(info.values()), info
    assert str(model.dtype) == f"torch.{case['dtype']}"
    judged = 0
    for batch in strings(case, list(reading["tokens"])):
        rows, wanted = [], []
        for string in batch:
            state, ids, answers = case["start"], list(reading["before"]), {}
            for symbol in (*string, None):
                answers[len(ids) - 1] = case["answers"].get(state, case["dead"])
                state = case["moves"].get(state, {}).get(symbol)
                ids += reading["tokens"].get(symbol, [])
            rows.append(ids)
            wanted.append(answers)
        longest = max(map(len, rows))
        ids = torch.tensor([row + row[-1:] * (longest - len(row)) for row in rows])
        for logits in model(ids).logits, decoded(model, ids):
            best = logits.float().topk(2)
            winners, leads = best.indices[..., 0].tolist(), best.values.diff()[..., 0].tolist()
            for row, answers in enumerate(wanted):
                for at, answer in answers.items():
                    if answer is not None:
                        assert reading["outputs"][winners[row][at]] == answer, (case, row, at)
                        assert leads[row][at] == -1
                        judged += 1
    return judged


if __name__ == "__main__":
    with torch.no_grad():
        counts = [check(case) for case in json.loads(Path(sys.argv[1]).read_text())]
    assert not any(name.startswith("hardwire") for name in sys.modules)
    print(json.dumps(counts))
