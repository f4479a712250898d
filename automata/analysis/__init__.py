"""What can be known of a machine without running it.

Private: anything here may change in any release.
"""
