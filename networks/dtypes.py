"""Each number format, and what Hardwire assumes of the activations in it.

The compiler sets its gains from these figures, proofs rest on them, `hardwire selftest` measures
them, and docs/soundness.md states them for users.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardwire.base.errors import HardwireError

Array = NDArray[Any]


@dataclass(frozen=True)
class Activations:
    error: float  # the most that tanh, sigmoid or softmax is off by, before its last rounding
    tanh_one: float  # tanh(x) is exactly 1 from here up, and exactly -1 from minus this down
    sigmoid_one: float  # sigmoid(x) is exactly 1 from here up
    sigmoid_zero: float  # sigmoid(x) is exactly 0 from minus this down
    softmax_gap: float  # a softmax of two is exactly one-hot from this gap
    in_range: bool = True  # no result passes 1, or the function's lower limit
    # SiLU(x) and softplus(x) are exactly x from here up. With exp they are 0 from minus this down.
    vanishes: float = math.inf


# A 16-bit kernel may keep a gate in float32, so the 16-bit types get float32's thresholds.
_SINGLE = Activations(2.0**-20, 10, 20, 105, 105, vanishes=128)
_DOUBLE = Activations(2.0**-49, 20, 40, 750, 750)
_EXACT = Activations(0, math.inf, math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Arithmetic:
    name: str
    bits: int  # of the significand: integers up to 2**bits are exact
    largest: float
    tiny: float  # a result nearer to zero than this may be flushed to it
    activations: Activations
    runtime: str = "torch"  # whose activations these are

    @property
    def storage(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            import ml_dtypes  # noqa: F401  # it teaches NumPy the name, which can take a second
        return np.dtype("float64" if self.is_real else self.name)

    @property
    def is_real(self) -> bool:
        return self.name == "real"

    @property
    def roundoff(self) -> float:
        """One operation's relative error. The excess covers rounding to a wider type first."""
        return 0.0 if self.is_real else 2.0**-self.bits * (1 + 2.0**-10)


def _floats(name: str, bits: int, power: int, tiny: float, activations: Activations) -> Arithmetic:
    """`power` is the greatest exponent."""
    return Arithmetic(name, bits, (2 - 2.0 ** (1 - bits)) * 2.0**power, tiny, activations)


DTYPES = {
    arithmetic.name: arithmetic
    for arithmetic in (
        _floats("float64", 53, 1023, 2.0**-1022, _DOUBLE),
        _floats("float32", 24, 127, 2.0**-126, _SINGLE),
        _floats("bfloat16", 8, 127, 2.0**-126, _SINGLE),
        _floats("float16", 11, 15, 2.0**-24, _SINGLE),
    )
}
REAL = Arithmetic("real", 53, DTYPES["float64"].largest, 0.0, _EXACT)

# onnxruntime's tanh and sigmoid can pass 1, and the tanh in its GRU levels off just beyond it.
ONNX = replace(
    DTYPES["float32"], activations=replace(_SINGLE, in_range=False), runtime="onnxruntime"
)
ONNX_GRU = replace(ONNX, activations=replace(ONNX.activations, tanh_one=math.inf))


def arithmetic_named(name: object, real: bool = False) -> Arithmetic:
    """Takes a name or a torch dtype. `real` admits the real numbers too."""
    choices = DTYPES | {"real": REAL} if real else DTYPES
    if (key := str(name).removeprefix("torch.")) not in choices:
        raise HardwireError(f"unknown dtype {name}", hint=f"the dtypes are: {', '.join(choices)}")
    return choices[key]
