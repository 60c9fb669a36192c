"""Every stored format that was ever released still serves."""

import lzma
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from app.settings import Settings
from app.store.sqlite.backup import restore
from tests.app.calls import enrol, found, listed, paused_app, picture, refusal, search, try_enrol
from tests.fixtures.make import FOLDER, PEOPLE, current_fixture


def test_todays_formats_have_a_fixture(client):
    assert current_fixture(client).exists(), "run: python -m tests.fixtures.make"


@pytest.mark.parametrize("fixture", sorted(FOLDER.glob("*.db.xz")), ids=lambda path: path.name)
def test_an_old_gallery_serves_on_its_own_bundle_and_moves_to_a_new_one(
    fixture, settings, tmp_path
):
    def check(client):
        for person in PEOPLE:
            answer = search(client, [picture(person)], camera="door", cameras="door")
            assert found(answer, "person")[0] == f"visitor-{person}"
            assert answer["verdict"] == "match"
        return answer["bundle"]

    (tmp_path / "backup.db").write_bytes(lzma.decompress(fixture.read_bytes()))
    with closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
        ((released,),) = backup.execute("SELECT active FROM gallery")
    restore(tmp_path / "backup.db", settings.database_file)
    with TestClient(paused_app(Settings(data=settings.data))) as client:
        old = check(client)
        assert old == released
        assert len(listed(client)) == len(PEOPLE) + 1
        refusal(try_enrol(client, [picture(9)], "yard", key="erased"), 410)
        assert enrol(client, [picture(8)], "yard")[0]["id"] == len(PEOPLE) + 3
    with TestClient(paused_app(settings)) as client:
        assert check(client) != old
