"""The circuit, which stands between machines and weights.

Private: anything here may change in any release.
"""
