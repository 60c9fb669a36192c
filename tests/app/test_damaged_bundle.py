"""Every way in for a bundle's folder checks it first."""

import shutil

import pytest
from fastapi.testclient import TestClient

from app.cli import bundles
from app.settings import Settings
from models.bundle_files import ARRAYS
from models.errors import BundleError
from tests.app.calls import paused_app


@pytest.fixture
def damaged(tmp_path, bundle):
    """Its manifest, and so its id, are those of the sound one."""
    folder = shutil.copytree(bundle, tmp_path / "damaged")
    arrays = (folder / ARRAYS).read_bytes()
    (folder / ARRAYS).write_bytes(arrays[:-1] + bytes([arrays[-1] ^ 1]))
    return folder


def test_neither_a_new_gallery_nor_an_old_one_starts_with_it(settings, damaged):
    for _ in range(2):
        with pytest.raises(BundleError, match="does not match its checksum"):
            paused_app(Settings(data=settings.data, bundle=damaged))
        with TestClient(paused_app(settings)) as client:
            assert client.get("/v1/bundle/switch").json()["pending"] is None


def test_the_switch_command_names_it_before_connecting(damaged):
    with pytest.raises(BundleError, match=f"{damaged} is damaged"):
        bundles.switch(damaged, url="not an address")
