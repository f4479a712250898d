"""Seeded random NFAs and textbook PDAs, with naive ways to run them. Imports nothing of ours."""

import json
import random
from dataclasses import dataclass
from itertools import product


def random_nfa(seed, alphabet="ab", most_states=5):
    """The keywords of automata-lib's NFA."""
    rng = random.Random(seed)
    states = [f"q{i}" for i in range(rng.randint(2, most_states))]
    transitions = {q: {} for q in states}
    for q, symbol in product(states, [*alphabet, ""]):
        if rng.random() < (0.75 if symbol else 0.2):
            transitions[q][symbol] = set(rng.sample(states, rng.choice([1, 1, 2])))
    return {
        "states": set(states),
        "input_symbols": set(alphabet),
        "transitions": transitions,
        "initial_state": "q0",
        "final_states": set(rng.sample(states, 1)),
    }


def nfa_text(nfa):
    lines = ["nfa random", "alphabet " + " ".join(map(json.dumps, sorted(nfa["input_symbols"])))]
    lines += ["states " + " ".join(sorted(nfa["states"])), "start q0"]
    lines += [f"accept {q}" for q in nfa["final_states"]]
    for q, row in nfa["transitions"].items():
        for symbol, targets in row.items():
            read = json.dumps(symbol) if symbol else "eps"
            lines += [f"{q} -> {target} on {read}" for target in sorted(targets)]
    return "\n".join(lines)


@dataclass
class Textbook:
    """As JFLAP has it: the stack starts as Z, and in `pop` and `push` the top comes first."""

    rules: list  # (source, read, pop, push, target)
    finals: set
    by_stack: bool
    states: int = 3

    @property
    def accept_by(self):
        return "empty-stack" if self.by_stack else "final-state"

    @property
    def xml(self):
        states = "".join(
            f'<state id="{q}">{"<initial/>" * (q == 0)}{"<final/>" * (q in self.finals)}</state>\n'
            for q in range(self.states)
        )
        form = "<transition><from>{}</from><read>{}</read><pop>{}</pop><push>{}</push><to>{}</to>"
        rules = "".join(form.format(*rule) + "</transition>\n" for rule in self.rules)
        return f"<structure><type>pda</type><automaton>\n{states}{rules}</automaton></structure>"

    def configurations(self, string, deepest):
        """All (state, symbols read, stack) by runs whose stack stays within `deepest`."""
        found = [(0, 0, "Z")]
        seen = set(found)
        for state, at, stack in found:
            for source, read, pop, push, target in self.rules:
                if source == state and string.startswith(read, at) and stack.startswith(pop):
                    after = target, at + len(read), push + stack[len(pop) :]
                    if after not in seen and len(after[2]) <= deepest:
                        seen.add(after)
                        found.append(after)
        return found

    def accepts(self, string, deepest=10**6):
        return any(
            at == len(string) and (not stack if self.by_stack else state in self.finals)
            for state, at, stack in self.configurations("".join(string), deepest)
        )


def deterministic_pda(seed):
    """Empty moves lead to higher states only, so their runs are bounded."""
    rng, rules = random.Random(seed), []
    for state, top in product(range(3), "Zxy"):
        keep = "Z" * (top == "Z")
        pushes = ["", "", top, "x" + top, "y" + top, "xy" + top, "x"]
        if keep:
            pushes = [push + keep for push in ("", "x", "y", "xy")]
        if state < 2 and rng.random() < 0.25:
            rules.append((state, "", top, rng.choice(pushes), rng.randint(state + 1, 2)))
            continue
        for read in "ab":
            pop = top + "x" if not keep and rng.random() < 0.05 else top
            rules.append((state, read, pop, rng.choice(pushes), rng.randrange(3)))
    return Textbook(rules, {rng.randrange(3)}, by_stack=False)


def wild_pda(seed):
    """It chooses, reads and pops words, and its empty moves may loop and grow the stack."""
    rng = random.Random(seed)
    rules = [
        (
            rng.randrange(3) if index else 0,
            rng.choice(["", "", "a", "a", "b", "b", "ab"]),
            rng.choice(["", "", "Z", "x", "x", "y", "xy"]),
            rng.choice(["", "", "", "x", "y", "xy"]),
            rng.randrange(3),
        )
        for index in range(12)
    ]
    return Textbook(rules, {2}, by_stack=seed % 2 == 0)
