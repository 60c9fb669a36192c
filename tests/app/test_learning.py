"""From answers in Review to a bundle of the site's own."""

import re
import shlex
from collections import Counter

import pytest

from app.errors import GalleryError
from app.gallery.examples import read_examples
from tests.app.calls import enrol, found, picture, search
from tests.app.stores import both_stores
from tests.harness.server import Server, resight


def test_confirmed_people_are_learned_while_the_server_runs(tmp_path):
    out = tmp_path / "the site"
    with Server(tmp_path / "data") as server:
        client = server.client
        for view, camera in enumerate(["door", "yard"]):
            enrol(client, [picture(n, view) for n in range(8)], camera, key=list(range(8)))
        while pairs := client.get("/v1/review").json()["pairs"]:
            (a,), (b,) = pairs[0]["a"], pairs[0]["b"]
            answer = {"a": a["id"], "b": b["id"], "same": a["key"] == b["key"]}
            client.post("/v1/review/answers", json=answer).raise_for_status()

        run = resight("train", "--from-gallery", "--data", server.data, "--out", out)

        assert run.returncode == 0, run.stderr
        assert "16 crops of 8 people." in run.stdout
        assert re.search(r"On 8 people .*\n +current +new\n +rank-1( +[\d.]+%){2}", run.stdout)
        _, *command = shlex.split(run.stdout.splitlines()[-1])
        assert resight(*command, "--url", server.url).returncode == 0
        assert client.get("/v1/bundle").json()["cameras"] == ["door", "yard"]
        answer = search(client, [picture(3, 0, 1)], camera="door", cameras="yard")
        assert found(answer, "key")[0] == "3"

        again = resight(
            "train", "--from-gallery", "--data", server.data, "--out", tmp_path / "next"
        )
        assert "cannot be compared" in again.stdout, again.stderr


@both_stores
def test_examples_are_bounded(client):
    database = client.app.state.service.database
    with pytest.raises(GalleryError, match="Review"):
        read_examples(database, 100)
    shots = [picture(1, shot=shot) for shot in range(6)]
    for camera in ("door", "yard"):
        enrol(client, shots, camera, person="both")
    enrol(client, shots[:2], person=["alone", ""], track="partly")
    enrol(client, shots, track="free")

    examples = read_examples(database, 100)
    assert Counter(one.subject for one in examples.people) == {"person both": 8, "person alone": 1}
    assert len(examples.bystanders) == 20
    few = read_examples(database, 4)
    assert [one.id for one in few.people] == [1, 6, 7, 12]
    assert client.get("/v1/audit").json()["entries"][-1]["action"] == "export"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a data set or --from-gallery"),
        (["people"], "needs --from-gallery"),
        (["--from-gallery"], "there is no gallery"),
    ],
)
def test_wrong_options_are_named_and_create_nothing(tmp_path, arguments, cause):
    run = resight("train", *arguments, "--data", tmp_path / "data", "--out", tmp_path / "out")
    assert cause in run.stderr
    assert not any(tmp_path.iterdir())
