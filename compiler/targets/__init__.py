"""One lowering of the circuit for each architecture.

Private: anything here may change in any release.
"""
