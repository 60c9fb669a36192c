"""Reading a shortlist's embeddings, correcting them, and measuring the probe against them.

Every search of a small gallery has the same shortlist, so the last one's embeddings are kept.
A sighting's never change, and its corrected ones last as long as the adaptation does.
"""

from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

from app.gallery.gallery import View
from app.gallery.sql import embeddings, sightings
from app.gallery.sql.embeddings import Embedded
from app.search.probe import Probe, corrected
from models.adaptation import Adaptation
from models.arrays import Floats
from models.bundle import Bundle
from models.embedding import Embeddings
from models.parallel import parallel_map
from models.ranking import EXHAUSTIVE


class Shortlist(NamedTuple):
    """The sightings that a search scores exactly."""

    stored: Embedded
    corrected: Embeddings
    """By the methods that have been scored."""


_last: WeakKeyDictionary[Adaptation, tuple[set[int], Shortlist]] = WeakKeyDictionary()


def fetch(view: View, adaptation: Adaptation, ids: Collection[int]) -> Shortlist:
    """Those of the sightings that exist. Their labels are always read afresh."""
    last_ids, last = _last.get(adaptation, (None, None))
    if last and last_ids == set(ids):
        records = sightings.records(view.connection, ids)
        if len(records) == len(last_ids):
            return Shortlist(last.stored._replace(records=records), last.corrected)
    stored, done = embeddings.read(view.connection, view.matcher.layout, ids), Embeddings()
    if len(ids) <= EXHAUSTIVE:
        found = {record.id for record in stored.records}
        _last[adaptation] = found, Shortlist(stored._replace(records=()), done)
    return Shortlist(stored, done)


def score(bundle: Bundle, probe: Probe, shortlist: Shortlist) -> dict[str, Floats]:
    """Correct the shortlist, and return the probe's distances to it. Methods share the cores."""
    ours = probe.corrected()

    def distances(method: str) -> Floats:
        if method not in shortlist.corrected:
            shortlist.corrected.update(corrected(probe.adaptation, shortlist.stored, [method]))
        return bundle.distances({method: ours[method]}, shortlist.corrected)[method]

    return dict(zip(ours, parallel_map(distances, ours), strict=True))
