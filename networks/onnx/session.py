"""Runs an ONNX model in onnxruntime, on the CPU, in bounded batches and under the time limit."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
import onnx

from hardwire.base.errors import HardwireError, Place
from hardwire.base.extras import needing
from hardwire.base.progress import seconds_left, tick
from hardwire.networks.dtypes import Array

with needing("onnx"):
    import onnxruntime

VALUES_AT_ONCE = 2**22
_TRIAL_SECONDS = 60
_TRIAL = """import json, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.stdin.buffer.read(), None, ["CPUExecutionProvider"])
session.run(None, {name: numpy.zeros(*form) for name, form in json.loads(sys.argv[1]).items()})
"""
_QUIET = 4  # onnxruntime's errors reach the user as ours, and not through its log as well


class Session:
    """By default with onnxruntime's graph optimisations, as a user would run it."""

    def __init__(self, model: onnx.ModelProto, source: str, optimised: bool = True) -> None:
        self._source, self._worker = source, ThreadPoolExecutor(1)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _QUIET
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._serialized = model.SerializeToString()
        self._survived: dict[str, bool] = {}
        self._may_loop = b"Loop" in self._serialized
        with self._naming("load this model"):
            self._session = onnxruntime.InferenceSession(
                self._serialized, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()

    def run(self, inputs: Mapping[str, Array], doing: str = "run this model") -> list[Array]:
        tick()
        options = onnxruntime.RunOptions()
        options.log_severity_level = _QUIET
        if not self._may_loop:
            with self._naming(doing):
                return list(self._session.run(None, inputs, options))
        # A Loop can take any time, so a second thread runs it and this one hears the clock.
        running = self._worker.submit(self._session.run, None, inputs, options)
        try:
            while not wait([running], 0.1).done:
                tick("running the network in onnxruntime")
        finally:
            options.terminate = True
        with self._naming(doing):
            return list(running.result())

    def logits(self, symbols: Array, values: int) -> Array:
        """Of our own graph, for (batch, length), if one string takes about that many values."""
        size, results = max(1, VALUES_AT_ONCE // values), []
        for begin in range(0, len(symbols), size):
            batch = np.ascontiguousarray(symbols[begin : begin + size])
            doing = f"run strings of length {symbols.shape[1]:,}"
            (result,) = self.run({self.inputs[0].name: batch}, doing)
            results.append(result.reshape(len(batch), -1))
        return np.concatenate(results)

    def survives(self, inputs: Mapping[str, Array]) -> bool:
        """Whether it runs on zeros of these shapes."""
        forms = json.dumps({name: (a.shape, a.dtype.name) for name, a in inputs.items()})
        if forms not in self._survived:
            self._survived[forms] = self._tried(forms)
        return self._survived[forms]

    def _tried(self, forms: str) -> bool:
        """In another process, because onnxruntime's GRU aborts on the empty string."""
        command = [sys.executable, "-P", "-c", _TRIAL, forms]
        limit = min(seconds_left(), _TRIAL_SECONDS)
        try:
            ended = subprocess.run(
                command, input=self._serialized, capture_output=True, timeout=limit
            )
        except subprocess.TimeoutExpired:
            tick()
            return False
        return ended.returncode == 0

    @contextmanager
    def _naming(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no common class
            cause = f"onnxruntime cannot {doing}: {' '.join(str(error).split())}"
            raise HardwireError(cause, Place(self._source)) from None
