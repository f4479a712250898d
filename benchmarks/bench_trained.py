"""Verifies published trained networks, and prints the README's table.

    bench_trained.py FOLDER RESULTS [--time 60] [--method auto] [--only PATTERN] [--wrong]

FOLDER holds hard/, outputs/ and published/, each with a table of its networks and their machines.
Each result is added to the file RESULTS, and a network that is there already is not run again.
`--wrong` keeps to the networks with a known counterexample. It fails if one of those is proved.
"""

import argparse
import csv
import json
import re
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import hardwire
from hardwire.verify import check_proof, verify

SETS = {
    "published": "Tomita languages",
    "hard": "Random DFAs and others, where search had found no error",
    "outputs": "Moore and Mealy machines",
}
CAUSES = {  # by words of the verdict's detail
    "keeps growing": "a state that grows",
    "small enough": "a margin within rounding",
    "may be wrong on": "an error in float64 alone",
    "anchors do not hold": "too many anchors",
    "ran out": "out of time",
}


def networks(folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    for name in SETS:
        with next((folder / name).glob("*.tsv")).open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                yield f"{name}/{row['network']}", row


def measure(path: Path, row: dict[str, str], method: str, seconds: float) -> dict[str, Any]:
    describe: dict[str, Any] = {
        key: row[key].split() for key in ("inputs", "outputs") if key in row
    }
    if "outputs" in describe:
        describe["head"] = "class"
    if cell := re.search("_(relu|tanh)_", path.name):
        describe["activation"] = cell[1]
    if (source := path.with_name(row["machine"])).exists():
        machine = hardwire.load(source)
    else:
        machine = hardwire.load("example:" + source.stem.replace("_", ""))
    network = hardwire.load(path, describe=describe)
    with tempfile.TemporaryDirectory() as scratch:
        proof, began = Path(scratch, "proof.json"), time.perf_counter()
        # These networks never saw the empty string.
        verdict = verify(machine, network, method=method, min_length=1, time=seconds, proof=proof)
        result = {"verdict": verdict.verdict, "seconds": time.perf_counter() - began}
        if verdict.verdict == "proved":
            began = time.perf_counter()
            assert check_proof(proof, machine, network, min_length=1)
            result |= {"checking": time.perf_counter() - began, "bytes": proof.stat().st_size}
    return result | {"length": verdict.max_length, "detail": verdict.detail}


def cause(result: dict[str, Any]) -> str:
    found = (name for words, name in CAUSES.items() if words in result["detail"])
    return next(found, "another cause")


def report(results: list[dict[str, Any]]) -> None:
    print("| Trained on | Networks | Refuted | Proved | Open | Because |\n" + "|---" * 6 + "|")
    for name, title in SETS.items():
        own = [r for r in results if r["network"].startswith(f"{name}/")]
        count = Counter(r["verdict"] for r in own)
        causes = Counter(cause(r) for r in own if r["verdict"] == "unknown")
        cells = (
            len(own),
            count["refuted"],
            count["proved"] + count["checked"],
            count["unknown"],
            ", ".join(f"{why} ({number})" for why, number in causes.most_common()),
        )
        print(f"| {title} | {' | '.join(map(str, cells))} |")
    if proved := [r for r in results if "checking" in r]:
        finding, checking = ([r[key] for r in proved] for key in ("seconds", "checking"))
        ratios = [r["checking"] / r["seconds"] for r in proved]
        for name, values in (
            ("seconds to find a proof, with its first check", finding),
            ("seconds to check its file", checking),
            ("checking over finding", ratios),
            ("megabytes", [r["bytes"] / 1e6 for r in proved]),
        ):
            print(f"{name}: median {median(values):.2f}, most {max(values):.2f}")
    for result in results:
        if result["verdict"] == "unknown":
            print("{network}: open past length {length}: {detail:.150}".format(**result))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--time", type=float, default=60)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--only", default="")
    parser.add_argument("--wrong", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", hardwire.HardwireWarning)
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text("utf-8").splitlines()]
    for name, row in networks(options.folder):
        wrong = row.get("known_counterexample", "-") != "-"
        wanted = re.search(options.only, name) and (wrong or not options.wrong)
        if wanted and all(result["network"] != name for result in results):
            result = measure(options.folder / name, row, options.method, options.time)
            results.append({"network": name, "known_wrong": wrong, **result})
            with options.results.open("a", encoding="utf-8") as file:
                print(json.dumps(results[-1]), file=file)
            print(f"{name}: {result['verdict']} in {result['seconds']:.1f} s", file=sys.stderr)
    report(results)
    if bad := [r["network"] for r in results if r["known_wrong"] and r["verdict"] == "proved"]:
        sys.exit(f"proved, but known to be wrong: {bad}")


if __name__ == "__main__":
    main()
