"""Enumeration in compiled kernels, on several workers.

Private: anything here may change in any release.
"""
