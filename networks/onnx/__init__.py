"""Writes ONNX files, and runs them in onnxruntime.

Private: anything here may change in any release.
"""
