"""The two kinds of path that lead to code: a Hugging Face folder, and `file.py:name`."""

import os
import re
import runpy
import sys
from contextlib import redirect_stdout
from typing import Any

from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.files import PathLike
from hardwire.networks.external.network import External, external
from hardwire.networks.io.description import Description, describe
from hardwire.networks.io.restating import restated
from hardwire.networks.io.storage import load_network
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor

_SCRIPT = re.compile(r"(.+\.py):(\w+)", re.DOTALL)


def is_external(path: PathLike) -> bool:
    """A folder with a `hardwire.json` is a network of ours."""
    theirs, ours = (os.path.isfile(os.path.join(path, f"{n}.json")) for n in ("config", "hardwire"))
    return (theirs and not ours) or _is_script(path)


def _is_script(path: PathLike) -> bool:
    """A file that merely has such a name is data, as a shell's `*` may have picked it up."""
    return bool(_SCRIPT.fullmatch(os.fspath(path))) and not os.path.lexists(path)


def load_external(path: PathLike, description: Description) -> Network | OnnxAcceptor:
    source = os.fspath(path)
    if not _is_script(path):
        from hardwire.networks.external.hugging_face import HuggingFaceModel

        return external(HuggingFaceModel(source, description), description, source)
    from hardwire.networks.external.module import Module

    result = _result(source)
    if isinstance(result, str | os.PathLike):
        return (load_external if is_external(result) else load_network)(result, description)
    if isinstance(result, External):
        keys = result.description.given | description.given
        merged = describe(keys, description.alphabet or result.description.alphabet)
        return external(result.code, merged, source)
    if isinstance(result, Network):
        return restated(result, description)
    if isinstance(result, OnnxAcceptor):
        if description.given or description.alphabet:
            raise HardwireError("describe an ONNX file where it is loaded", Place(source))
        return result
    if not callable(result):
        raise HardwireError(f"this gives {type(result).__name__}, not a model", Place(source))
    return external(Module(result), description, source)


def _result(source: str) -> Any:
    """The file may import its neighbours. What it prints stays out of the command's output."""
    from hardwire.networks.external.calling import first_line

    file, _, name = source.rpartition(":")
    if not os.path.isfile(file):
        raise HardwireError("there is no such file", Place(file))
    sys.path.insert(0, folder := os.path.dirname(os.path.abspath(file)))
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(file)
            if name not in names:
                hint = suggestion(name, [n for n in names if n[0] != "_"], "names")
                raise HardwireError(f"this file defines no {name}", Place(file), hint=hint)
            is_model = hasattr(names[name], "state_dict") and not isinstance(names[name], type)
            return names[name]() if callable(names[name]) and not is_model else names[name]
    except (HardwireError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        cause = f"this raised {type(error).__name__}: {first_line(error)}"
        raise HardwireError(cause, Place(source)) from error
    finally:
        if folder in sys.path:
            sys.path.remove(folder)
