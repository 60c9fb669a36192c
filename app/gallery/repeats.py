"""The caller's keys, which make an enrolment safe to repeat."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from app.errors import KeyConflictError, KeyErasedError
from app.gallery.records import Entry, Sighting
from app.gallery.sql import erased_keys, sightings
from models.crops import decode


def already_enrolled(
    connection: Connection, camera: str, entries: Sequence[Entry]
) -> dict[int, Sighting]:
    """Map the position of each entry that repeats an earlier enrolment to its sighting.

    Raises:
        KeyErasedError: A key's sighting was deleted, and must not come back.
        KeyConflictError: A key came with another crop before.
    """
    positions = {entry.key: position for position, entry in enumerate(entries) if entry.key}
    if not positions:
        return {}
    if erased := erased_keys.among(connection, camera, positions):
        raise KeyErasedError("these keys' sightings were deleted and cannot return", erased)
    earlier = sightings.by_key(connection, camera, positions)
    files = sightings.files(connection, [sighting.id for sighting in earlier.values()])
    repeats = {key: position for key, position in positions.items() if key in earlier}
    if conflicts := [
        key
        for key, position in repeats.items()
        if not np.array_equal(entries[position].picture.crop, decode(files[earlier[key].id]))
    ]:
        raise KeyConflictError("these keys were first sent with different images", conflicts)
    return {position: earlier[key] for key, position in repeats.items()}
