"""All that a search applies to stored vectors. Each server keeps its own camera statistics."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.gallery.vectors import Vectors
from app.store import cameras, sightings
from app.store.database import Database, Marks
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.adaptation import CROWD, Adaptation, CameraMode, Statistics, summarise
from models.embedding import Embeddings, join, take
from models.parallel import batches, parallel_map
from models.ranking import EXHAUSTIVE
from models.site.scorer import Scorer

SMALL = 2 * EXHAUSTIVE
"""A gallery of up to this many sightings is often ranked whole, so it is kept corrected."""


@dataclass(frozen=True)
class Corrections:
    """A request takes one and keeps to it. It may lag a moment behind the gallery."""

    adaptation: Adaptation
    marks: Marks
    scorer: Scorer
    """Knows who is who, with camera statistics of its own."""
    corrected: Stored | None = None
    """The vectors of a small gallery."""
    version: int = 0
    """Of the stored site."""

    def correct(self, stored: Stored) -> Stored:
        """Take each row's camera out of it."""
        raw, modes = stored.embeddings, stored.modes
        if len(modes) <= 256:
            return stored._replace(embeddings=self.adaptation.correct(raw, modes))
        parts = parallel_map(
            lambda rows: self.adaptation.correct({n: e[rows] for n, e in raw.items()}, modes[rows]),
            batches(len(modes), 256),
        )
        return stored._replace(embeddings=join(parts))

    def of_sightings(self, stored: Stored) -> Embeddings:
        """The same for sightings in order of id. Those that are kept corrected are only copied."""
        kept = self.corrected
        if kept is None or not len(rows := np.flatnonzero(np.isin(kept.ids, stored.ids))):
            return self.correct(stored).embeddings
        known = kept.embeddings if len(rows) == len(kept.ids) else take(kept.embeddings, rows)
        if len(rows) == len(stored.ids):
            return known
        later = stored.only(np.arange(len(rows), len(stored.ids)))
        return join([known, self.correct(later).embeddings])


class _Summary(NamedTuple):
    state: cameras.State
    sample: set[int]
    crowd: int
    statistics: Statistics


class CorrectionsLearner:
    """Summarises a camera mode again only when its sample has changed."""

    def __init__(self, database: Database, vectors: Vectors) -> None:
        self._database, self._bundle, self._read = database, vectors.bundle, vectors.read
        self._summaries: dict[CameraMode, _Summary] = {}

    def learn(self, old: Corrections) -> Corrections:
        """The statistics as the gallery is now: the old ones if nothing has changed."""
        with self._database.read() as connection:
            states = cameras.states(connection)
        if states == {mode: one.state for mode, one in self._summaries.items()}:
            return old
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
