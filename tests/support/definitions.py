"""The classes of regular languages by their definitions, with no care for speed."""

import random
from functools import cache
from itertools import combinations, product

import hardwire


def dfa(delta, accepting, alphabet="abc"):
    """`delta[state][i]` is where the i-th symbol leads."""
    alphabet = alphabet[: len(delta[0])]
    lines = ["dfa tiny", f"alphabet {' '.join(alphabet)}", "start q0"]
    lines += [f"accept q{state}" for state in accepting]
    for state, row in enumerate(delta):
        lines += [f"q{state} -> q{to} on {a}" for a, to in zip(alphabet, row, strict=True)]
    return hardwire.parse("\n".join(lines))


def is_minimal(delta, accepting):
    """Whether the states are all different, and are numbered as a breadth-first walk meets them."""
    order = [0]
    for state in order:
        order += [to for to in dict.fromkeys(delta[state]) if to not in order]
    if order != list(range(len(delta))):
        return False
    colour = [state in accepting for state in order]
    for _ in delta:
        colour = [hash((colour[s], *(colour[to] for to in delta[s]))) for s in order]
    return len(set(colour)) == len(delta)


def all_dfas(states, symbols):
    """Each language whose minimal complete DFA has just this size, once."""
    for delta in product(product(range(states), repeat=symbols), repeat=states):
        for size in range(states + 1):
            for accepting in combinations(range(states), size):
                if is_minimal(delta, accepting):
                    yield delta, accepting


def forward_dfas(count, seed=0):
    """Larger minimal DFAs whose moves mostly go forward, since few others are in any class."""
    rng = random.Random(seed)
    while count:
        states, symbols = rng.randint(4, 6), rng.randint(2, 3)
        delta = [
            [rng.randrange(s if rng.random() < 0.8 else 0, states) for _ in range(symbols)]
            for s in range(states)
        ]
        accepting = [s for s in range(states) if rng.random() < 0.6]
        if is_minimal(delta, accepting):
            count -= 1
            yield delta, accepting


@cache
def tiny_dfas(full):
    if not full:
        return [*all_dfas(1, 2), *all_dfas(2, 2), *all_dfas(3, 1), *forward_dfas(40)]
    sizes = [(1, 2), (2, 2), (2, 3), (3, 1), (4, 1), (3, 2)]
    return [found for size in sizes for found in all_dfas(*size)] + list(forward_dfas(1000))


def times(*maps):
    result = maps[0]
    for then in maps[1:]:
        result = tuple(then[state] for state in result)
    return result


def semigroup(delta):
    """The maps on states of all words but the empty one."""
    letters = list(zip(*delta, strict=True))
    found, seen = list(set(letters)), set(letters)
    for element in found:
        new = {times(element, letter) for letter in letters} - seen
        found += new
        seen |= new
    return found


def locally_testable(delta):
    """Brzozowski and Simon; McNaughton: each eSe is idempotent and commutative."""
    elements = semigroup(delta)
    for e in elements:
        if times(e, e) == e:
            local = {times(e, s, e) for s in elements}
            if any(times(s, s) != s or times(s, t) != times(t, s) for s in local for t in local):
                return False
    return True


def grams(string, k):
    padded = ("^",) * (k - 1) + tuple(string) + ("$",) * (k - 1)
    return {padded[i : i + k] for i in range(len(padded) - k + 1)}


def live_states(delta, accepting):
    live = set(accepting)
    for _ in delta:
        live |= {s for s, row in enumerate(delta) if live & set(row)}
    return live


def strictly_local(delta, accepting):
    """The least k at which suffixes can be swapped after any k - 1 shared symbols, or None."""
    live, maps = live_states(delta, accepting), {tuple(range(len(delta)))}
    for k in range(1, len(delta) ** 2 + 2):
        if all(len({image[s] for s in live} & live) <= 1 for image in maps):
            return k
        maps = {times(image, letter) for image in maps for letter in zip(*delta, strict=True)}
    return None


def subsequences(string, k):
    found = {()}
    for symbol in string:
        found |= {(*word, symbol) for word in found if len(word) < k}
    return found


def regular_classes(delta, accepting):
    """Whether the language of a minimal DFA is in each class."""
    size, letters = len(delta), list(zip(*delta, strict=True))
    identity = tuple(range(size))
    monoid = {identity, *semigroup(delta)}

    def maps_of_length(length):
        maps = {identity}
        for _ in range(length):
            maps = {times(image, letter) for image in maps for letter in letters}
        return maps

    def aperiodic(x):
        return times(*[x] * size) == times(*[x] * (size + 1))

    def ideal(x):
        return frozenset(
            times(left, right) for left in {times(s, x) for s in monoid} for right in monoid
        )

    star_free = all(map(aperiodic, monoid))
    right_trivial = star_free and len(
        {frozenset(times(x, s) for s in monoid) for x in monoid}
    ) == len(monoid)
    return {
        "finite": not {image[0] for image in maps_of_length(size)} & live_states(delta, accepting),
        "definite": all(len(set(image)) == 1 for image in maps_of_length(size)),
        "strictly_local": strictly_local(delta, accepting) is not None,
        "locally_testable": star_free and locally_testable(delta),
        "strictly_piecewise": all(
            after[state] in accepting
            for state, after, letter in product(range(size), monoid, letters)
            if after[letter[state]] in accepting
        ),
        # Simon: different elements generate different ideals.
        "piecewise_testable": right_trivial and len(set(map(ideal, monoid))) == len(monoid),
        "star_free": star_free,
        "permutation_invariant": all(times(a, b) == times(b, a) for a in letters for b in monoid),
    }
