"""Seeded random machines with outputs, each with its spec and a naive interpreter."""

import random
from dataclasses import dataclass

from support.naive import (
    Naive,
    holds,
    random_bounded_pda,
    random_counter,
    random_dfa,
    random_general_counter,
    random_pda,
)


@dataclass
class Transducer:
    """`plain` moves. Its acceptance conditions or its moves have `values`; None is silent."""

    plain: Naive
    outputs: list
    emits: bool
    values: list

    @property
    def alphabet(self):
        return self.plain.alphabet

    @property
    def text(self):
        kind = {"dfa": "mealy" if self.emits else "moore"}.get(self.plain.kind, self.plain.kind)
        lines, values = [f"{kind} random", "outputs " + " ".join(self.outputs)], iter(self.values)
        for line in self.plain.text.splitlines()[1:]:
            if line.startswith("accept"):
                line = "" if self.emits else line.replace("accept", f"output {next(values)}")
            elif "->" in line and self.emits and (value := next(values)):
                line += f"{',' if ' do ' in line else ' do'} emit {value}"
            lines.append(line)
        return "\n".join(lines)

    def steps(self, string):
        """The output after each prefix, the empty one first."""
        config = self.plain.start()
        found = [None if self.emits else self._given(config)]
        for symbol in string:
            emitted = self._emitted(config, symbol) if self.emits and config else None
            config = self.plain.step(config, symbol)
            found.append(config and (emitted if self.emits else self._given(config)))
        return found

    def output(self, string):
        return self.steps(string)[-1]

    def _given(self, config):
        for (state, guards), value in zip(self.plain.accepting, self.values, strict=True):
            if state == config[0] and all(holds(guard, *config[1:]) for guard in guards):
                return value

        return None

    def _emitted(self, config, symbol):
        for (*key, guards, _, _), value in zip(self.plain.moves, self.values, strict=True):
            if key == [config[0], symbol] and all(holds(guard, *config[1:]) for guard in guards):
                return value
        return None


MEMORIES = {
    "finite": random_dfa,
    "counter": random_counter,
    "general counter": lambda seed: random_general_counter(seed, ("n",)),
    "pda": random_pda,
    "bounded pda": random_bounded_pda,
}


def random_transducer(memory, emits, seed):
    rng, plain = random.Random(seed), MEMORIES[memory](seed)
    outputs = ["z", "0", "mid", "one"][: rng.randint(2, 4)]
    if emits:
        return Transducer(
            plain, outputs, True, rng.choices([*outputs * 3, None], k=len(plain.moves))
        )
    if memory == "finite":
        plain.accepting = [(q, []) for q in plain.states if q == "q0" or rng.random() < 0.9]
    return Transducer(plain, outputs, False, rng.choices(outputs, k=len(plain.accepting)))
