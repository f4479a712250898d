"""Every size limit. docs/limits.md lists them for users."""

from dataclasses import dataclass

from hardwire.base.errors import HardwireError, Place


class LimitError(HardwireError):
    """Something is larger than Hardwire takes."""


@dataclass(frozen=True)
class Limit:
    most: int
    what: str

    def check(self, size: int, *places: Place, hint: str = "") -> None:
        if size > self.most:
            cause = f"too many {self.what}: {size:,}, where the limit is {self.most:,}"
            raise LimitError(cause, *places, hint=hint)


MACHINE_BYTES = Limit(16 * 2**20, "bytes in a machine file")
STRINGS_BYTES = Limit(256 * 2**20, "bytes in a file of strings")
NETWORK_BYTES = Limit(4 * 2**30, "bytes in a network")
ONNX_BYTES = Limit(2 * 10**9, "bytes in an ONNX file")  # protobuf ends at 2 GiB
ONNX_VALUES = Limit(2**29, "values in onnxruntime's run of one string")
PROOF_BYTES = Limit(512 * 2**20, "bytes in a proof")
CHECKPOINT_PARTS = Limit(100_000, "tensors and containers in a checkpoint")
STATES = Limit(100_000, "states")
SYMBOLS = Limit(10_000, "symbols in an alphabet")
OUTPUTS = Limit(10_000, "outputs")
MOVES = Limit(2_000_000, "moves")
COUNTERS = Limit(64, "counters")
UNITS = Limit(30_000, "units")
STRING_LENGTH = Limit(2**26, "symbols in a string")
TRACE_VALUES = Limit(2**27, "scores or activations in a trace")
CONFIGURATIONS = Limit(100_000, "configurations at one point of a string")
SUBSET_MEMBERS = Limit(10_000_000, "states in all the sets of a subset construction")
PAIRS = Limit(1_000_000, "pairs of states in a comparison")
BLOCK = Limit(8, "stack symbols pushed or popped for one input symbol")
WINDOW = Limit(256, "positions in a CNN's window")
FACTOR_STEPS = Limit(5_000_000, "steps in choosing a CNN's factors")
WINDOW_NODES = Limit(500_000, "nodes in a CNN's proof")
CONTEXT = Limit(64, "symbols in the context of an n-gram or a feedforward network")
CONTEXTS = Limit(500_000, "contexts in a feedforward network's proof")
PUSHDOWN_STEPS = Limit(200_000, "steps in a PDA's push-or-pop form")
SITUATIONS = Limit(50_000, "situations for a Transformer to tell apart")
SAMPLE_LENGTH = Limit(10_000, "symbols in a sampled string")
SAMPLE_SYMBOLS = Limit(2**26, "symbols in a sample, if every string is of the greatest length")
COUNTS_BYTES = Limit(2**30, "bytes in the table that counts a machine's strings")
DERIVATIONS = Limit(2**32, "steps in counting a PDA's strings")
