"""Measure who is who on raw recordings from two overlapping views: recordings --help."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import typer

from app.schemas import Answer, Count, Flows, Sighting, Visit
from benchmarks.tracking import overlaps_of
from models.arrays import Ints
from tests.harness.calls import learn, listed, settle
from tests.harness.server import Server, resight

PAIRS = {"campus4": ("campus4-c0", "campus4-c1"), "PETS": ("pets-view1", "pets-view6")}

_LABELS = Path(__file__).with_name("labels")
_START = "2026-01-01T12:00:00Z"  # Any time will do, since the views of a pair are in step.
_NEAR_FRAMES = 3  # Half of the longest step between the labelled frames of one pass.
_LEAST_IOU = 0.3  # Low, since the person has walked on since the labelled frame.
_PICTURES = 8


@dataclass(frozen=True)
class Figures:
    """What a server made of one site. The shares leave out tracks that have no label.

    Attributes:
        people: By the labels.
        precision: Of the pairs of tracks in one visit, the share that are one person; 1 if none.
        recall: Of the pairs of tracks of one person, the share that are in one visit.
        right: The share of tracks whose search says `match`, with their own person first.
        wrong: The share whose search says `match`, with another person first.
        pictures: Whether each of a few enrolled crops, sent as a picture, gets `match`.
    """

    people: int
    tracks: int
    labelled_tracks: int
    visits: Count
    precision: float
    recall: float
    right: float
    wrong: float
    pictures: list[bool]


def main(video_folder: Path, detector: Path) -> None:
    """Enrol each pair of recordings in VIDEO_FOLDER on a new server, with no labels."""
    print(
        "| Recordings | People | Tracks (labelled) | Visits | Precision | Recall "
        "| `match`, right | `match`, wrong | Own crops that match |\n" + "|---" * 9 + "|"
    )
    for name, views in PAIRS.items():
        got = measure(views, video_folder, detector)
        print(
            f"| {name} | {got.people} | {got.tracks} ({got.labelled_tracks}) "
            f"| {got.visits.likely} ({got.visits.low} to {got.visits.high}) "
            f"| {got.precision:.2f} | {got.recall:.2f} | {got.right:.0%} | {got.wrong:.0%} "
            f"| {sum(got.pictures)} of {len(got.pictures)} |",
            flush=True,
        )


def measure(views: Sequence[str], video_folder: Path, detector: Path) -> Figures:
    """Enrol one of `PAIRS` on the starter bundle, and score the server against the labels."""
    labels = {
        view: np.loadtxt(_LABELS / f"{view}.csv", int, delimiter=",", skiprows=1) for view in views
    }
    with TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        options = ["--url", server.url, "--detector", detector.resolve(), "--start", _START]
        for view in views:
            run = resight(
                "enrol", video_folder.resolve() / f"{view}.mp4", "--camera", view, *options
            )
            if run.returncode:
                raise RuntimeError(f"{view} was not enrolled:\n{run.stderr}")
        learn(server.client)
        settle(server.client)
        return _score(server.client, labels)


def _score(client: httpx.Client, labels: dict[str, Ints]) -> Figures:
    sightings = [Sighting(**each) for each in listed(client)]
    person = _people_of_tracks(sightings, labels)
    visits = [Visit(**each) for each in listed(client, "visits")]
    visit = {track.id: each.id for each in visits for track in each.tracks}
    same = {(a, b) for a, b in combinations(person, 2) if person[a] == person[b]}
    linked = {(a, b) for a, b in combinations(person, 2) if visit[a] == visit[b]}

    probes = {each.track_id: each.id for each in sightings}
    firsts = {track: _matched(client, probes[track]) for track in person}
    right = [person[track] == person[first] for track, first in firsts.items() if first in person]
    spread = np.linspace(0, len(sightings) - 1, _PICTURES, dtype=int)
    return Figures(
        people=len({each for rows in labels.values() for each in rows[:, 1]}),
        tracks=len(probes),
        labelled_tracks=len(person),
        visits=Flows(**client.get("/v1/flows").raise_for_status().json()).visits,
        precision=len(same & linked) / len(linked) if linked else 1,
        recall=len(same & linked) / len(same),
        right=right.count(True) / len(person),
        wrong=right.count(False) / len(person),
        pictures=[_picture_matches(client, sightings[at].id) for at in spread],
    )


def _people_of_tracks(sightings: list[Sighting], labels: dict[str, Ints]) -> dict[int, int]:
    """Map each track that has a labelled crop to the person whom most of its crops show."""
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for sighting in sightings:
        frame, *box = map(int, str(sighting.key).split("/")[1:6])
        if (person := _person_in(labels[sighting.camera], frame, box)) is not None:
            votes[sighting.track_id][person] += 1
    return {track: each.most_common(1)[0][0] for track, each in votes.items()}


def _person_in(rows: Ints, frame: int, box: list[int]) -> int | None:
    """Whose box, in their nearest labelled frame, overlaps this one most."""
    gaps = abs(rows[:, 0] - frame)
    near = rows[np.argsort(gaps, kind="stable")[: np.sum(gaps <= _NEAR_FRAMES)]]
    people, nearest = np.unique(near[:, 1], return_index=True)
    overlaps = overlaps_of(np.array([box], float), near[nearest, 2:].astype(float))[0]
    return int(people[overlaps.argmax()]) if overlaps.max(initial=0) >= _LEAST_IOU else None


def _matched(client: httpx.Client, sighting: int) -> int | None:
    """The track that comes first in a search by sighting, if the verdict is `match`."""
    reply = client.post("/v1/search", data={"sighting": sighting})
    answer = Answer(**reply.raise_for_status().json())
    return answer.fused.matches[0].sighting.track_id if answer.verdict == "match" else None


def _picture_matches(client: httpx.Client, sighting: int) -> bool:
    crop = client.get(f"/v1/sightings/{sighting}/crop").raise_for_status().content
    reply = client.post("/v1/search", files={"images": ("crop", crop)})
    return Answer(**reply.raise_for_status().json()).verdict == "match"


if __name__ == "__main__":
    typer.run(main)
