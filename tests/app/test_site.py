"""What the server learns by itself, and what searches make of it."""

from contextlib import contextmanager

import numpy as np
from fastapi.testclient import TestClient

from app.api.main import create_app
from app.gallery.tracks import read_tracks
from app.jobs import learning
from tests.app.calls import enrol, picture, settle
from tests.app.stores import both_stores


@contextmanager
def viewed(client):
    with client.app.state.service.gallery.view() as view:
        yield view


@both_stores
def test_tracks_have_only_the_times_that_were_given_and_the_site_outlives_a_restart(settings):
    with TestClient(create_app(settings)) as client:
        enrol(client, [picture(0), picture(0, 0, 1)], track="a", captured_at=[5, 9], person="Ann")
        enrol(client, [picture(person) for person in range(1, 24)], "yard")
        client.post("/v1/review/answers", json={"a": 1, "b": 3, "same": False}).raise_for_status()
        learning.ask(client.app.state.service.gallery)
        settle(client)
        with viewed(client) as view:
            (ids, tracks), people = read_tracks(view, [2, 1, 99]), view.site.calibration.people
            assert not len(read_tracks(view, []).tracks)
    assert (ids.tolist(), tracks.cameras.tolist()) == ([1, 2], ["door", "yard"])
    np.testing.assert_equal([tracks.first, tracks.last], [[5, np.nan], [9, np.nan]])
    assert (tracks.rejected, (tracks.people >= 0).tolist()) == ([(0, 1)], [True, False])
    with TestClient(create_app(settings)) as client, viewed(client) as view:
        assert view.site.calibration.people == people != {}
