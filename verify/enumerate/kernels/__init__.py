"""Compiled kernels that step many strings at once.

Private: anything here may change in any release.
"""
