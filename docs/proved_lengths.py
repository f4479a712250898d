"""Writes proved-lengths.md."""

from collections import defaultdict
from pathlib import Path

import hardwire
from hardwire.automata.loading import example_files
from hardwire.verify import verify

DTYPES = ("float64", "float32", "bfloat16", "float16", "real")
HEAD = """# Proved lengths

This table gives the greatest length to which each example is proved, on its default target. For
example, `hardwire compile example:anbn --dtype bfloat16` is proved to length 255. The column `real`
is for the float32 weights in exact arithmetic, where no gate is ever quite 0 or 1, so that any
counter or stack drifts in the end. `make tables` writes this page.

"""


def cell(name: str, dtype: str) -> str:
    machine = hardwire.load(f"example:{name}")
    network = hardwire.compile(machine, dtype="float32" if dtype == "real" else dtype)
    length = verify(machine, network, method="prove", dtype=dtype).max_length
    return "all" if length is None else f"{length:,}"


if __name__ == "__main__":
    rows = [["Example", *DTYPES], ["---"] * (len(DTYPES) + 1)]
    alike = defaultdict(list)
    for name in example_files():
        alike[tuple(cell(name, dtype) for dtype in DTYPES)].append(name)
    rows += [[", ".join(names), *cells] for cells, names in alike.items()]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    Path(__file__).with_name("proved-lengths.md").write_text(HEAD + table)
