"""Exit statuses."""

from collections.abc import Collection

OK, REFUTED, BAD_INPUT, UNKNOWN, BUG = 0, 1, 2, 3, 4
INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports these signals

OF_VERDICT = {"proved": OK, "checked": OK, "refuted": REFUTED, "unknown": UNKNOWN}


def worst(statuses: Collection[int]) -> int:
    return next((s for s in (BUG, BAD_INPUT, REFUTED, UNKNOWN) if s in statuses), OK)
