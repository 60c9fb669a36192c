import pytest

from offline.datasets import load_dataset


@pytest.fixture
def lay_out(tmp_path):
    """Create empty files under these names, and load the folder: loading opens no image."""

    def load(names, inside=""):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return load_dataset(tmp_path / inside)

    return load
