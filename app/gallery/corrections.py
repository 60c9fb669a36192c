"""The published state: all that a search applies to stored vectors."""

from dataclasses import dataclass

import numpy as np

from app.store.database import Marks
from app.store.embeddings import Stored
from models.adaptation import Adaptation
from models.embedding import Embeddings, join, take
from models.parallel import batches, parallel_map
from models.site.scorer import Scorer


@dataclass(frozen=True)
class Corrections:
    """A request takes one and keeps to it. The pipeline publishes the next."""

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
            lambda rows: self.adaptation.correct(take(raw, rows), modes[rows]),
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
