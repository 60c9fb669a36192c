"""Keeping the cameras' statistics up to date with the gallery. Each server has its own."""

import threading
from dataclasses import replace
from typing import NamedTuple

from app.gallery.corrections import Corrections
from app.gallery.vectors import Vectors
from app.store import cameras, sightings
from app.store.database import Database
from app.store.selection import Selection
from models.adaptation import CROWD, Adaptation, CameraMode, Statistics, summarise
from models.parallel import parallel_map
from models.ranking import EXHAUSTIVE
from models.site.population import Population
from models.site.scorer import Scorer

SMALL = 2 * EXHAUSTIVE
"""A gallery of up to this many sightings is often ranked whole, so it is kept corrected."""
_UNCORRECTED = -50.0  # A mark that no statistics have.


class _Summary(NamedTuple):
    state: cameras.State
    sample: set[int]
    crowd: int
    statistics: Statistics


class Summaries:
    """Summarises a camera mode again only when its sample has changed."""

    def __init__(self, database: Database, vectors: Vectors, *, adapting: bool) -> None:
        self._database, self._bundle, self._read = database, vectors.bundle, vectors.read
        self._adapting, self._updating = adapting, threading.Lock()
        self._states: dict[CameraMode, cameras.State] = {}
        self._summaries: dict[CameraMode, _Summary] = {}
        nobody = Scorer(Population.empty(self._bundle))
        self.latest = Corrections(Adaptation(self._bundle, {}), {}, nobody)
        """They have no site until they are published."""

    def update(self) -> Corrections:
        """The statistics as the gallery is now."""
        with self._updating:
            with self._database.read() as connection:
                states = cameras.states(connection)
            if states != self._states:
                self.latest, self._states = self._learn(states), states
            return self.latest

    def _learn(self, states: dict[CameraMode, cameras.State]) -> Corrections:
        old = self.latest
        if not self._adapting:  # A shared index may hold rows that were corrected while it was on.
            return replace(old, marks=dict.fromkeys(states, _UNCORRECTED))
        turnovers = {mode: state.turnover for mode, state in states.items()}
        # This changes only when the number of camera modes doubles.
        crowd = -(-CROWD // 2 ** max(len(turnovers).bit_length() - 1, 0))
        modes = list(turnovers)
        found = parallel_map(lambda mode: self._summary(mode, states[mode], crowd), modes)
        summaries = {mode: one for mode, one in zip(modes, found, strict=True) if one}
        adaptation = old.adaptation
        if _samples(summaries) != _samples(self._summaries):
            adaptation = Adaptation(self._bundle, {m: s.statistics for m, s in summaries.items()})
        # Every camera's correction depends on the others' too, through the crowd of strangers.
        shared = sum(turnovers.values()) / max(len(turnovers), 1)
        marks = {mode: own + shared for mode, own in turnovers.items()}
        new = Corrections(adaptation, marks, old.scorer)
        with self._database.read() as connection:
            if len(ids := sightings.ids(connection, Selection(), SMALL + 1)) <= SMALL:
                new = replace(new, corrected=new.correct(self._read(connection, ids)))
        self._summaries = summaries
        return new

    def _summary(self, mode: CameraMode, state: cameras.State, crowd: int) -> _Summary | None:
        old = self._summaries.get(mode)
        if old and (old.state, old.crowd) == (state, crowd):
            return old
        with self._database.read() as connection:
            sample = set(cameras.sample(connection, mode))
            if old and (old.sample, old.crowd) == (sample, crowd):
                return old._replace(state=state)
            stored = self._read(connection, sample)
        if not len(stored.ids):
            return None
        return _Summary(state, sample, crowd, summarise(self._bundle, stored.embeddings, crowd))


def _samples(summaries: dict[CameraMode, _Summary]) -> dict[CameraMode, object]:
    return {mode: (one.sample, one.crowd) for mode, one in summaries.items()}
