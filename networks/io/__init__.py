"""Network files, other people's checkpoints and live torch modules.

Private: anything here may change in any release.
"""
