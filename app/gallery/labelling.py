"""Labelling many sightings at once: a track, a person, or whatever passes some filters."""

from collections.abc import Mapping

from app.errors import ConflictError, NotFoundError
from app.gallery.gallery import Gallery
from app.gallery.records import Selection
from app.gallery.sql import sightings
from models.parallel import batches

LABELLED_AT_ONCE = 10_000
"""More take several transactions, so that enrolment goes on between them."""


def label(
    gallery: Gallery, selection: Selection, labels: Mapping[str, str | None], key: str | None
) -> None:
    """Set or clear labels of the selected sightings. There must be at least one."""
    with gallery.database.read() as connection:
        ids = sightings.ids(connection, selection)
    if not ids:
        raise NotFoundError(f"there is no sighting with {selection}")
    if labels:
        for some in batches(len(ids), LABELLED_AT_ONCE):
            gallery.label(ids[some], labels, key)


def rename(gallery: Gallery, old: str, new: str, merge: bool, key: str | None) -> None:
    """Give a person another name. Two persons become one only if that is asked for."""
    with gallery.database.read() as connection:
        both = all(sightings.ids(connection, Selection(person=name), 1) for name in (old, new))
    if both and old != new and not merge:
        raise ConflictError(f"there is already a person {new!r}; to join the two, ask to merge")
    label(gallery, Selection(person=old), {"person": new}, key)
