import pytest

import hardwire


@pytest.fixture
def load(tmp_path):
    def saved(suffix, text, **reading):
        path = tmp_path / f"file.{suffix}"
        path.write_bytes(text.encode())
        return hardwire.load(path, **reading)

    return saved
