"""How a network's counters and stacks follow the machine's.

Private: anything here may change in any release.
"""
