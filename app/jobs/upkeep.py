"""The jobs that keep what is derived from the gallery up to date, and the list of all jobs."""

from app.gallery.gallery import Gallery
from app.gallery.vectors import crops
from app.jobs import learning, linking, training, watching, webhook
from app.jobs.retention import expire
from app.jobs.runner import Job, Jobs
from app.jobs.switch import advance
from app.store import embeddings, evidence, sightings, sites
from models.conditions import quality

_POOLED_AT_ONCE, _REPAIRED_AT_ONCE, _JUDGED_AT_ONCE = 100, 64, 256


def all_jobs(gallery: Gallery) -> Jobs:
    """Every job of a server, yet to be started. A change to the gallery wakes `statistics`."""
    pooling = _Pooling(gallery)
    poll = 1 if gallery.database.shared else 60  # Nothing wakes a replica for the others' changes.
    jobs = Jobs(
        gallery.database,
        [
            Job("switch", lambda: advance(gallery), once=False, period=poll),
            Job("retention", lambda: expire(gallery)),
            Job("statistics", lambda: _learn(gallery), once=False, period=poll, patience=15),
            Job("index", lambda: gallery.matcher.reindex(), after="statistics", patience=5),
            Job("pooling", pooling.step, after="switch"),
            Job("quality", lambda: _judge_crops(gallery)),
            Job("learning", lambda: learning.step(gallery), after="index", period=1, in_lulls=True),
            Job("training", lambda: training.step(gallery), period=5),
            Job("watching", watching.Watching(gallery).step, period=watching.PERIOD),
            Job("webhook", webhook.Webhook(gallery).step, after="watching", period=1),
            Job("old watches", lambda: watching.forget(gallery), period=3600),
            Job(
                "linking", linking.Linking(gallery).step, after="learning", period=1, in_lulls=True
            ),
            Job("repair", lambda: _repair(gallery), once=False, period=1),
            Job("audit", gallery.log.flush, once=False, period=0.2),
        ],
        gallery.closing,
    )
    gallery.changed = lambda: jobs.changed("statistics")
    return jobs


def _learn(gallery: Gallery) -> int:
    gallery.adopt_active_bundle()
    gallery.matcher.learn()
    return 0


class _Pooling:
    """After a migration or a switch, tracks lack vectors. Until then, each read pools its own."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._matcher = gallery, gallery.matcher
        self._after: int | None = 0

    def step(self) -> int:
        if self._matcher is not self._gallery.matcher:
            self._matcher, self._after = self._gallery.matcher, 0
        if self._after is None:
            return 0
        with self._gallery.view() as (connection, matcher, _):
            ids = embeddings.unpooled(connection, matcher.id, self._after, _POOLED_AT_ONCE)
        if ids:
            with self._gallery.change() as (connection, matcher, _):
                matcher.vectors.pool(connection, ids)
        self._after = ids[-1] if ids else None
        return len(ids)


def _judge_crops(gallery: Gallery) -> int:
    """Give a quality to some of the sightings that an earlier release stored."""
    with gallery.view() as (connection, matcher, _):
        if not (ids := evidence.without_quality(connection, _JUDGED_AT_ONCE)):
            return 0
        kept, found = crops(connection, ids), sightings.by_id(connection, ids)
    qualities = {id: str(one.condition) for id, one in found.items()}
    if kept:
        conditions = [found[id].condition for id in kept]
        parts = matcher.bundle.describer.parts([*kept.values()])
        qualities.update(zip(kept, map(quality, kept.values(), conditions, parts), strict=True))
    with gallery.database.write() as connection:
        evidence.set_qualities(connection, qualities)
        sites.note_edit(connection)
    return len(ids)


def _repair(gallery: Gallery) -> int:
    """Store anew the embeddings that reads found damaged, and their tracks' vectors."""
    matcher = gallery.matcher
    if some := sorted(matcher.vectors.unpooled.copy())[:_POOLED_AT_ONCE]:
        with gallery.change() as (connection, current, _):
            current.vectors.pool(connection, some)
        matcher.vectors.unpooled.difference_update(some)
        return 1 + len(matcher.vectors.unpooled)
    if not (ids := sorted(matcher.vectors.damaged.copy())[:_REPAIRED_AT_ONCE]):
        return 0
    with gallery.database.read() as connection:
        kept, found = crops(connection, ids), sightings.by_id(connection, ids)
    if kept:
        embedded = matcher.bundle.embed([*kept.values()], [found[id].camera for id in kept])
        with gallery.change() as (connection, current, _):
            matcher.vectors.shelf.replace(connection, [*kept], embedded)
            current.vectors.pool(connection, {found[id].track_id for id in kept})
    matcher.vectors.damaged.difference_update(ids)
    return len(matcher.vectors.damaged)
