import pytest

from app.cli.unlabelled import site_crops
from app.errors import ConflictError
from app.gallery.examples import read_latest
from offline import unlabelled
from tests.app.calls import enrol, picture
from tests.app.stores import both_stores


@both_stores
def test_each_camera_gives_the_middle_of_its_latest_tracks(client):
    database = client.app.state.service.database
    assert read_latest(database, 4)[0] == []
    enrol(client, [picture(person) for person in range(3)], "door")
    enrol(client, [picture(1, shot=shot) for shot in range(5)], "yard", track="7")

    latest, _ = read_latest(database, 4)
    assert [(one.id, one.camera) for one in latest] == [(2, "door"), (3, "door"), (6, "yard")]
    assert client.get("/v1/audit").json()["entries"][-1]["action"] == "export"


def test_no_bundle_is_kept_once_one_of_its_unlabelled_crops_is_erased(
    client, settings, monkeypatch
):
    monkeypatch.setattr(unlabelled, "unlabelled", lambda _, samples: samples)
    enrol(client, [picture(1), picture(2)])
    samples, finish = site_crops(None, True, settings.data, settings.database)
    finish(None)
    client.delete("/v1/sightings/1")
    with pytest.raises(ConflictError, match="has been deleted"):
        finish(None)
    assert len(samples) == 2
