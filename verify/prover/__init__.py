"""Finds invariants. Nothing here is trusted: the checker judges whatever it finds.

Private: anything here may change in any release.
"""
