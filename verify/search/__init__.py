"""Looks for counterexamples, guided by the machine and the weights. Every run is repeatable.

Private: anything here may change in any release.
"""
