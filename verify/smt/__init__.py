"""What z3 does: the length that a drift bound reaches, and a second opinion on any proof.

Private: anything here may change in any release.
"""
