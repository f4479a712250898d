"""The architectures: for each, its tensors, stock module, graph and labels.

torch takes seconds to load and a proof needs none of it, so `module` alone imports it.

Private: anything here may change in any release.
"""
