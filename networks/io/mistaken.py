"""Files that are often taken for networks, known by how they begin."""

from hardwire.base.errors import HardwireError, Place

_BEGINNINGS = {
    b"version https://git-lfs": "this is a Git LFS pointer; `git lfs pull` fetches the file",
    b"\x1f\x8b": "this file is compressed; unpack it with gunzip",
    b"\x89HDF": "this is an HDF5 file, such as Keras writes; export the model to ONNX",
    b"<": "this is a web page or XML, and no checkpoint; a download may have failed",
}


def unreadable(start: bytes, source: str, otherwise: str) -> HardwireError:
    causes = (cause for beginning, cause in _BEGINNINGS.items() if start.startswith(beginning))
    return HardwireError(next(causes, otherwise), Place(source))
