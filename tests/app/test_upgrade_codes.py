"""A gallery that release 0.2.0 wrote with `cvpdl`, whose patch codes join the vectors."""

import lzma
from contextlib import closing

import numpy as np
import pytest
from alembic import command
from fastapi.testclient import TestClient
from sqlalchemy import MetaData, create_engine, delete, insert, select, text

from app.gallery.vectors import Vectors, crops
from app.settings import Settings
from app.store import bundles
from app.store.opening import open_database
from models.bundle import Bundle
from tests.app.calls import found, paused_app, picture, search
from tests.app.stores import both_stores
from tests.fixtures.make import FOLDER

IDS = [1, 2, 3, 4]


@pytest.fixture
def released(request, store, tmp_path, monkeypatch):
    """The codes of sighting 2 are damaged."""
    file = tmp_path / "gallery.db"
    file.write_bytes(lzma.decompress((FOLDER / "schema-002-patch-codes.db.xz").read_bytes()))
    settings, upgrade = Settings(database=f"sqlite:///{file}"), command.upgrade
    with create_engine(settings.database).begin() as source, monkeypatch.context() as patch:
        source.execute(text("UPDATE codes SET data = zeroblob(length(data)) WHERE id = 2"))
        if store == "sqlite":
            return settings
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "002"))
        settings = Settings(database=request.getfixturevalue("postgres").create())
        (old := MetaData()).reflect(source, only=lambda name, _: name != "audit")
        with closing(open_database(settings)) as database, database.write() as target:
            for table in old.sorted_tables:
                target.execute(delete(table))
                if rows := source.execute(select(table)).mappings().all():
                    target.execute(insert(table), rows)
    return settings


@both_stores
def test_the_codes_become_what_embedding_the_crops_would_give(released):
    with closing(open_database(released)) as database, database.read() as connection:
        bundle = Bundle.from_files(bundles.files(connection, bundles.roles(connection).active))
        stored, sound = Vectors(bundle).shelf.read(connection, IDS)
        fresh = bundle.embed([*crops(connection, IDS).values()], [None] * len(IDS))
    assert sound.tolist() == [True, False, True, True]
    for name, one in stored.embeddings.items():
        np.testing.assert_allclose(one.vectors[sound], fresh[name].vectors[sound], atol=1e-3)
    with TestClient(paused_app(released)) as client:
        assert found(search(client, [picture(1)], camera="door"))[0] == 2
