"""Argument parsing and printing.

Private: anything here may change in any release.
"""
