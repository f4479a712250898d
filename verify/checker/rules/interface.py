"""What the checker of every proof rule is."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from hardwire.verify.checker.certificate import Proof, require
from hardwire.verify.checker.setting import Setting

_P = TypeVar("_P", bound=Proof)


class Checker(ABC, Generic[_P]):
    """Making one raises `Rejected` if the proof is ill formed, or its rule is not for `setting`."""

    def __init__(self, proof: _P, setting: Setting) -> None:
        last = proof.max_length
        require(last is None or proof.min_length <= last, "it covers no length")
        self.proof, self.setting = proof, setting
        self.machine, self.network = setting.machine, setting.network
        self.arithmetic = setting.arithmetic

    @abstractmethod
    def check(self) -> None:
        """Raises `Rejected` unless the network is right on every string of the proof's lengths."""
