"""Counterexamples as training data, in the layout of the FLaRe benchmark."""

import json
from pathlib import Path

from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, naming, write_text
from hardwire.base.strings import format_string
from hardwire.verify.verdict import Verdict


def require_new_folder(folder: PathLike) -> None:
    with naming(folder, "write"):
        if Path(folder).exists() and any(Path(folder).iterdir()):
            raise HardwireError(
                "this folder is not empty", Place(str(folder)), hint="name a new one"
            )


def write_dataset(folder: PathLike, verdict: Verdict) -> None:
    """A line each in `main.tok` and `labels.txt`: 0 or 1, or for a `next` head, a JSON object."""
    with naming(folder, "write"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    strings, labels = [], []
    for string, label in verdict.counterexamples:
        plain = all(format_string([symbol]) == symbol for symbol in set(string))
        strings.append((" ".join(string) if plain else format_string(string)) + "\n")
        labels.append(json.dumps(label if isinstance(label, dict) else int(label)) + "\n")
    write_text(Path(folder, "labels.txt"), "".join(labels))
    write_text(Path(folder, "main.tok"), "".join(strings))
