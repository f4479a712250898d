"""A verdict for a reader who has not seen the manual. Its claims are the verdict's own words."""

from collections.abc import Mapping
from typing import Any

from hardwire.base.names import quote
from hardwire.render.text import short, spell
from hardwire.verify import Verdict

_MOST = 600  # characters in one fact

MEANINGS = {
    "proved": "A machine-checked proof establishes this, under the assumptions below.",
    "checked": "Enumeration found no wrong answer at these lengths, and says nothing of others.",
    "refuted": "The two give different answers on one string, which was run again to make sure.",
    "unknown": "No proof was found, and no wrong answer either. It may be right or wrong.",
}


def headline(verdict: Verdict) -> str:
    """The verdict's first line, short however long its counterexample is."""
    return verdict._headline(spell)


def claim(verdict: Verdict) -> str:
    if verdict.counterexample is not None:
        return f"They differ on a string of length {len(verdict.counterexample):,}."
    if not verdict:
        return "It is not known whether they agree on all the strings asked about."
    text = headline(verdict)
    return f"{text[0].upper()}{text[1:]}."


def facts(verdict: Verdict) -> list[tuple[str, str]]:
    """What `str(verdict)` says, under headings."""
    only = verdict._restriction()
    rows = [("Asked about", f"only {only}")] if only else []
    if (string := verdict.counterexample) is not None:
        size = f"{len(string):,}"
        size += f"; none is shorter{f' among {only}' * bool(only)}" * verdict.shortest
        text = spell(string, verdict._alphabet, _MOST)
        size += "; ^ repeats what is before it" * ("^" in text and "^" not in string)
        rows += [("Counterexample", text), ("Its length", size)]
    if verdict.detail:
        rows.append(("Why" if string is None else "On that string", short(verdict.detail, _MOST)))
    rows.append(("Established", verdict._agreement()))
    if verdict.engine:
        rows.append(("That rests on", f"{verdict.engine}, and not on stock torch alone"))
    rows += [("Caution", short(text, _MOST)) for text in verdict._cautions()]
    if verdict.dtype:
        rows.append(("Arithmetic", "real numbers" if verdict.dtype == "real" else verdict.dtype))
    for key, value in verdict.assumed.items():
        text = value if isinstance(value, str) else _in_words(value)
        rows.append((f"Assumed {key.replace('_', ' ')}", short(text, _MOST)))
    return rows


def _in_words(value: Any, brackets: str = "{}") -> str:
    """Any value that JSON can hold. A list or a mapping inside another goes in `brackets`."""
    if isinstance(value, Mapping):
        pairs = (f"{_in_words(key)} → {_in_words(part, '({})')}" for key, part in value.items())
        return brackets.format("; ".join(pairs) or "none")
    if isinstance(value, list | tuple):
        return brackets.format(", ".join(_in_words(part, "({})") for part in value) or "none")
    if isinstance(value, str):
        blurs = value != value.strip() or not set(value).isdisjoint(",;()")
        return quote(value) if blurs else value or "(the end)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)
