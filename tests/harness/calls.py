"""The requests that load a real server."""

import io
import time
from collections.abc import Iterable
from typing import Any

import httpx
from PIL import Image

from models.crops import Crop


def jpeg(pixels: Crop) -> bytes:
    """Compress as a camera would."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return file.getvalue()


def enrol(client: httpx.Client, camera: str, files: Iterable[bytes], **fields: Any) -> list[int]:
    """Enrol files, and return their sightings' ids."""
    reply = _post(client, f"/v1/cameras/{camera}/sightings", files, fields)
    return [sighting["id"] for sighting in reply["sightings"]]


def search(client: httpx.Client, files: Iterable[bytes], **fields: Any) -> list[int]:
    """Return the ids of the fused ranking."""
    return list(matches(client, files, **fields))


def matches(client: httpx.Client, files: Iterable[bytes], **fields: Any) -> dict[int, float]:
    """Return the fused ranking's distances, by id."""
    reply = _post(client, "/v1/search", files, fields)
    return {match["sighting"]["id"]: match["distance"] for match in reply["fused"]["matches"]}


def listed(client: httpx.Client, kind: str = "sightings") -> list[dict[str, Any]]:
    """Every sighting, or every track."""
    sightings, after = [], 0
    while after is not None:
        reply = client.get(f"/v1/{kind}", params={"after": after, "limit": 1000})
        page = reply.raise_for_status().json()
        sightings += page[kind]
        after = page["next"]
    return sightings


def settle(client: httpx.Client) -> None:
    """Wait until the server's jobs have caught up."""
    while any(job["busy"] for job in client.get("/v1/jobs").raise_for_status().json()["jobs"]):
        time.sleep(0.02)


def learn(client: httpx.Client) -> dict[str, Any]:
    """Have all that is enrolled learned from, indexed and linked, and return the site."""
    site = client.post("/v1/site/learn").raise_for_status().json()
    while site["learning"]:
        time.sleep(0.1)
        site = client.get("/v1/site").raise_for_status().json()
    return dict(site)


def _post(client: httpx.Client, path: str, files: Iterable[bytes], fields: dict[str, Any]) -> Any:
    uploads = [("images", ("crop", file)) for file in files]
    return client.post(path, files=uploads, data=fields).raise_for_status().json()
