"""The options that `verify`, `report` and `trace` share. Each is a keyword of `verify`."""

from collections.abc import Callable
from typing import Any

import click

DTYPES = ("float64", "float32", "bfloat16", "float16")
HEADS = ("accept", "class", "next", "lm")

_OPTIONS: dict[str, dict[str, Any]] = {
    "method": {
        "type": click.Choice(["auto", "enumerate", "prove", "search"]),
        "default": "auto",
        "help": "By default each in turn, cheapest first.",
    },
    "min_length": {
        "type": click.IntRange(0),
        "default": 0,
        "metavar": "N",
        "help": "Judge nothing shorter.",
    },
    "max_length": {"type": click.IntRange(0), "metavar": "N", "help": "Judge nothing longer."},
    "time": {
        "type": click.FloatRange(0),
        "default": 60,
        "metavar": "SECONDS",
        "help": "For each verdict; by default 60.",
    },
    "within": {
        "metavar": "MACHINE",
        "help": "Keep to this regular machine's strings; for a next or lm head, to their prefixes.",
    },
    "errors": {
        "type": click.Choice(["both", "false-accepts", "false-rejects"]),
        "default": "both",
        "help": "Keep to one kind of mistake.",
    },
    "tolerance": {"type": float, "metavar": "E", "help": "Of each probability, against a pdfa."},
    "seed": {"type": click.IntRange(0), "default": 0, "metavar": "N", "help": "For the search."},
    "device": {
        "type": click.Choice(["cpu", "cuda", "stock"]),
        "default": "cpu",
        "help": "What enumerates: our kernels, a GPU, or stock torch alone.",
    },
    "workers": {"type": click.IntRange(1), "metavar": "N", "help": "By default, one a core."},
}


def verify_options(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds the named options to a command, or else all of them."""

    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for name in reversed(names or _OPTIONS):
            command = click.option(f"--{name.replace('_', '-')}", **_OPTIONS[name])(command)
        return command

    return add


def dtype_option(*others: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    choices = click.Choice([*DTYPES, *others])
    return click.option("--dtype", type=choices, help="Round the weights; by default, the file's.")
