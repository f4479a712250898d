import pytest

import hardwire
from hardwire.automata.classes.factors import forbidden_factors
from hardwire.automata.classes.local import not_locally_testable, strictly_local
from hardwire.automata.classes.table import Table


def pattern(text, alphabet="a b"):
    return hardwire.parse(f'regex r\nalphabet {alphabet}\npattern "{text}"')


@pytest.mark.parametrize(
    ("text", "k", "factors"),
    [
        ("(ab)*", 2, ["^ b", "a a", "a $", "b b", "c"]),
        ("a[bc]", 2, ["^ [b c]", "^ $", "a a", "a $", "[b c] a", "[b c] [b c]"]),
        ("a|aaa", 4, ["[b c]", "^ $", "^ a a $", "a a a a"]),
        ("[abc]*", 1, []),
    ],
)
def test_minimal_forbidden_factors(text, k, factors):
    table = Table(pattern(text, "a b c"))
    assert sorted(map(str, forbidden_factors(table))) == sorted(factors)
    assert strictly_local(table) == k


def test_one_b_is_not_locally_testable_though_some_b_is():
    assert str(not_locally_testable(Table(pattern("a*ba*")))) == (
        "it accepts a^k b a^k but rejects a^k b a^k b a^k: the two have the same k-grams"
    )
    assert not_locally_testable(Table(pattern(".*b.*"))) is None
