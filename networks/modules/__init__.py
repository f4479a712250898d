"""The stock torch modules. They share no code with the graphs, which tests hold them to.

Private: anything here may change in any release.
"""
