"""Machines: their types, files, interpreters and algorithms.

Private: anything here may change in any release.
"""
