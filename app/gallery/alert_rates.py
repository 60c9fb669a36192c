"""The share of strangers that a watch may take for its subject."""

from collections.abc import Sequence
from typing import NamedTuple

from app.store import traffic
from app.store.database import Connection, Record

ALERTS_PER_DAY, HIGHEST_RATE = 1, 0.05
"""A watch with no rate of its own allows so many false alerts, but never a higher rate."""


class Rate(NamedTuple):
    """A watch's rate as things stand, and the false alerts that it gives."""

    share: float
    per_day: float


def in_force(connection: Connection, watches: Sequence[Record]) -> dict[int, Rate]:
    """Each watch's own rate, or else the one that its cameras' traffic allows."""
    named = {camera for one in watches for camera in one.cameras}
    paces = traffic.by_camera(connection, named if all(one.cameras for one in watches) else None)

    def rate(watch: Record) -> Rate:
        chances = sum(paces[one].chances for one in watch.cameras or paces if one in paces)
        share = watch.false_alert_rate or min(HIGHEST_RATE, ALERTS_PER_DAY / (chances or 1))
        return Rate(share, share * chances)

    return {one.id: rate(one) for one in watches}
