"""A data set's crops as the service would hold them: embedded, and corrected for their cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from models.adaptation import SAMPLE, Adaptation, CameraMode, summarise
from models.arrays import Floats, Ints, hash_order
from models.bundle import Bundle
from models.conditions import condition, quality
from models.embedding import Embeddings, distances, join, take
from models.parallel import batches, parallel_map
from models.site.tracks import Names, Tracks
from offline.corpus import Corpus
from offline.datasets import Split

SEARCHED_TOGETHER = 32
Adapting = Literal["on", "empty-camera", "off"]
"""The probes' cameras hold the probes as unlabelled sightings; hold nothing; or nothing adapts."""


@dataclass(frozen=True)
class Sightings:
    """Some crops, with all that a gallery would store of them, and who they truly are."""

    stored: Embeddings
    modes: list[CameraMode]
    qualities: Names
    times: Floats
    people: Ints

    def __getitem__(self, rows: Ints) -> "Sightings":
        modes = [self.modes[row] for row in rows]
        rest = self.qualities[rows], self.times[rows], self.people[rows]
        return Sightings(take(self.stored, rows), modes, *rest)

    @cached_property
    def raw(self) -> Tracks:
        """Each as an unlabelled track of its own."""
        untimed = Tracks.untimed(self.stored, self.modes, self.qualities.tolist())
        return replace(untimed, first=self.times, last=self.times)


class Enrolled(NamedTuple):
    """A gallery followed by its probes, as raw tracks and corrected for a ranking."""

    raw: Tracks
    tracks: Tracks
    gallery: Ints
    probes: Ints
    held: int
    """How many of the rows the service holds, and so learns from."""

    @classmethod
    def of(cls, bundle: Bundle, raw: Tracks, size: int, probes: int, held: int) -> "Enrolled":
        """The first `size` rows are the gallery, and the last so many are the probes."""
        adaptation, rows = adapt(bundle, raw.embeddings, raw.modes[:held]), np.arange(len(raw))
        tracks = raw.looking(adaptation.correct(raw.embeddings, raw.modes))
        return cls(raw, tracks, rows[:size], rows[len(raw) - probes :], held)

    @property
    def sides(self) -> tuple[Embeddings, Embeddings]:
        """The corrected embeddings of the probes, and of the gallery."""
        corrected, size = self.tracks.embeddings, len(self.gallery)
        return take(corrected, slice(size, None)), take(corrected, slice(size))


def embed_rows(corpus: Corpus, bundle: Bundle, rows: Ints, *, same_site: bool) -> Embeddings:
    """Embed a batch at a time. Another site's cameras are unknown, whatever they are called."""
    views = bundle.views([corpus.dataset.samples[r].camera if same_site else None for r in rows])

    def run(batch: slice) -> Embeddings:
        return bundle.embed_features(corpus.describe(rows[batch], bundle.describer), views[batch])

    return join(corpus.in_batches("Embedding", run, len(rows)))


def read_sightings(
    corpus: Corpus, bundle: Bundle, rows: Ints, *, same_site: bool, times: Floats | None = None
) -> Sightings:
    """Embed some rows. `times` has one for every row of the data set."""

    def qualities(batch: slice) -> list[str]:
        crops = corpus.crops(rows[batch])
        return [*map(quality, crops, map(condition, crops), bundle.describer.parts(crops).tolist())]

    stored = embed_rows(corpus, bundle, rows, same_site=same_site)
    kinds = np.concatenate(parallel_map(qualities, batches(len(rows))))
    when = np.full(len(rows), np.nan) if times is None else times[rows]
    return Sightings(stored, _modes(corpus, rows), kinds, when, corpus.dataset.people[rows])


def distances_among(
    corpus: Corpus, bundle: Bundle, rows: Ints, stored: Embeddings
) -> dict[str, Floats]:
    """Each method's distances between every two of the rows, adapted to their cameras."""
    modes = _modes(corpus, rows)
    corrected = adapt(bundle, stored, modes).correct(stored, modes)
    return all_distances(corrected, corrected)


def all_distances(probes: Embeddings, gallery: Embeddings) -> dict[str, Floats]:
    """What `distances` gives, for any number of probes and on every core."""
    whole: dict[str, Floats] = {
        name: np.empty((len(one), len(gallery[name])), np.float32) for name, one in probes.items()
    }

    def fill(batch: slice) -> None:
        for name, rows in distances(take(probes, batch), gallery).items():
            whole[name][batch] = rows

    parallel_map(fill, batches(len(next(iter(probes.values()))), SEARCHED_TOGETHER))
    return whole


def _modes(corpus: Corpus, rows: Ints) -> list[CameraMode]:
    samples = corpus.dataset.samples
    return [CameraMode.of(samples[row].camera, corpus.conditions[row]) for row in rows]


def enrol_split(bundle: Bundle, sightings: Sightings, split: Split, adapting: Adapting) -> Enrolled:
    """Enrol the sightings of a split's gallery and then of its probes, given in that order."""
    size, count = len(split.gallery), len(sightings.modes)
    if adapting == "empty-camera":
        unknown = [mode._replace(camera=None) for mode in sightings.modes[size:]]
        sightings = replace(sightings, modes=sightings.modes[:size] + unknown)
    held = {"on": count, "empty-camera": size, "off": 0}[adapting]
    return Enrolled.of(bundle, sightings.raw, size, count - size, held)


def adapt(bundle: Bundle, stored: Embeddings, modes: Sequence[CameraMode]) -> Adaptation:
    """What a new gallery learns from the first rows, enrolled in order, one for each mode."""
    members: dict[CameraMode, list[int]] = {}
    for row in np.argsort(hash_order(1 + np.arange(len(modes)))).tolist():
        members.setdefault(modes[row], []).append(row)
    samples = {mode: take(stored, sorted(rows[:SAMPLE])) for mode, rows in members.items()}
    return Adaptation(bundle, {mode: summarise(bundle, one) for mode, one in samples.items()})
