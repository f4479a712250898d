"""Writes the table of claims.md, by running the claims that ship."""

import re
from pathlib import Path

from hardwire.experiments.claims.reading import read_claims
from hardwire.experiments.claims.running import Result, run_claim


def survey(results: list[Result]) -> str:
    rows = [["Claim", "Source", "Outcome"], ["---"] * 3] + [
        [
            f"`{result.claim.name}`: {result.claim.statement}".replace("*", r"\*"),
            result.claim.source,
            f"{result.outcome}: {result.basis.split()[0]}",
        ]
        for result in results
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    table, page = survey(list(map(run_claim, read_claims()))), Path(__file__).with_name("claims.md")
    page.write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: table, page.read_text("utf-8")), "utf-8")
