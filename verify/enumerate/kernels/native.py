"""Compiles the kernels for this processor, keeps the result on disk, and calls them."""

import ctypes
import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numpy as np
from llvmlite import binding

from hardwire.base.errors import HardwireError
from hardwire.base.writing import replacing
from hardwire.networks.dtypes import Array

try:
    _FEATURES = binding.get_host_cpu_features()
except RuntimeError:  # LLVM cannot ask every processor
    _FEATURES = binding.FeatureMap()
# A tile's sums fill half of the vector registers.
LANES, TILE = (64, 4) if _FEATURES.get("avx512f") else (16, 4)
_SOURCES = ("vectors.py", "cells.py", "native.py")
_loading = threading.Lock()


@cache
def address(kernel: str) -> int:
    with _loading:
        return int(_library().get_function_address(f"hardwire_{kernel}"))


def run(calls: Array, rows: Array) -> None:
    """`calls` is int64 (count, size), and `rows` float32 (some, LANES). The GIL is released."""
    arguments = np.array([calls.ctypes.data, *calls.shape], np.int64)
    function = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(address("run"))
    function(arguments.ctypes.data, rows.ctypes.data)


def new_rows(count: int) -> Array:
    """Zeros (count, LANES) that start on a cache line."""
    spare = np.zeros(count * LANES + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: count * LANES].reshape(count, LANES)


@cache
def _library() -> binding.ExecutionEngine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor = binding.get_host_cpu_name(), _FEATURES.flatten()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(*processor, opt=3, jit=True)
    key = hashlib.sha256(repr([llvmlite.__version__, target.triple, processor]).encode())
    for source in _SOURCES:
        key.update(Path(__file__).with_name(source).read_bytes())
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    code = _object_code(machine, Path(folder, "hardwire", f"kernels-{key.hexdigest()[:32]}"))
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _object_code(machine: binding.TargetMachine, path: Path) -> bytes:
    """The file begins with the digest of the rest, so a damaged one is never run."""
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    from hardwire.verify.enumerate.kernels import cells

    module = binding.parse_assembly(str(cells.module(LANES, TILE)))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(module, builder)
    code: bytes = machine.emit_object(module)
    with suppress(OSError, HardwireError):  # with no place for it, each run compiles anew
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(hashlib.sha256(code).digest() + code)
    return code
