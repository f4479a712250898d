"""Watches a cell's calls to torch, for what a trace would leave out without a word.

Code can tell that it is being traced, and then take another path. Its results may be the same for
thousands of steps, but its calls are not.
"""

from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# These tell only what is the same at every step. Any other call that gives no tensor may tell
# Python of a tensor's values, or of how it lies in memory.
_OF_FORM = {
    *("shape", "size", "dim", "ndim", "ndimension", "numel", "nelement", "__len__"),
    *("dtype", "type", "result_type", "element_size", "requires_grad", "is_leaf"),
    *("is_floating_point", "is_complex", "is_quantized", "is_mkldnn", "is_acceptable"),
    *("device", "get_device", "is_cpu", "is_cuda", "is_meta", "layout", "is_sparse", "is_nested"),
}


class Watch(TorchFunctionMode):
    def __init__(self, real: "Watch | None" = None) -> None:
        """To watch a trace being made, give it the watch of a `real` run on the same example."""
        super().__init__()
        self.cause = ""  # why no trace can stand for this run
        self.read = ""  # a call that told Python more of a tensor than its form
        self.calls: list[str] = []
        # The calls that gave their argument itself. An idle dropout does, but is traced as a copy,
        # which would hide from the argument any change in place that follows.
        self._itself: set[int] = set()
        self._followed = real._itself if real else set()
        self._tensors: dict[int, tuple[int, Tensor]] = {}  # held, so that no id is used again

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            result = func(*args, **kwargs or {})
        except Exception:
            self.cause = "it catches an error, and so may branch on its values"
            raise
        name = getattr(func, "__name__", "")
        name = getattr(func.__self__, "__name__", name) if name == "__get__" else name
        takes = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        gives = [x for x in tree_leaves(result) if x is not None]
        if name in ("__set__", "set_"):
            self.cause = "it assigns to a tensor's `.data`, or to another of its attributes"
        elif not all(isinstance(x, Tensor) for x in gives):
            if takes and name not in _OF_FORM:
                self.read = name
        elif takes or gives:
            if takes and (result is takes[0] or len(self.calls) in self._followed):
                result = takes[0]
                self._itself.add(len(self.calls))
            self.note(name, args, kwargs or {}, result)
        return result

    def note(self, *values: Any) -> None:
        """Tensors go by number, in the order in which they are met."""
        self.calls.append(str(list(map(self._word, tree_leaves(values)))))

    def _word(self, value: Any) -> Any:
        if isinstance(value, slice):
            return list(map(self._word, (value.start, value.stop, value.step)))
        if isinstance(value, Tensor):
            return f"#{self._tensors.setdefault(id(value), (len(self._tensors), value))[0]}"
        return value
