"""Measures what proofs assume of the installed runtimes.

Private: anything here may change in any release.
"""
