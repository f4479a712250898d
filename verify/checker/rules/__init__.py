"""One file for each kind of proof.

Private: anything here may change in any release.
"""
