"""Context-free grammars, and the PDAs that they load as.

Private: anything here may change in any release.
"""
