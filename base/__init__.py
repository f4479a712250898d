"""Errors, limits, files, names and strings.

Private: anything here may change in any release.
"""
