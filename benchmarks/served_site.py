"""A simulated site's pictures, enrolled and searched for on a real server."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from app.schemas import Answer, Flows
from models.bundle_files import MANIFEST, check_files, write_files
from models.prior import PRIOR, Prior
from offline.datasets import Dataset
from offline.sites.figures import Tally, tally_verdicts, tally_visits
from offline.sites.simulation import Simulated
from offline.sites.teachers import Teacher
from tests.harness.calls import enrol, learn, listed, settle
from tests.harness.server import Server


def serve(
    site: Simulated, dataset: Dataset, teacher: Teacher, files: dict[str, bytes], prior: Prior
) -> Tally:
    """Run a server on a bundle's files, with the given prior."""
    pictures = [
        [
            dataset.samples[row].path.read_bytes()
            for row in teacher.rows[teacher.passes.numbers == one]
        ]
        for one in site.passes
    ]
    with TemporaryDirectory() as folder:
        own = {name: data for name, data in files.items() if name != MANIFEST}
        manifest, bundle = check_files(files, "the bundle"), Path(folder, "bundle")
        write_files(bundle, manifest, own | {PRIOR: prior.to_bytes()})
        with Server(Path(folder, "data"), bundle=bundle) as server:
            return tally_served(server.client, site, pictures)


def tally_served(client: httpx.Client, site: Simulated, pictures: list[list[bytes]]) -> Tally:
    """Each pass is a track, named by its row, and each probe gives its camera."""
    tracks, people = site.gallery
    for row, (first, last) in enumerate(
        zip(tracks.first.tolist(), tracks.last.tolist(), strict=True)
    ):
        times = {"captured_at": first, "first_seen": first, "last_seen": last}
        enrol(client, tracks.cameras[row], pictures[row], track=row, **times if first > 0 else {})
    learn(client)
    settle(client)
    visits = np.empty(len(people), int)
    for visit in listed(client, "visits"):
        visits[[int(track["track"]) for track in visit["tracks"]]] = visit["id"]
    count = Flows(**client.get("/v1/flows").raise_for_status().json()).visits
    tally = tally_visits(people, visits, visits, visits)
    tally = replace(tally, in_range=int(count.low <= tally.people <= count.high))
    searches = []
    for row in range(site.enrolled, len(site.people)):
        files = [("images", ("crop", one)) for one in pictures[row]]
        reply = client.post("/v1/search", files=files, data={"camera": site.tracks.cameras[row]})
        answer, person = Answer(**reply.raise_for_status().json()), site.people[row]
        first_match = people[int(str(answer.fused.matches[0].sighting.track))]
        searches.append((person in people, first_match == person, answer.verdict == "match"))
    return tally + tally_verdicts(*zip(*searches, strict=True))
