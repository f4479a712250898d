"""Runs the `console` and `python` blocks of a page of the manual, in order, in the current folder.

In a `console` block a line that starts with `$ ` is a command, and the lines under it are what it
prints, on either stream. `...` stands for any text. A command with no lines under it must exit 0.

A comment on the line before a block changes that: `<!-- file: NAME -->` saves the block instead,
and `<!-- not run: WHY -->` passes it over.

As a script, this runs the page that is named, with the Hardwire that is installed.
"""

import doctest
import io
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from glob import glob
from pathlib import Path

from hardwire.cli.main import main

_BLOCK = re.compile(r"^(?:<!-- (file|not run): ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.S | re.M)


def shell(command):
    done = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.returncode, done.stdout


class AsTyped:
    """Each command runs in a shell. Python blocks share their names."""

    def __init__(self):
        self.names = {}

    def command(self, line):
        return shell(line)

    def python(self, code):
        exec(code, self.names)


class InProcess(AsTyped):
    """Saves importing torch for each command."""

    def command(self, line):
        if not line.startswith("hardwire ") or re.search(r"[|>;&$]", re.sub("'.*?'", "", line)):
            return shell(line)
        words = [found for word in shlex.split(line) for found in sorted(glob(word)) or [word]]
        with redirect_stdout(output := io.StringIO()), redirect_stderr(output):
            return main(words[1:]), output.getvalue()


def matches(shown, output):
    return doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)


def blocks(page):
    """(directive, its argument, language, text) for each block that is run or saved."""
    found = _BLOCK.findall(Path(page).read_text())
    return [b for b in found if b[0] == "file" or (not b[0] and b[2] in ("console", "python"))]


def run_page(page, runner):
    for directive, name, language, text in blocks(page):
        if directive:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        elif language == "python":
            runner.python(text)
        else:
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                status, output = runner.command(line)
                crashed = status == 4 or (status == 2 and "error" not in shown)
                right = matches(shown, output) and not crashed if shown else status == 0
                assert right, f"$ {line}\n{output}"


if __name__ == "__main__":
    run_page(sys.argv[1], AsTyped())
