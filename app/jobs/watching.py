"""Comparing new tracks with every watch. How far each has looked is stored with its alerts."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.tracks import Found, person_number, read_tracks
from app.gallery.watched import Embedded, Watched, coverage, prepare
from app.gallery.watches import close, end
from app.limits import ENDED_WATCH_DAYS
from app.schemas import Action
from app.store import alerts, audit, sightings, tracks, watches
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

_SIGHTINGS_AT_ONCE, _PAIRS_AT_ONCE = 512, 2000
_FRESH_SECONDS = 10  # For so long, a watch may overlook its own person's or track's new crops.


class _Test(NamedTuple):
    watch: int
    sighting: int
    share: float | None
    """NaN if it cannot be judged yet, and None if the track carries the person's name."""


class Watching:
    """The job. What it holds in memory only saves work."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._embedded: Embedded = {}
        self._watched: Watched | None = None
        self._subjects: object = None
        self._adaptation: object = None
        self._prepared_at = 0.0

    def step(self) -> int:
        """Test some new tracks and some that were put off, and close the watches that are over."""
        now = datetime.now(UTC)
        with self._gallery.view() as view:
            running, last = watches.still_open(view.connection), sightings.last_id(view.connection)
        behind = [one.checked for one in running if one.checked < last]
        watched = self._prepare(view, running, fresh=bool(behind))
        if watched is None:
            return 0
        calibration = coverage(watched.site.calibration)
        with self._gallery.view() as later:
            if later.matcher is not view.matcher:
                return 1
            connection = later.connection
            new = alerts.arrivals(connection, min(behind), _SIGHTINGS_AT_ONCE) if behind else []
            again = alerts.to_judge_again(connection, calibration, _PAIRS_AT_ONCE)
            # A watch that began since then has seen nothing yet, and is left for the next step.
            again = [one for one in again if running and one.watch <= running[-1].id]
            reached = new[-1].id if len(new) == _SIGHTINGS_AT_ONCE else last
            tests = []
            if ids := {one.track_id for one in (*new, *again)}:
                found = read_tracks(view._replace(connection=connection), ids)
                members = tracks.members(connection, ids)
                over = _begun_too_late(connection, running, found, now)
        if ids:
            allowed = _allowances(running, found, members, reached, again) * ~over
            tests = _judge(running, watched, found, members, allowed)
        more = max(last - reached, 0) + (len(again) == _PAIRS_AT_ONCE)
        self._store(running, watched, tests, again, reached if behind else 0, None if more else now)
        return int(more)

    def _prepare(self, view: View, running: Sequence[Record], *, fresh: bool) -> Watched | None:
        """Both sides of a comparison must be corrected alike. Nothing outlives its watch here."""
        _, matcher, corrections = view
        own = [(one.id, one.person, one.sighting, one.track_id) for one in running]
        subjects = matcher.id, corrections.version, own
        stale = corrections.adaptation is not self._adaptation or (
            time.monotonic() > self._prepared_at + _FRESH_SECONDS
        )
        if subjects != self._subjects or (fresh and stale):
            kept = {(matcher.id, one.id) for one in running}
            self._embedded = {key: one for key, one in self._embedded.items() if key in kept}
            self._watched = (
                prepare(self._gallery, view, running, self._embedded) if running else None
            )
            self._subjects, self._adaptation = subjects, corrections.adaptation
            self._prepared_at = time.monotonic()
        return self._watched

    def _store(
        self,
        running: Sequence[Record],
        watched: Watched,
        tests: Sequence[_Test],
        again: Sequence[Record],
        reached: int,
        closing_at: datetime | None,
    ) -> None:
        gallery, obstacles = self._gallery, watched.obstacles()
        changed = {
            one.id: obstacles[one.id] for one in running if one.obstacle != obstacles[one.id]
        }
        over = {one.id for one in running if closing_at and one.until <= closing_at}
        if not (reached or again or changed or over):
            return
        with gallery.database.write() as connection:
            still = {one.id: one for one in watches.still_open(connection)}
            alerts.take_up(connection, [one.id for one in again if one.watch in still])
            calibration = coverage(watched.site.calibration)
            self._record(connection, [one for one in tests if one.watch in still], calibration)
            watches.advance(connection, [one.id for one in running], reached)
            if changed:
                watches.set_obstacles(connection, changed)
            for id in over & still.keys():
                close(gallery, connection, still[id], None)
        if over:
            gallery.database.scrub()

    def _record(self, connection: Connection, tests: Sequence[_Test], calibration: int) -> None:
        now, hook = datetime.now(UTC), self._gallery.settings.webhook_url
        fields = {"created_at": now, "attempts": 0}
        fields |= {"delivery": "pending", "due": now} if hook else {}
        hits, unknown = [], []
        for watch, sighting, share in tests:
            pair = {"watch": watch, "sighting": sighting}
            if share is not None and np.isnan(share):
                unknown.append(pair | {"calibration": calibration})
            else:
                hits.append({**pair, **fields, "stranger_share": share})
        raised = defaultdict(list)
        for row in alerts.add(connection, hits):
            raised[f"watch:{row['watch']}"].append(row["sighting"])
        alerts.put_off(connection, unknown)
        bundle = self._gallery.matcher.id
        if events := [Event(Action.ALERT, None, bundle, ids, w) for w, ids in raised.items()]:
            audit.append(connection, events)


def forget(gallery: Gallery) -> int:
    """Delete the watches that ended long ago, with their alerts."""
    with gallery.database.read() as connection:
        old = watches.ended_before(connection, datetime.now(UTC) - timedelta(days=ENDED_WATCH_DAYS))
    if old:
        end(gallery, old[0], None, admin=True, erase=True)
    return len(old)


def _allowances(
    running: Sequence[Record],
    found: Found,
    members: Mapping[int, Sequence[int]],
    reached: int,
    again: Sequence[Record],
) -> Floats:
    """The (watches, tracks) share of its rate at which each pair is tested now, or else 0."""
    began, checked = np.array([(one.began, one.checked) for one in running]).T
    bounds = np.stack([began, checked, np.maximum(checked, reached)])
    allowed = np.zeros((len(running), len(found.ids)))
    for column, id in enumerate(found.ids.tolist()):
        earlier, *sizes = np.searchsorted(members[id], bounds, "right")
        before, after = np.searchsorted(LOOKS, sizes - earlier, "right")
        allowed[:, column] = (after > before) * np.where(before, LATER_LOOKS, 1)
    rows = {one.id: row for row, one in enumerate(running)}
    columns = {id: column for column, id in enumerate(found.ids.tolist())}
    for one in again:
        if one.watch in rows and one.track_id in columns:
            allowed[rows[one.watch], columns[one.track_id]] = 1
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
    watched: Watched,
    found: Found,
    members: Mapping[int, Sequence[int]],
    allowed: Floats,
) -> list[_Test]:
    """The pairs that alert, and those that cannot be judged, in order of track."""
    new, shares = found.tracks, watched.shares(found.tracks)
    named = np.zeros(shares.shape, bool)
    due = (allowed > 0) & (new.qualities != Condition.BLANK)
    for row, one in enumerate(running):
        if one.cameras:
            due[row] &= np.isin(new.cameras, one.cameras)
        if one.person:
            named[row] = new.people == person_number(one.person)
        elif one.track_id:
            due[row] &= found.ids != one.track_id
    rates = np.array([one.false_alert_rate for one in running])[:, None] * allowed
    return [
        _Test(
            running[row].id,
            members[found.ids[column]][-1],
            None if named[row, column] else float(shares[row, column]),
        )
        for column, row in np.argwhere((due & (named | ~(shares > rates))).T)
    ]
