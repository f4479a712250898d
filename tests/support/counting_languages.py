"""Languages that a Transformer takes, each with a definition that uses nothing of Hardwire's."""

import re
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import hardwire

from support.common import example


class Language(NamedTuple):
    source: str  # the name of an example, or a machine with ; between its lines
    has: Callable[[str], bool]
    causal: bool
    member: Callable[[int], str]  # one of about that length, on the boundary


def balanced(string, opening="(", closing=")"):
    depths = [0, *accumulate((s == opening) - (s == closing) for s in string)]
    return min(depths) == depths[-1] == 0


def blocks(*parts):
    """The test for parts[0] n times, then parts[1] n times and so on, and its members."""

    def member(length):
        return "".join(part * (length // len("".join(parts))) for part in parts)

    return lambda s: s == member(len(s)), True, member


def shuffle(pairs):
    lines = [f"counter shuffle; alphabet {' '.join(''.join(pairs))}; start q"]
    lines.append(f"counters {' '.join(a for a, _ in pairs)}")
    lines.append(f"accept q if {' and '.join(f'{a} == 0' for a, _ in pairs)}")
    for a, b in pairs:
        lines.append(f"q -> q on {a} do {a} += 1; q -> q on {b} if {a} > 0 do {a} -= 1")
    return Language(
        "; ".join(lines),
        lambda s: all(balanced(s, *pair) for pair in pairs),
        True,
        lambda n: "".join(p[side] * (n // 2 // len(pairs)) for side in (0, 1) for p in pairs),
    )


def halves(n):
    return "a" * (n // 2) + "b" * (n // 2)


_AB = "alphabet a b; counters n; start q"
_LEAD = f"{_AB}; q -> q on a do n += 1; q -> q on b do n -= 1"

LANGUAGES = {
    "majority": Language(
        "flare/majority",
        lambda s: s.count("1") > s.count("0"),
        False,
        lambda n: "0" * (n // 2) + "1" * (n // 2),
    ),
    "equal counts": Language(
        f"counter equal; {_LEAD}; accept q if n == 0",
        lambda s: s.count("a") == s.count("b"),
        False,
        halves,
    ),
    "dyck1": Language("dyck1", balanced, True, lambda n: "(" * (n // 2) + ")" * (n // 2)),
    "anbn": Language("anbn", *blocks("a", "b")),
    "anbncn": Language("anbncn", *blocks("a", "b", "c")),
    "anb2n": Language("anb2n", *blocks("a", "bb")),
    "shuffle of two": shuffle(["aA", "bB"]),
    "unequal counts": Language(
        f"counter unequal; {_LEAD}; accept q if n != 0",
        lambda s: s.count("a") != s.count("b"),
        False,
        halves,
    ),
    "a majority of two thirds, and no x": Language(
        "counter most; alphabet a b x; counters n; start q; accept q if n > 0;"
        "q -> q on a do n += 1; q -> q on b do n -= 2",
        lambda s: s.count("a") > 2 * s.count("b") and "x" not in s,
        False,
        lambda n: "aab" * (n // 3),
    ),
    "dyck1 with a dead state": Language(
        f"counter dead; {_AB}; accept q if n == 0; q -> q on a do n += 1;"
        "q -> q on b if n != 0 do n -= 1; q -> bad on b if n == 0; bad -> bad on any do n = 0",
        lambda s: balanced(s, "a", "b"),
        True,
        halves,
    ),
    "dyck1 on a stack": Language(
        "pda stacked; alphabet a b; start q; accept q if empty;"
        "q -> q on a do push x; q -> q on b do pop",
        lambda s: balanced(s, "a", "b"),
        True,
        halves,
    ),
    "anbn that leaves its first a uncounted": Language(
        f"counter late; {_AB}; accept done; q -> up on a; up -> up on a do n += 1;"
        "up -> down on b if n > 0 do n -= 1; down -> down on b if n > 0 do n -= 1;"
        "up -> done on b if n == 0; down -> done on b if n == 0",
        lambda s: s == halves(len(s)) != "",
        True,
        halves,
    ),
    "an x bn": Language(
        "counter marked; alphabet a b x; counters n; start q; accept r if n == 0;"
        "q -> q on a do n += 1; q -> r on x; r -> r on b do n -= 1",
        lambda s: s == "a" * (len(s) // 2) + "x" + "b" * (len(s) // 2),
        True,
        lambda n: "a" * (n // 2 - 1) + "x" + "b" * (n // 2 - 1),
    ),
    "x only off the level": Language(  # it takes two tests to say that an x is fatal
        f"counter level; {_LEAD.replace('a b', 'a b x')}; q -> q on x if n != 0; accept q",
        lambda s: all(s[:i].count("a") != s[:i].count("b") for i, c in enumerate(s) if c == "x"),
        True,
        lambda n: halves(n - 1) + "x",
    ),
    "a pattern": Language(
        'regex ordered; alphabet a b c; pattern "a*b+c?"',
        lambda s: bool(re.fullmatch("a*b+c?", s)),
        True,
        lambda n: halves(n - 1) + "c",
    ),
}


def parsed(text):
    return hardwire.parse(text.replace(";", "\n"))


@cache
def machine(name):
    source = LANGUAGES[name].source
    return parsed(source) if ";" in source else example(source)


@cache
def transformer(name, dtype="float32"):
    return hardwire.compile(machine(name), "transformer", dtype=dtype)


def near_boundary(name, length, rng, count):
    """A string on the boundary, and strings that are a small change from it."""
    member, alphabet = LANGUAGES[name].member(length), machine(name).alphabet
    strings = [member, member[1:], member[:-1], member[-1] + member[:-1], member[::-1]]
    for _ in range(count):
        edited = list(member)
        i, j = (rng.choice([0, len(member) // 2, -1, rng.randrange(len(member))]) for _ in "ij")
        if rng.random() < 0.5:
            edited[i], edited[j] = edited[j], edited[i]
        else:
            edited[i] = rng.choice(["", *alphabet])
        strings.append("".join(edited))
    return strings
