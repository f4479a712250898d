"""A TOML file -> its claims, each checked as far as it can be before any is run."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from hardwire.automata.loading import EXAMPLE, load_machine
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.files import PathLike, naming, read_text
from hardwire.base.limits import Limit
from hardwire.base.names import quote
from hardwire.experiments.claims.schema import AnyClaim, Recognises, Textbook, TrainedMamba
from hardwire.experiments.classification import ARCHITECTURES

SURVEY = Path(__file__).with_name("survey.toml")
CLAIMS_BYTES = Limit(2**20, "bytes in a file of claims")


def read_claims(path: PathLike | None = None, only: Sequence[str] = ()) -> list[AnyClaim]:
    """By default, the survey that ships. With `only`, just the claims of those names."""
    source = os.fspath(SURVEY if path is None else path)
    try:
        document = tomllib.loads(read_text(source, CLAIMS_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HardwireError(f"not TOML: {error}", Place(source)) from None
    tables = document.pop("claim", None)
    if document or not tables or not isinstance(tables, list):
        hint = f"move or remove {quote(next(iter(document)))}" if document else ""
        raise HardwireError("expected [[claim]] tables, and nothing else", Place(source), hint=hint)
    claims: dict[str, AnyClaim] = {}
    for number, table in enumerate(tables, 1):
        try:
            claim = _claim(table, f"claim-{number}", os.path.dirname(source))
            if claims.setdefault(claim.name, claim) is not claim:
                raise ValueError(f"an earlier claim is also named {quote(claim.name)}")
        except (msgspec.ValidationError, ValueError) as error:
            raise HardwireError(f"claim {number}: {error}", Place(source)) from None
    for name in only:
        if name not in claims:
            hint = suggestion(name, claims, "claims")
            raise HardwireError(f"no claim is named {quote(name)}", Place(source), hint=hint)
    return [claim for name, claim in claims.items() if name in only or not only]


def _claim(table: Any, name: str, folder: str) -> AnyClaim:
    def beside(paths: Sequence[str]) -> tuple[str, ...]:
        return tuple(p if p.startswith(EXAMPLE) else os.path.join(folder, p) for p in paths)

    checks = [kind.__struct_config__.tag for kind in get_args(AnyClaim)]
    if isinstance(table, dict) and table.get("check", checks[0]) not in checks:
        raise ValueError(f"`check` must be one of: {', '.join(checks)}")
    defaults = {"check": "recognises", "name": name}
    claim: AnyClaim = msgspec.convert(
        defaults | table if isinstance(table, dict) else table, AnyClaim
    )
    claim = replace(claim, machines=beside(claim.machines))
    for machine in claim.machines:
        load_machine(machine)
    if isinstance(claim, Textbook) and claim.machines:
        raise ValueError("the textbook counter is for a^n b^n, and takes no `machines`")
    if isinstance(claim, TrainedMamba) and claim.machines:
        raise ValueError("these networks are trained on parity, and take no `machines`")
    if isinstance(claim, Recognises):
        claim = replace(claim, networks=beside(claim.networks))
        for network in claim.networks:
            with naming(network, "read"):
                os.stat(network)
        known = [*ARCHITECTURES, "transformer"]
        for target in claim.targets:
            if target not in known:
                raise ValueError(f"unknown target {target}; {suggestion(target, known, 'targets')}")
    return claim
