"""Linking one camera's boxes into tracks of one person each.

A box's place, size and looks give the log odds that it continues a track, and the best assignment
of all boxes is taken. A link stands only if every assignment without it is far less likely, since
two tracks of one person do less harm than one track of two. Colours settle most links. Where people
have crossed or hidden one another, a re-identification network must agree with them.

The numbers here were chosen on the recordings that `benchmarks/tracking.py` calls tuned.
"""

from collections.abc import Iterable
from functools import cache
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from app.clients.video.appearance import Background, Embed, Look, crop_of
from app.clients.video.frames import Frame
from app.clients.video.regions import Regions
from app.clients.video.selection import Step, View, covered, promises
from models.arrays import Bools, Floats
from models.crops import Box
from models.detector import CONFIDENT, Found

# Standard deviations in body heights: of a box's centre, of a newcomer's speed, who may be
# running, of what a second does to a speed, and of a box's height.
_PLACE, _SPEED, _TURNING, _SIZE = 0.06, 2, 0.18, 0.12
_AXES = np.array([1, 2])  # A step towards the camera moves a box less than a step across.
_FREEDOM = 6  # Errors follow Student's t, since a box jumps when its person is partly hidden.

# Log odds.
_PRIOR = 3  # For a box just where a track was expected.
_MOST_FOR_LOOKS = 4  # People dress alike.
_MOST_FOR_WAITING = 2.5  # A low frame rate alone is no reason to doubt.
_SURE, _PLAIN = 2, 4  # The lead that a link needs; and that which spares it the network.
_ALIKE, _PER_ODDS = 0.19, 0.025  # The cosine distance that says nothing, and each unit's worth.

# Shares of a box that others cover.
_ALONE, _CLEAR, _HIDDEN = 0.1, 0.25, 0.4

# Seconds for which a track is unseen.
_AWAY = 0.5  # Then its return is put to the network.
_BRIEFLY = 1.1  # Until then it may be in another's box. Frames further apart are a time-lapse.
_LOST = 4  # Then it ends.

_LEAST_VIEWS, _STANDS_OUT = 2, 0.25  # Views in which this share differs from the background.
_LEAST_MOVE, _FAR = 0.15, 0.6  # Body heights.


class _Track:
    """A Kalman filter of a box's centre at constant velocity, and what its person looks like.

    It has no number until it has moved, which a poster never does. A tripod's box may wander, so
    what does not stand out from the background must move far.

    Attributes:
        resumes: Whether it began where a person was lost. Then it need only stay there.
    """

    def __init__(self, box: Floats, now: float, *, resumes: bool) -> None:
        self.resumes, self.promise = resumes, 0.0
        self.first_box = self.box = box
        self.began = self.seen = now
        self.look = Look()
        self.views, self.alone, self.number = 0, True, ""
        self._height = box[3] - box[1]
        self._state = np.array([_centre(box), [0, 0]])
        self._spread = np.diag([_PLACE**2, _SPEED**2])

    def expected(self, now: float) -> Floats:
        state, _ = self._predict(now)
        return np.asarray(self.box + np.tile(state[0] - _centre(self.box), 2))

    def odds(self, boxes: Floats, now: float, in_view: bool) -> Floats:
        """The log odds that each of (n, 4) boxes continues it, by place and size alone."""
        state, spread = self._predict(now)
        variance = spread[0, 0] + _PLACE**2
        astray = (((_centre(boxes) - state[0]) * _AXES / self._height) ** 2).sum(1) / variance
        growth = (np.log((boxes[:, 3] - boxes[:, 1]) / self._height) / _SIZE) ** 2
        vague = np.log(variance / _PLACE**2)
        if in_view and now - self.seen < 2 * _BRIEFLY:
            vague = min(vague, _MOST_FOR_WAITING)
        errors = np.log1p(astray / _FREEDOM) + np.log1p(growth / _FREEDOM)
        return np.asarray(_PRIOR - vague - (_FREEDOM / 2 + 1) * errors)

    def move(self, box: Floats, now: float) -> None:
        state, spread = self._predict(now)
        gain = spread[:, :1] / (spread[0, 0] + _PLACE**2)
        self._state = state + gain * (_centre(box) - state[0])
        self._spread = spread - gain * spread[0]
        self._height = (self._height + box[3] - box[1]) / 2
        self.box, self.seen = box, now

    def moved(self) -> float:
        """How far, in heights. Both sides count, as a box shrinks when someone passes in front."""
        shift = abs(self.box - self.first_box).reshape(2, 2).min(0)
        return float(shift.max() / self._height)

    def _predict(self, now: float) -> tuple[Floats, Floats]:
        t = now - self.seen
        step = np.array([[1, t], [0, 1]])
        noise = _TURNING**2 * np.array([[t**3 / 3, t**2 / 2], [t**2 / 2, t]])
        return step @ self._state, step @ self._spread @ step.T + noise


class _Scene:
    """One frame's boxes.

    Attributes:
        shown: The share of each that stands out from the background.
        shared: The share of each that other boxes cover, leaving out weak ones that are weaker.
        behind: The share that nearer ones cover. Nearer feet are lower.
        wanted: Whether each lies outside the ignored regions.
    """

    def __init__(self, frame: Frame, found: Found, background: Background, ignored: Regions):
        self.pixels, self.now = frame.pixels(), frame.seconds
        height, width, _ = self.pixels.shape
        boxes = np.clip(found.boxes, 0, [width, height, width, height]).round()
        real = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 4
        self.boxes, self.scores = boxes, scores = boxes[real], found.scores[real]
        self.colours, self.shown = background.describe(self.pixels, boxes)
        shares = covered(boxes, boxes) * ((scores >= CONFIDENT) | (scores > scores[:, None]))
        np.fill_diagonal(shares, 0)
        self.shared = shares.sum(1)
        self.behind = (shares * (boxes[:, 3] >= boxes[:, None, 3])).sum(1)
        self.wanted = ~ignored.ignores(boxes, width, height)
        whole = promises(boxes, width, height) * self.shown
        self.promises = whole * (scores * np.maximum(1 - self.shared, 0.3)) ** 2


class Tracker:
    """One camera's tracks, numbered from 1. The same frames always give the same tracks.

    Attributes:
        embed: The network. Without one, colours decide alone.
    """

    def __init__(self, embed: Embed | None = None) -> None:
        self.embed = embed
        self._tracks: list[_Track] = []
        self._background = Background()
        self._numbers = count(1)
        self._found: Found | None = None
        self._before, self._slow_steps = -np.inf, -1

    def update(self, frame: Frame, found: Found | None, ignored: Regions = Regions()) -> Step:
        """Take a frame's detections, or None if nothing has moved since the last."""
        now = frame.seconds
        self._slow_steps = self._slow_steps + 1 if now - self._before > _BRIEFLY else 0
        ended = self.end(now)
        if found is None and any(each.number and each.seen < self._before for each in self._tracks):
            found = self._found  # Whoever was lost may be in a box that has had no track yet.
        if found is None:
            still = [track for track in self._tracks if track.seen == self._before]
            for track in still:
                track.move(track.box, now)
            views = self._views(still)
        else:
            self._found = found
            views = self._follow(_Scene(frame, found, self._background, ignored))
        self._before = now
        spans = {each.number: (each.began, each.seen) for each in self._tracks if each.number}
        return Step(frame, views, ended, spans)

    def end(self, now: float = np.inf) -> list[str]:
        """End the tracks that have long been unseen, by default all, and return their numbers."""
        ended = [track for track in self._tracks if now - track.seen > _LOST]
        self._tracks = [track for track in self._tracks if track not in ended]
        return [track.number for track in ended if track.number]

    def _follow(self, scene: _Scene) -> list[View]:
        # Tracks with a number choose first, so that a person who was lost can be taken back.
        known = [track for track in self._tracks if track.number]
        links = self._link(scene, known, scene.wanted, self.embed)
        free = scene.wanted & ~np.isin(np.arange(len(scene.boxes)), list(links))
        links |= self._link(scene, [each for each in self._tracks if not each.number], free, None)
        # One without a number gets no second chance, or it would put its successor in doubt.
        self._tracks = [each for each in self._tracks if each.number or each in links.values()]
        lost = [track for track in known if track not in links.values()]
        hidden = [each.expected(scene.now) for each in lost if scene.now - each.seen < _BRIEFLY]
        holds_two = _holding(scene.boxes, hidden)
        resumes = _holding(scene.boxes, [each.box for each in lost])
        seen = []
        for at in np.flatnonzero(scene.wanted).tolist():
            confident = scene.scores[at] >= CONFIDENT and not holds_two[at]
            if track := links.get(at):
                track.move(scene.boxes[at], scene.now)
            elif confident and scene.behind[at] < _HIDDEN:
                track = _Track(scene.boxes[at], scene.now, resumes=resumes[at])
                self._tracks.append(track)
            else:
                continue
            track.alone = scene.shared[at] < _ALONE and not holds_two[at]
            if confident and (scene.shared[at] < _CLEAR or not track.number):
                track.look.learn(scene.colours[at], crop_of(scene.pixels, track.box))
                track.views += scene.shown[at] > _STANDS_OUT
            typical = (scene.colours[at] @ track.look.colours) ** 4
            track.promise = 0 if holds_two[at] else float(scene.promises[at] * typical)
            if not holds_two[at]:
                seen.append(track)
        return self._views(seen)

    def _views(self, tracks: list[_Track]) -> list[View]:
        """Number those that have turned out to be people."""
        for track in tracks:
            if not track.number and track.promise and self._is_person(track):
                track.number = str(next(self._numbers))
        return [
            View(each.number, Box(*each.box.astype(int).tolist()), each.promise)
            for each in tracks
            if each.number
        ]

    def _is_person(self, track: _Track) -> bool:
        """In a time-lapse, nobody can be seen to move. One long step is only a gap."""
        if self._slow_steps > 1 or (track.resumes and track.seen - track.began > _BRIEFLY):
            return track.views > 0
        return track.moved() > (_LEAST_MOVE if track.views >= _LEAST_VIEWS else _FAR)

    def _link(
        self, scene: _Scene, tracks: list[_Track], free: Bools, embed: Embed | None
    ) -> dict[int, _Track]:
        """Match the rows of free boxes to tracks, leaving out what is in doubt."""
        if not tracks or not free.any():
            return {}
        now = scene.now
        places = [each.odds(scene.boxes, now, each.seen == self._before) for each in tracks]
        fit = np.where(free, places + np.log(scene.scores), -np.inf).T
        unlike = 1 - scene.colours @ np.array([each.look.colours for each in tracks]).T
        odds = fit + _odds_of(unlike)
        leads = assign(odds)
        if embed:
            doubtful = [
                (row, column)
                for (row, column), lead in leads.items()
                if lead < _PLAIN
                or now - tracks[column].seen > _AWAY
                or (scene.shared[row] < _ALONE and not tracks[column].alone)
            ]
            vector = cache(lambda row: embed(crop_of(scene.pixels, scene.boxes[row])))
            for row, column in _with_rivals(doubtful, odds):
                apart = 1 - vector(row) @ tracks[column].look.vector(embed)
                odds[row, column] = min(odds[row, column], fit[row, column] + _odds_of(apart))
            leads = assign(odds) if doubtful else leads
        return {row: tracks[column] for (row, column), lead in leads.items() if lead >= _SURE}


def assign(odds: Floats) -> dict[tuple[int, int], float]:
    """Give each pair of the best assignment, and its lead over the best assignment without it.

    A row or column that is left alone counts 0.
    """
    gains = np.maximum(odds, 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    total, leads = gains[rows, columns].sum(), {}
    for pair in zip(rows.tolist(), columns.tolist(), strict=True):
        if gain := gains[pair]:
            gains[pair] = 0
            leads[pair] = total - gains[linear_sum_assignment(gains, maximize=True)].sum()
            gains[pair] = gain
    return leads


def _with_rivals(pairs: Iterable[tuple[int, int]], odds: Floats) -> list[list[int]]:
    """Add to some pairs those of the same row or column whose odds come near theirs."""
    chosen = np.zeros(odds.shape, bool)
    for row, column in pairs:
        near = odds > max(odds[row, column] - _PLAIN, 0)
        chosen[row] |= near[row]
        chosen[:, column] |= near[:, column]
    return list(np.argwhere(chosen).tolist())


def _odds_of(distances: Floats) -> Floats:
    return np.asarray(np.minimum((_ALIKE - distances) / _PER_ODDS, _MOST_FOR_LOOKS))


def _holding(boxes: Floats, others: list[Floats]) -> Bools:
    """Whether each of (n, 4) boxes covers much of one of the others."""
    return np.asarray(covered(np.reshape(others, (-1, 4)), boxes).max(0, initial=0) > _HIDDEN)


def _centre(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2
