"""Models that are someone else's code: live modules and cells, Hugging Face folders, scripts.

Private: anything here may change in any release.
"""
