"""All that the service asks of a source of nearest neighbours.

A source only proposes ids. It may be a change ahead of a search's transaction, which decides
what exists, but it is never behind an acknowledged change.
"""

from collections.abc import Collection, Mapping
from typing import Protocol

from sqlalchemy import Connection

from app.gallery.records import Window
from models.adaptation import CameraMode, Lookup
from models.arrays import Ints


class Eligible(Protocol):
    """The sightings that pass one search's filters."""

    @property
    def scenes(self) -> Collection[CameraMode]:
        """The scenes that they are in, or one of no camera if the source has levelled them."""

    def ids(self, most: int) -> list[int] | None:
        """All of them, or None if there are more than `most`."""

    def nearest(self, method: str, lookups: Mapping[CameraMode, Lookup], depth: int) -> Ints:
        """The (probe crops, at most depth) ids of the nearest, given a lookup for each scene."""


class Neighbours(Protocol):
    """One bundle's stored vectors. Any number of threads may search while one makes changes."""

    def __len__(self) -> int:
        """How many sightings can be found."""

    def eligible(self, connection: Connection, window: Window, excluded: Ints) -> Eligible:
        """The sightings in the window, less the excluded."""

    def stage(self, connection: Connection) -> None:
        """Add to a transaction that has stored vectors whatever must be committed with them."""

    def advance(self, connection: Connection) -> bool:
        """Take in some of the vectors stored since the last call. Say whether more may remain."""

    def remove(self, connection: Connection, ids: Ints) -> None:
        """Forget sightings whose deletion has been committed."""
