"""What can be judged against a machine.

Private: anything here may change in any release.
"""
