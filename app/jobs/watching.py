"""Comparing new tracks with every watch. How far each has looked is stored with its alerts."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from app.gallery import alert_rates
from app.gallery.gallery import Gallery, View
from app.gallery.tracks import Found, person_number, read_tracks
from app.gallery.watched import Embedded, Watched, prepare
from app.gallery.watches import close
from app.schemas import Action
from app.store import alerts, answers, audit, sightings, tracks, watches
from app.store.audit import Event
from app.store.database import Connection, Record
from models.arrays import Bools, Floats
from models.conditions import Condition

PERIOD = 0.5
"""Seconds between looks. Taking what has come meanwhile at once keeps the job cheap."""
LOOKS = (1, 3, 8)
"""A track that arrives piecemeal is tested as it reaches each of these numbers of sightings."""
LATER_LOOKS = 0.25
"""Each later test is another chance for a stranger, and gets only this share of the rate."""

_SIGHTINGS_AT_ONCE = 512
_FRESH_SECONDS = 10  # For so long, a watch may overlook its own person's or track's new crops.
_CHEAP_SECONDS, _REST = 0.05, 50  # Costlier counts of traffic serve 50 times as long as they took.


class _Test(NamedTuple):
    watch: int
    sighting: int
    share: float | None
    """None if the track carries the person's name."""


class Watching:
    """The job. It uses what the pipeline last published, and what it holds only saves work."""

    def __init__(self, gallery: Gallery, alerted: Callable[[], None]) -> None:
        self._gallery, self._alerted = gallery, alerted
        self._embedded: Embedded = {}
        self._watched: Watched | None = None
        self._subjects: object = None
        self._prepared_at = 0.0
        self._automatic: dict[int, alert_rates.Rate] = {}
        self._recount_at = 0.0

    def step(self) -> int:
        """Test some new tracks, and close the watches that are over."""
        now = datetime.now(UTC)
        with self._gallery.view() as view:
            running, last = watches.still_open(view.connection), sightings.last_id(view.connection)
        behind = [one.checked for one in running if one.checked < last]
        watched = self._prepare(view, running, fresh=bool(behind))
        if watched is None:
            return 0
        with self._gallery.view() as later:
            if later.matcher is not view.matcher:
                return 1
            connection = later.connection
            new = alerts.arrivals(connection, min(behind), _SIGHTINGS_AT_ONCE) if behind else []
            reached = new[-1].id if len(new) == _SIGHTINGS_AT_ONCE else last
            tests = []
            if ids := {one.track_id for one in new}:
                found = read_tracks(later, ids)
                members = tracks.members(connection, ids)
                over = _begun_too_late(connection, running, found, now)
                rates = self._rates(connection, running)
        if ids:
            allowed = rates[:, None] * _allowances(running, found, members, reached) * ~over
            shares = watched.shares(later.scorer, found.tracks)
            tests = _judge(running, shares, found, members, allowed)
        more = max(last - reached, 0)
        self._store(running, watched, tests, reached if behind else 0, None if more else now)
        return int(more)

    def _rates(self, connection: Connection, running: Sequence[Record]) -> Floats:
        automatic, began = [one for one in running if not one.false_alert_rate], time.monotonic()
        if began >= self._recount_at or any(one.id not in self._automatic for one in automatic):
            self._automatic = alert_rates.in_force(connection, automatic)
            took = time.monotonic() - began
            self._recount_at = began + _REST * took * (took > _CHEAP_SECONDS)
        return np.array([one.false_alert_rate or self._automatic[one.id].share for one in running])

    def _prepare(self, view: View, running: Sequence[Record], *, fresh: bool) -> Watched | None:
        """Nothing outlives its watch here."""
        matcher = view.matcher
        subjects = matcher.id, [(one.id, one.person, one.sighting, one.track_id) for one in running]
        stale = time.monotonic() > self._prepared_at + _FRESH_SECONDS
        if subjects != self._subjects or (fresh and stale):
            kept = {(matcher.id, one.id) for one in running}
            self._embedded = {key: one for key, one in self._embedded.items() if key in kept}
            self._watched = (
                prepare(self._gallery, view, running, self._embedded) if running else None
            )
            self._subjects, self._prepared_at = subjects, time.monotonic()
        return self._watched

    def _store(
        self,
        running: Sequence[Record],
        watched: Watched,
        tests: Sequence[_Test],
        reached: int,
        closing_at: datetime | None,
    ) -> None:
        gallery, obstacles = self._gallery, watched.obstacles()
        changed = {
            one.id: obstacles[one.id] for one in running if one.obstacle != obstacles[one.id]
        }
        over = {one.id for one in running if closing_at and one.until <= closing_at}
        if not (reached or changed or over):
            return
        with gallery.database.write() as connection:
            still = {one.id: one for one in watches.still_open(connection)}
            self._record(connection, _not_rejected(connection, still, tests))
            watches.advance(connection, [one.id for one in running], reached)
            if changed:
                watches.set_obstacles(connection, changed)
            for id in over & still.keys():
                close(gallery, connection, still[id], None)
        if tests:
            self._alerted()
        if over:
            gallery.database.scrub()

    def _record(self, connection: Connection, tests: Sequence[_Test]) -> None:
        now, hook = datetime.now(UTC), self._gallery.settings.webhook_url
        fields = {"created_at": now, "attempts": 0}
        fields |= {"delivery": "pending", "due": now} if hook else {}
        hits = [
            {"watch": watch, "sighting": sighting, "stranger_share": share, **fields}
            for watch, sighting, share in tests
        ]
        raised = defaultdict(list)
        for row in alerts.add(connection, hits):
            raised[f"watch:{row['watch']}"].append(row["sighting"])
        bundle = self._gallery.matcher.id
        if events := [Event(Action.ALERT, None, bundle, ids, w) for w, ids in raised.items()]:
            audit.append(connection, events)


def _not_rejected(
    connection: Connection, running: Mapping[int, Record], tests: Sequence[_Test]
) -> list[_Test]:
    """What running watches have found, less those whom an operator said are someone else."""
    hits = [one for one in tests if one.watch in running]
    labels = sightings.labels(connection, {one.sighting for one in hits}) if hits else {}
    ruled_out: dict[int, set[int | str]] = defaultdict(set)
    for watch in (running[id] for id in {one.watch for one in hits} if running[id].sighting):
        persons = [watch.carried] if watch.carried else []
        ruled_out[watch.id].update(*answers.ruled_out(connection, [watch.track_id], persons))
    return [one for one in hits if ruled_out[one.watch].isdisjoint(labels.get(one.sighting, ()))]


def _allowances(
    running: Sequence[Record],
    found: Found,
    members: Mapping[int, Sequence[int]],
    reached: int,
) -> Floats:
    """The (watches, tracks) share of its rate at which each pair is tested now, or else 0."""
    began, checked = np.array([(one.began, one.checked) for one in running]).T
    bounds = np.stack([began, checked, np.maximum(checked, reached)])
    automatic = np.array([one.false_alert_rate is None for one in running])
    # What an automatic watch has used after each number of looks. Together they use its rate.
    used = np.cumsum([0, 1, *[LATER_LOOKS] * len(LOOKS[1:])]) / (1 + LATER_LOOKS * len(LOOKS[1:]))
    allowed = np.zeros((len(running), len(found.ids)))
    for column, id in enumerate(found.ids.tolist()):
        earlier, *sizes = np.searchsorted(members[id], bounds, "right")
        before, after = np.searchsorted(LOOKS, sizes - earlier, "right")
        explicit = (after > before) * np.where(before, LATER_LOOKS, 1)
        allowed[:, column] = np.where(automatic, used[after] - used[before], explicit)
    return allowed


def _begun_too_late(
    connection: Connection, running: Sequence[Record], found: Found, now: datetime
) -> Bools:
    """A watch that ran out while the server was down still tests the tracks of its time."""
    late = np.zeros((len(running), len(found.ids)), bool)
    if over := [row for row, one in enumerate(running) if one.until <= now]:
        known = tracks.by_id(connection, found.ids.tolist())
        for row in over:
            late[row] = [known[id].first_seen >= running[row].until for id in found.ids.tolist()]
    return late


def _judge(
    running: Sequence[Record],
    shares: Floats,
    found: Found,
    members: Mapping[int, Sequence[int]],
    allowed: Floats,
) -> list[_Test]:
    """The pairs that carry the name or are within their allowed rate, in order of track."""
    new, named = found.tracks, np.zeros(shares.shape, bool)
    due = (allowed > 0) & (new.qualities != Condition.BLANK)
    for row, one in enumerate(running):
        if one.cameras:
            due[row] &= np.isin(new.cameras, one.cameras)
        if one.person:
            named[row] = new.people == person_number(one.person)
        elif one.track_id:
            due[row] &= found.ids != one.track_id
    return [
        _Test(
            running[row].id,
            members[found.ids[column]][-1],
            None if named[row, column] else float(shares[row, column]),
        )
        for column, row in np.argwhere((due & (named | (shares <= allowed))).T)
    ]
