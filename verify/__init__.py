"""Judges a network, or a second machine, against a machine. It never imports the compiler.

Only the names in `__all__` are public.
"""

from hardwire.verify.driver import verify
from hardwire.verify.proofs import check_proof
from hardwire.verify.verdict import Interrupted, Verdict

__all__ = ["Interrupted", "Verdict", "check_proof", "verify"]
