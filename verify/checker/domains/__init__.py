"""Abstract domains: sets of values, and each operation's rule on them.

Private: anything here may change in any release.
"""
