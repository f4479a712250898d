"""Machine -> circuit -> weights.

Private: anything here may change in any release.
"""
