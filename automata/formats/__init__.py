"""Other tools' files and objects, to and from machines.

Private: anything here may change in any release.
"""
