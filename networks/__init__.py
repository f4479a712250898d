"""Networks: their weights, files, number formats and torch modules.

Private: anything here may change in any release.
"""
