"""What a machine does on a string: the exact interpreters.

Private: anything here may change in any release.
"""
