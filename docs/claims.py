"""Writes the first two tables of claims.md, by running the claims that ship."""

import re
from pathlib import Path

from hardwire.experiments.claims.reading import read_claims
from hardwire.experiments.claims.running import Result, run_claim
from hardwire.experiments.claims.schema import Growth, Misses, Textbook, TextbookKeys, TrainedMamba


def markdown(head: list[str], rows: list[list[str]]) -> str:
    escaped = ([re.sub(r"[*|]", r"\\\g<0>", cell) for cell in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *escaped])


def survey(results: list[Result]) -> str:
    rows = [
        [
            f"`{result.claim.name}`: {result.claim.statement}",
            result.claim.source,
            result.claim.assumes,
            f"{result.claim.method} ({len(result.findings)})",
            f"{result.outcome}: {result.basis}",
        ]
        for result in results
    ]
    return markdown(["Claim", "Source", "Assumes", "What was run (instances)", "Outcome"], rows)


def figures(results: list[Result]) -> str:
    rows = [
        [f"`{result.claim.name}`", finding.subject, finding.detail]
        for result in results
        for finding in result.findings
        if isinstance(result.claim, Growth | Textbook | TrainedMamba | TextbookKeys)
        or (isinstance(result.claim, Misses) and finding.counterexample is None)
    ]
    return markdown(["Claim", "Instance", "Finding"], rows)


if __name__ == "__main__":
    results, page = list(map(run_claim, read_claims())), Path(__file__).with_name("claims.md")
    tables = iter([survey(results), figures(results)])
    text = re.sub(r"(?m)(^\|.*\n)+", lambda _: next(tables), page.read_text("utf-8"), count=2)
    page.write_text(text, "utf-8")
