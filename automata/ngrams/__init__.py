"""n-gram models, and the text that they are estimated from.

Private: anything here may change in any release.
"""
