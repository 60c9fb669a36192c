"""What a gallery has to learn from, copied into memory so that no file outlives an erasure."""

from collections import defaultdict
from typing import NamedTuple

from app.errors import ConflictError, GalleryError
from app.schemas import Action
from app.store import audit, bundles, cameras, persons, sightings, tracks, trainings
from app.store.audit import Event
from app.store.database import Connection, Database
from app.store.selection import Cursor, Selection
from app.store.tracks import spread
from models.adaptation import SAMPLE
from models.conditions import Condition
from models.manifest import Source

_SPREAD = 3  # The second of so many evenly spaced crops is from the middle of its track.
MOST = 2400
"""The most labelled crops that are read, which is as many as training takes."""
PER_VIEW = 4
"""The most crops of one person in one camera."""
MAX_BYSTANDERS = 1024


class Example(NamedTuple):
    id: int
    camera: str
    subject: str
    """Equal for crops that are known to show one person."""
    file: bytes


class Reading(NamedTuple):
    """The sightings that a training has read."""

    learned: set[int]
    others: set[int]
    logged: int
    """The audit log's last entry at that time."""

    def check(self, connection: Connection) -> None:
        """Stop the training if one of them has been deleted. An expiry leaves it alone."""
        deleted = set().union(*audit.touched(connection, Action.DELETE, self.logged))
        if deleted & (self.learned | self.others):
            raise ConflictError("a sighting that it had read has been deleted; train again")

    def finish(self, connection: Connection, source: Source | None) -> None:
        """Check once more, and write the record that a new bundle's source names."""
        self.check(connection)
        if source and source.record:
            trainings.note_learned(connection, source.record, self.learned)


class Examples(NamedTuple):
    people: list[Example]
    bystanders: list[Example]
    """The samples from which the service adapts to the people's cameras."""
    bundle: dict[str, bytes]
    """The files of the bundle in use."""
    reviewed: float
    """The share of the people who owe their label to Review."""
    known: dict[str, set[str]]
    """The subjects in the record of each earlier training."""
    reading: Reading


def read_examples(database: Database, most: int = MOST, key: str | None = None) -> Examples:
    """Read at most `most` labelled crops, with the rest, and log that as an export."""
    with database.read() as connection:
        active = bundles.roles(connection).active
        if active is None or not (labelled := _people(connection, most)):
            raise GalleryError("no sighting has a person yet; confirm some pairs in Review first")
        people = _load(connection, labelled)
        reviewed = set(map(_subject, persons.reviewed(connection)))
        learned = trainings.learned_persons(connection)
        others = _load(connection, _bystanders(connection, {one.camera for one in people}))
        examples = Examples(
            people,
            others,
            bundles.files(connection, active),
            len(labelled.keys() & reviewed) / len(labelled),
            {record: set(map(_subject, own)) for record, own in learned.items()},
            Reading({s.id for s in people}, {s.id for s in others}, audit.latest(connection)),
        )
    _log_export(database, key, active, examples.reading)
    return examples


def _subject(person: str) -> str:
    return f"person {person}"


def _people(connection: Connection, most: int) -> dict[str, list[int]]:
    """People whom several cameras saw come first, and among those the latest to appear."""
    views: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for id, person, camera in sightings.labelled(connection):
        views[person][camera].append(id)
    paired = sum(len(own) for own in views.values() if len(own) > 1)
    each = min(max(most // max(paired, 1), 1), PER_VIEW)
    chosen = {}
    latest_first = list(views)[::-1]
    for person in sorted(latest_first, key=lambda person: len(views[person]) == 1):
        ids = [id for view in views[person].values() for id in spread(view, each)]
        if (most := most - len(ids)) < 0:
            break
        chosen[_subject(person)] = ids
    return chosen


def _bystanders(connection: Connection, names: set[str]) -> dict[str, list[int]]:
    wanted = [mode for mode in cameras.states(connection) if mode.camera in names]
    each = min(SAMPLE, MAX_BYSTANDERS // len(wanted))
    ids = (id for mode in wanted for id in cameras.sample(connection, mode)[:each])
    return {f"sighting {id}": [id] for id in ids}


def _load(connection: Connection, subjects: dict[str, list[int]]) -> list[Example]:
    subject = {id: name for name, ids in subjects.items() for id in ids}
    files = sightings.files(connection, subject.keys())
    records = sightings.by_id(connection, subject.keys()).values()
    return [Example(one.id, one.camera, subject[one.id], files[one.id]) for one in records]


def read_latest(database: Database, most: int) -> tuple[list[Example], Reading]:
    """Read a crop of each camera's latest tracks, and log that as an export.

    Unlike a random sample, the latest often show one person in two cameras.
    """
    with database.read() as connection:
        names, ids = list(cameras.sizes(connection)), list[int]()
        for name in names:
            cursor = Cursor(0, -(-most // len(names)), newest_first=True)
            latest = tracks.page(connection, Selection([name]), cursor, many=True)
            members = tracks.members(connection, [track.id for track in latest], _SPREAD)
            ids += [own[len(own) // 2] for own in members.values()]
        files, active = sightings.files(connection, ids), bundles.roles(connection).active
        examples = [
            Example(id, one.camera, "", files[id])
            for id, one in sorted(sightings.by_id(connection, ids).items())
            if one.condition is not Condition.BLANK
        ]
        reading = Reading({one.id for one in examples}, set(), audit.latest(connection))
    if active and examples:
        _log_export(database, None, active, reading)
    return examples, reading


def _log_export(database: Database, key: str | None, bundle: str, reading: Reading) -> None:
    ids = sorted(reading.learned | reading.others)
    with database.write() as connection:
        audit.append(connection, [Event(Action.EXPORT, key, bundle, ids)])
