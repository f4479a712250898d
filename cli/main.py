"""The `hardwire` command: its subcommands, and how each way of ending maps to an exit status."""

import atexit
import gc
import io
import sys
import traceback
import warnings
from collections.abc import Sequence

import click

from hardwire.base.errors import HardwireError, HardwireWarning, within_memory
from hardwire.base.writing import all_or_nothing
from hardwire.cli import exits
from hardwire.cli.building import compile_command
from hardwire.cli.converting import convert_command, examples_command
from hardwire.cli.drawing import report_command, show_command, trace_command
from hardwire.cli.expressivity import claims_command, classify_command
from hardwire.cli.judging import check_proof_command, selftest_command, verify_command
from hardwire.cli.learning import extract_command, train_command
from hardwire.cli.modelling import ngram_command
from hardwire.cli.running import run_command
from hardwire.cli.sampling import sample_command
from hardwire.cli.terminal import complain, settle


@click.group(
    commands=[
        compile_command,
        run_command,
        verify_command,
        check_proof_command,
        selftest_command,
        classify_command,
        claims_command,
        show_command,
        trace_command,
        report_command,
        sample_command,
        train_command,
        extract_command,
        convert_command,
        ngram_command,
        examples_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: hardwire compile example:dyck2 -o net.safetensors",
)
@click.version_option(package_name="hardwire")
def hardwire() -> None:
    """Compile automata to neural networks, and verify networks against automata."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command. click's own loop is not used, since it exits 1, which means `refuted`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:
        arguments = sys.argv[1:]
        # The collector would spend a quarter of start-up and exit on walking torch's objects.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings(action="always", category=HardwireWarning):
            warnings.showwarning = lambda message, *_, **__: complain("warning", message)
            with (
                within_memory(),
                all_or_nothing(),
                hardwire.make_context("hardwire", list(arguments)) as context,
            ):
                return int(hardwire.invoke(context) or exits.OK)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return exits.BAD_INPUT
    except KeyboardInterrupt:
        complain("stopped", "interrupted; no file was left half written")
        return exits.INTERRUPTED
    except BrokenPipeError:
        settle(sys.stdout)
        return exits.BROKEN_PIPE
    except (HardwireError, OSError) as error:  # click lets a failure to print --help through
        complain("error", error)
        settle(sys.stdout)
        return exits.BAD_INPUT
    except Exception:
        complain("internal error", f"please report this bug\n{traceback.format_exc()}")
        return exits.BUG
