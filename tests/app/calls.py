"""Requests as a caller makes them, with drawn people."""

import io
import time
from functools import cache
from urllib.parse import quote

import numpy as np
from PIL import Image

from app.api.main import create_app
from app.cli.train import trainer
from app.store import keys
from offline.datasets.drawn import draw_person
from tests.harness import calls


def paused_app(settings):
    """A service whose jobs move only when the test calls `step` or `settle`, or starts them."""
    return create_app(settings, trainer, paused=True)


def jobs(client):
    return client.app.state.service.jobs


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return file.getvalue()


@cache
def picture(person, camera=0, shot=0):
    return encode(draw_person(person, camera, shot))


def post(client, path, images, **fields):
    files = [("images", (f"crop-{number}", data)) for number, data in enumerate(images, start=1)]
    return client.post(path, files=files, data=fields)


def try_enrol(client, images, camera="door", **fields):
    return post(client, f"/v1/cameras/{quote(camera, safe='')}/sightings", images, **fields)


def enrol(client, images, camera="door", **fields):
    reply = try_enrol(client, images, camera, **fields)
    assert reply.status_code == 201, reply.text
    return reply.json()["sightings"]


def step(client, job):
    """Take one step of a paused job, and return how much it has left."""
    return jobs(client)[job].step()


def settle(client):
    """Do all the work of a paused service, or wait for a real server to do it."""
    if hasattr(client, "app"):
        jobs(client).settle()
        assert not any(job.state().error for job in jobs(client).values())
    else:
        calls.settle(client)


def learn(client):
    """Have the site learned from all that is enrolled, and return it."""
    assert client.post("/v1/site/learn").json()["learning"]
    settle(client)
    site = client.get("/v1/site").json()
    assert not site["learning"]
    return site


def search(client, images=(), **fields):
    reply = post(client, "/v1/search", images, **fields)
    assert reply.status_code == 200, reply.text
    return reply.json()


def found(answer, field="id"):
    return [match["sighting"][field] for match in answer["fused"]["matches"]]


def listed(client, **filters):
    return client.get("/v1/sightings", params=filters).json()["sightings"]


def kept_crop(client, sighting):
    return Image.open(io.BytesIO(client.get(f"/v1/sightings/{sighting['id']}/crop").content))


def refusal(reply, status):
    """Check that the reply is a problem document, and return its detail."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return reply.json()["detail"]


def eventually(holds):
    """Wait for background work, and return the first true result."""
    deadline = time.monotonic() + 120
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def keyed(client, scope, name=None):
    """Create an API key, and return the headers that present it."""
    with client.app.state.service.database.write() as connection:
        return {"Authorization": f"Bearer {keys.create(connection, name or scope, [scope])}"}
