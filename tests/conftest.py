from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real benchmarks, which may not be redistributed and so lies outside."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmarks are not in ../shared/data")
    return folder
