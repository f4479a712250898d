"""Machines to circuits, and to the other forms that targets start from.

Private: anything here may change in any release.
"""
