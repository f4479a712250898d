"""Random pdfas as plain tables, which share no code with the product."""

import random

import numpy as np

import hardwire


class Chances:
    """`rows[state]` has a probability for each symbol and then for the end. State 0 starts."""

    def __init__(self, seed, states=6, alphabet="abc", stops=True):
        rng, self.alphabet = random.Random(seed), alphabet
        self.targets = [[rng.randrange(states) for _ in alphabet] for _ in range(states)]
        self.rows, lines = [], ["pdfa random", f"alphabet {' '.join(alphabet)}", "start 0"]
        for state, targets in enumerate(self.targets):
            targets[0] = (state + 1) % states
            counts = [rng.randint(1, 999), *(rng.choice([0, 1, 40, 700]) for _ in alphabet)]
            counts[-1] *= stops
            self.rows.append(np.array(counts) / sum(counts))
            moves = (f"{state} -> {t} on {s}" for t, s in zip(targets, alphabet, strict=True))
            heads = zip([*moves, f"stop {state}"], counts, strict=True)
            lines += (f"{head} with {count}/{sum(counts)}" for head, count in heads)
        self.machine = hardwire.parse("\n".join(lines))

    def walk(self, length, seed=0):
        """A possible string, and the probabilities after each of its prefixes."""
        rng, state, string, rows = random.Random(seed), 0, [], [self.rows[0]]
        for _ in range(length):
            symbol = rng.choice(np.flatnonzero(self.rows[state][:-1]))
            string.append(self.alphabet[symbol])
            rows.append(self.rows[state := self.targets[state][symbol]])
        return string, np.array(rows)


def largest_errors(stock, walks):
    """In the probabilities that stock torch gives, for each length of prefix."""
    strings, rows = zip(*walks, strict=True)
    given = stock.logits(strings).softmax(-1).double().numpy()
    return np.abs(given - np.array(rows)).max((0, 2))
