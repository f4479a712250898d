import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardwire import HardwireError
from hardwire.base.string_files import read_strings
from hardwire.base.strings import fence, format_string, parse_string
from hardwire.base.tokens import format_tokens, split_tokens

SYMBOLS = st.sampled_from([*'ab()^"` #\\\n\x1b\x7f\u2028', "on", "a b", '"\\u0020"'])
SYMBOLS |= st.text(min_size=1)


@given(st.lists(SYMBOLS, min_size=1, max_size=4, unique=True), st.data())
def test_what_we_print_reads_back(alphabet, data):
    runs = st.tuples(st.lists(st.sampled_from(alphabet), max_size=4), st.integers(1, 20))
    string = tuple(s for block, n in data.draw(st.lists(runs, max_size=4)) for s in block * n)
    assert format_string(string, alphabet).isprintable()
    assert parse_string(format_string(string, alphabet), alphabet) == string
    mark = fence(alphabet)
    assert parse_string(mark + format_string(string) + mark, alphabet) == string
    assert tuple(split_tokens(format_tokens(string))) == string


@pytest.mark.parametrize(
    ("alphabet", "text", "string"),
    [
        ("ab ", "a b", "a b"),
        ("23^", "2^3", "2^3"),
        ('a"', '""', '""'),
        ("ab ", '`a " "`', "a "),
        ("ab ", '`""`', ""),
        ("a^", "`a^99`", "a" * 99),
        ("a^`", "¦a^99¦", "a" * 99),
    ],
)
def test_text_is_the_string_itself_where_the_notation_would_hide_a_symbol(alphabet, text, string):
    assert parse_string(text, alphabet) == tuple(string)
    assert format_string(string, alphabet) == text
    with pytest.raises(HardwireError, match="unless it is fenced"):
        parse_string("(a b)^2", alphabet)


def test_white_space_in_the_alphabet_is_not_skipped():
    assert parse_string("a\tb a", "ab\t") == tuple("a\tba")


def test_a_tok_file_is_split_on_white_space_alone(tmp_path):
    (tmp_path / "main.tok").write_text('" a " ^ 2\n"\\u0020" a\n')
    assert list(read_strings(tmp_path / "main.tok", 'a2^" ')) == [tuple('"a"^2'), (" ", "a")]


@pytest.mark.parametrize(
    ("text", "string"),
    [
        ("a^257 b^257", "a" * 257 + "b" * 257),
        ("(a b)^40", "ab" * 40),
        ('"("^110 ")"^110', "(" * 110 + ")" * 110),
        ("(a^9 b)^4 a", ("a" * 9 + "b") * 4 + "a"),
        ("( a )", "(a)"),
        ('""', ""),
    ],
)
def test_notation(text, string):
    assert parse_string(text, "ab()") == tuple(string)
    assert format_string(string) == text


def test_spaces_are_needed_between_longer_symbols():
    assert parse_string("ab a", ["a", "b"]) == ("a", "b", "a")
    assert parse_string("ab a", ["a", "b", "ab"]) == ("ab", "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("abc", ":1:3: the symbol c is not in the alphabet"),
        ("(a^2", ":1:1: this bracket is never closed"),
        ("a^2)", r"unexpected \)"),
        ("^2", r"unexpected \^2"),
        ("a^b", r"unexpected \^"),
        ("(a^99999)^99999", "too many symbols"),
    ],
)
def test_errors(text, message):
    with pytest.raises(HardwireError, match=message):
        parse_string(text, "ab")


def test_a_blank_line_is_the_empty_string(tmp_path):
    (tmp_path / "strings").write_bytes(b"\xef\xbb\xbfab\r\n\r\nb\r\n")
    assert list(read_strings(tmp_path / "strings", "ab")) == [("a", "b"), (), ("b",)]
