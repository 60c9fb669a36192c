"""Where in some recordings crops have been taken, so that another import can tell who is new."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, select

from app.schemas import Footage, FootageCrop
from app.store.erasures import key_digest, source_digest
from app.store.tables import doubtful_sources, erased_keys, erased_tracks, sightings, tracks


def of_sources(
    connection: Connection, camera: str, sources: Collection[str], since: datetime | None
) -> Footage:
    """What any camera holds or has lost of some files. No label that was set later is told."""
    digests, own = {source_digest(one): one for one in sources}, sightings.c
    live = (
        select(*own["key", "track_id", "camera", "track", "relabelled"], tracks.c.recording)
        .join_from(sightings, tracks, tracks.c.id == own.track_id)
        .where(own.source.in_(sources))
    )
    crops = []
    for row in connection.execute(live.order_by(own.id)):
        ours = row.camera == camera
        told = (
            {"track": row.track, "recording": row.recording} if ours and not row.relabelled else {}
        )
        crops.append(
            FootageCrop(key=row.key, track_id=row.track_id, own=ours, erased=False, **told)
        )
    for row in connection.execute(select(erased_keys).where(erased_keys.c.source.in_(digests))):
        key = digests[row.source] + row.place
        ours = row.digest == key_digest(camera, key)
        crops.append(
            FootageCrop(
                key=key, track_id=row.track_id, own=ours, erased=True, expired=row.captured_at
            )
        )
    doubtful = select(doubtful_sources).where(doubtful_sources.c.source.in_(digests))
    spans = select(*erased_tracks.c["first_seen", "last_seen"]).where(erased_tracks.c.unplaced)
    return Footage(
        crops=crops,
        doubtful=[digests[one] for one in connection.scalars(doubtful)],
        spans=[*map(tuple, connection.execute(spans.where(erased_tracks.c.last_seen >= since)))]
        if since
        else [],
    )
