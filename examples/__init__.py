"""The machines that `example:NAME` loads.

Private: anything here may change in any release.
"""
