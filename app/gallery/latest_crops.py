"""Unlabelled crops to learn from, copied into memory so that no file outlives an erasure."""

from app.gallery.examples import Example
from app.schemas import Action
from app.store import audit, bundles, cameras, sightings, tracks
from app.store.audit import Event
from app.store.database import Database
from app.store.selection import Cursor, Selection
from models.conditions import Condition

_SPREAD = 3  # The second of so many evenly spaced crops is from the middle of its track.


def read_latest(database: Database, most: int) -> list[Example]:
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
    if active and examples:
        with database.write() as connection:
            audit.append(connection, [Event(Action.EXPORT, None, active, [e.id for e in examples])])
    return examples
