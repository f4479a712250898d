"""Seeded random machines, each with its spec and a naive interpreter. Imports nothing of ours."""

import operator
import random
import re
from dataclasses import dataclass
from itertools import product

RELATIONS = {"==": operator.eq, "!=": operator.ne, ">": operator.gt, "<": operator.lt}


@dataclass
class Naive:
    """Guards and actions are the words of the spec, such as ("n", ">", "0") or ("push", "x")."""

    kind: str
    alphabet: list
    states: list
    counters: list
    moves: list  # (source, symbol, guards, target, actions)
    accepting: list  # (state, guards)
    depth: int | None = None

    @property
    def text(self):
        def clause(keyword, joiner, parts):
            return f" {keyword} " + joiner.join(" ".join(p) for p in parts) if parts else ""

        lines = [f"{self.kind} random", "alphabet " + " ".join(self.alphabet)]
        lines += ["counters " + " ".join(self.counters)] if self.counters else []
        lines += [f"depth {self.depth}"] if self.depth is not None else []
        lines += ["states " + " ".join(self.states), f"start {self.states[0]}"]
        lines += [f"accept {q}{clause('if', ' and ', guards)}" for q, guards in self.accepting]
        for source, symbol, guards, target, actions in self.moves:
            rest = clause("if", " and ", guards) + clause("do", ", ", actions)
            lines.append(f"{source} -> {target} on {symbol}{rest}")
        return "\n".join(lines)

    def start(self):
        return self.states[0], dict.fromkeys(self.counters, 0), []

    def step(self, config, symbol):
        if config is None:
            return None
        state, counters, stack = config
        for source, read, guards, target, actions in self.moves:
            if (source, read) == (state, symbol) and all(holds(g, counters, stack) for g in guards):
                after = act(target, actions, dict(counters), list(stack))
                fits = after is None or self.depth is None or len(after[2]) <= self.depth
                return after if fits else None
        return None

    def final(self, config):
        return config is not None and any(
            state == config[0] and all(holds(guard, *config[1:]) for guard in guards)
            for state, guards in self.accepting
        )

    def accepts(self, string):
        config = self.start()
        for symbol in string:
            config = self.step(config, symbol)
        return self.final(config)

    def long_strings(self, rng, length, count):
        """Live walks that fill the memory and drain it; then each with one symbol changed."""
        strings = []
        for _ in range(count):
            config, string, accepted = self.start(), [], 0
            for position in range(length):
                options = [(s, after) for s in self.alphabet if (after := self.step(config, s))]
                rng.shuffle(options)
                if not options:
                    break
                if rng.random() < 0.7:
                    options.sort(key=lambda o: load(o[1]), reverse=position < length // 3)
                symbol, config = options[0]
                string.append(symbol)
                accepted = len(string) if self.final(config) else accepted
            for whole in (string, string[:accepted]):
                at = rng.randrange(len(whole) + 1)
                strings += [
                    whole,
                    whole[:-1],
                    [*whole[:at], rng.choice(self.alphabet), *whole[at + 1 :]],
                ]
        return strings


def load(config):
    return sum(map(abs, config[1].values())) + len(config[2])


def holds(guard, counters, stack):
    if guard[-1] == "empty":
        return bool(stack) == (guard[0] == "not")
    if guard[0] == "top":
        return bool(stack) and RELATIONS[guard[1]](stack[-1], guard[2])
    return RELATIONS[guard[1]](counters[guard[0]], 0)


def act(target, actions, counters, stack):
    for action in actions:
        if action[0] == "push":
            stack.append(action[1])
        elif action[0] == "pop":
            if not stack:
                return None
            stack.pop()
        else:
            name, sign, amount = action
            change = {"+=": int(amount), "-=": -int(amount), "=": -counters[name]}[sign]
            counters[name] += change
    return target, counters, stack


def _skeleton(rng, most_states):
    return list("abc"[: rng.randint(2, 3)]), [f"q{i}" for i in range(rng.randint(1, most_states))]


def random_dfa(seed, most_states=8):
    rng = random.Random(seed)
    alphabet, states = _skeleton(rng, most_states)
    pairs = [pair for pair in product(states, alphabet) if rng.random() < 0.9]
    moves = [(q, symbol, [], rng.choice(states), []) for q, symbol in pairs]
    accepting = [(q, []) for q in rng.sample(states, (len(states) + 1) // 2)]
    return Naive("dfa", alphabet, states, [], moves, accepting)


def random_counter(seed):
    """Updates depend on the symbol alone."""
    rng = random.Random(seed)
    alphabet, states = _skeleton(rng, 3)
    counters = ["n", "m", "k"][: rng.randint(1, 3)]

    def update():
        choices = [("+=", "1")] * 3 + [("-=", "1")] * 3 + [("=", "0")]
        return [(c, *rng.choice(choices)) for c in counters if rng.random() < 0.85]

    def cases():
        tested = rng.sample(counters, rng.randint(0, min(2, len(counters))))
        splits = [rng.choice([("==", "!="), ("==", ">", "<")]) for _ in tested]
        return [
            [(c, r, "0") for c, r in zip(tested, case, strict=True)] for case in product(*splits)
        ]

    updates = {symbol: update() for symbol in alphabet}
    moves = [
        (q, symbol, guards, rng.choice(states), updates[symbol])
        for q, symbol in product(states, alphabet)
        for guards in cases()
        if rng.random() < 0.93
    ]
    accepting = [(q, guards) for q in states for guards in cases() if rng.random() < 0.5]
    return Naive("counter", alphabet, states, counters, moves, accepting)


def random_general_counter(seed, counters=("n", "m")):
    """Each move has updates of its own: steps of up to 2, resets, and resets with a step after."""
    rng = random.Random(seed)
    alphabet, states = _skeleton(rng, 2)

    def update(c):
        step = [(c, rng.choice(["+=", "-="]), rng.choice("112"))]
        reset = [(c, "=", "0")]
        return rng.choices([step, [], reset, reset + step], [12, 5, 2, 1])[0]

    def cases():
        tested = rng.sample(counters, min(len(counters), rng.choice([0, 1, 1, 2])))
        splits = [rng.choice([("==", "!="), ("==", ">", "<")]) for _ in tested]
        return [
            [(c, r, "0") for c, r in zip(tested, case, strict=True)] for case in product(*splits)
        ]

    moves = [
        (q, symbol, guards, rng.choice(states), [a for c in counters for a in update(c)])
        for q, symbol in product(states, alphabet)
        for guards in cases()
        if rng.random() < 0.95
    ]
    accepting = [(q, guards) for q in states for guards in cases() if rng.random() < 0.5]
    return Naive("counter", alphabet, states, list(counters), moves, accepting)


def random_pda(seed):
    rng = random.Random(seed)
    alphabet, states = _skeleton(rng, 3)
    cells = ["x", "y", "z"][: rng.randint(1, 3)]

    def cases():
        cell, empty = rng.choice(cells), [("empty",)]
        return rng.choice(
            [
                [[]],
                [empty, [("not", "empty")]],
                [empty, [("top", "==", cell)], [("top", "!=", cell)]],
                [empty, *([("top", "==", c)] for c in cells)],
            ]
        )

    def actions():
        push, pop = ("push", rng.choice(cells)), ("pop",)
        return rng.choice([[push], [push], [pop], [pop], [pop, push], []])

    moves = [
        (q, symbol, guards, rng.choice(states), actions())
        for q, symbol in product(states, alphabet)
        for guards in cases()
        if rng.random() < 0.95
    ]
    accepting = [(q, guards) for q in states for guards in cases() if rng.random() < 0.5]
    return Naive("pda", alphabet, states, [], moves, accepting)


def random_bounded_pda(seed):
    """Some moves push or pop two cells."""
    naive, rng = random_pda(seed), random.Random(seed)
    naive.depth = rng.randint(3, 5)
    for *_, actions in naive.moves:
        actions += actions[-1:] * (rng.random() < 0.15)
    return naive


def dyck(kinds, depth):
    moves = [("q", f"o{n}", [], "q", [("push", f"s{n}")]) for n in range(kinds)]
    moves += [("q", f"c{n}", [("top", "==", f"s{n}")], "q", [("pop",)]) for n in range(kinds)]
    return Naive("pda", [move[1] for move in moves], ["q"], [], moves, [("q", [("empty",)])], depth)


def avoiding(*patterns):
    """No pattern is a subsequence. The states are a product, which units can share."""
    moves = []
    for places in product(*(range(len(pattern)) for pattern in patterns)):
        for symbol in "abc":
            after = [n + (p[n] == symbol) for n, p in zip(places, patterns, strict=True)]
            if all(n < len(p) for n, p in zip(after, patterns, strict=True)):
                source, target = ("q" + "".join(map(str, part)) for part in (places, after))
                moves.append((source, symbol, [], target, []))
    states = list(dict.fromkeys(move[n] for move in moves for n in (0, 3)))
    return Naive("dfa", list("abc"), states, [], moves, [(q, []) for q in states])


@dataclass
class Pattern:
    """Python's own matcher is the interpreter."""

    pattern: str
    alphabet = ("a", "b")

    @property
    def text(self):
        return f'regex r\nalphabet a b\npattern "{self.pattern}"'

    def accepts(self, string):
        return bool(re.fullmatch(self.pattern, "".join(string)))

    def long_strings(self, rng, length, count):
        return [rng.choices(self.alphabet, k=rng.randrange(length)) for _ in range(6 * count)]


RANDOM = {"dfa": random_dfa, "counter": random_counter, "pda": random_pda}
