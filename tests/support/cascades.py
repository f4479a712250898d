"""Random finite machines for cascades, as text and as plain tables."""

import random
from itertools import permutations

import hardwire


def random_table(seed, states, letters="ab", missing=0.15, ordered=False):
    """If `ordered`, every letter keeps the states' order, so no word has a cycle."""
    rng, table = random.Random(seed), {}
    for letter in letters:
        targets = [rng.randrange(states) for _ in range(states)]
        for state, target in enumerate(sorted(targets) if ordered else targets):
            if rng.random() >= missing:
                table[state, letter] = target
    return table, {state for state in range(states) if rng.random() < 0.5} or {0}


def has_cycle(table, states, letters):
    """Whether some word takes a state that the start reaches round a cycle of two or more."""
    reached = [0]
    for state in reached:
        reached += {table[state, a] for a in letters if (state, a) in table} - set(reached)
    maps, seen = [tuple(reached)], set()
    for images in maps:
        word = dict(zip(reached, images, strict=True))
        for state in reached:
            after = word[state]
            for _ in range(states * (after != state)):
                if (after := word.get(after)) == state:
                    return True
        new = {tuple(table.get((q, a)) for q in images) for a in letters} - seen
        seen |= new
        maps += new
    return False


def dfa_text(table, accepting, letters):
    lines = ["dfa random", f"alphabet {' '.join(letters)}", "start q0"]
    used = {0, *table.values(), *(state for state, _ in table)}
    lines.append("accept " + " ".join(f"q{q}" for q in sorted(accepting & used or {0})))
    return "\n".join(lines + [f"q{q} -> q{t} on {a}" for (q, a), t in table.items()]) + "\n"


def random_dfa(seed, states, letters="ab", **options):
    return hardwire.parse(dfa_text(*random_table(seed, states, letters, **options), letters))


def star_free_dfas(count, states, letters="ab"):
    """Of at least three live states, by rejection."""
    seed = 0
    while count:
        table, accepting = random_table(seed := seed + 1, states, letters)
        if not has_cycle(table, states, letters):
            machine = hardwire.parse(dfa_text(table, accepting, letters))
            if len(machine.minimized().states) > 2:
                count -= 1
                yield machine


def cups_text(cups):
    """Where the ball is. The symbol p120 moves cup 0 to place 1, cup 1 to 2, and cup 2 to 0."""
    orders = ["".join(map(str, order)) for order in permutations(range(cups))]
    lines = ["moore cups", "alphabet " + " ".join(f"p{order}" for order in orders)]
    lines += ["outputs " + " ".join(map(str, range(cups))), "start at0"]
    lines += [f"output {cup} at{cup}" for cup in range(cups)]
    lines += [f"at{c} -> at{order[c]} on p{order}" for order in orders for c in range(cups)]
    return "\n".join(lines) + "\n"


def bounded_dyck(depth):
    lines = ["dfa dyck", 'alphabet "(" ")"', "start d0", "accept d0"]
    lines += [f'd{n} -> d{n + 1} on "("\nd{n + 1} -> d{n} on ")"' for n in range(depth)]
    return "\n".join(lines) + "\n"
