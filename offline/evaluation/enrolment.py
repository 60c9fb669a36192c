"""A split's crops as the service would hold them: embedded, and corrected for their cameras."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from models.adaptation import SAMPLE, Adaptation, CameraMode, summarise
from models.arrays import Ints
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import Embeddings, join, take
from models.hash_order import hash_order
from models.parallel import batches, parallel_map
from offline.corpus import Corpus
from offline.datasets import Split

Adapting = Literal["on", "empty-camera", "off"]
"""The probes' cameras hold the probes as unlabelled sightings; hold nothing; or nothing adapts."""


class Side(NamedTuple):
    """The probes, or the gallery."""

    stored: Embeddings
    corrected: Embeddings
    conditions: list[Condition]


def embed_rows(corpus: Corpus, bundle: Bundle, rows: Ints, *, same_site: bool) -> Embeddings:
    """Embed a batch at a time. Another site's cameras are unknown, whatever they are called."""
    views = bundle.views([corpus.dataset.samples[r].camera if same_site else None for r in rows])
    task = corpus.progress.add_task("Embedding", total=len(rows))

    def run(batch: slice) -> Embeddings:
        features = corpus.describe(rows[batch], bundle.describer)
        corpus.progress.advance(task, len(rows[batch]))
        return bundle.embed_features(features, views[batch])

    embeddings = join(parallel_map(run, batches(len(rows))))
    corpus.progress.remove_task(task)
    return embeddings


def enrol_split(
    corpus: Corpus, bundle: Bundle, split: Split, *, same_site: bool, adapting: Adapting
) -> tuple[Side, Side]:
    """Return the probes and the gallery, had the gallery been enrolled and then the probes."""
    rows, size = np.concatenate([split.gallery, split.probes]), len(split.gallery)
    stored = embed_rows(corpus, bundle, rows, same_site=same_site)
    conditions = [corpus.conditions[row] for row in rows]
    cameras: list[str | None] = [corpus.dataset.samples[row].camera for row in rows]
    if adapting == "empty-camera":
        cameras[size:] = [None] * len(split.probes)
    scenes = list(map(CameraMode.of, cameras, conditions))
    enrolled = {"on": len(rows), "empty-camera": size, "off": 0}[adapting]
    corrected = adapt(bundle, stored, scenes[:enrolled]).correct(stored, scenes)

    def side(part: slice) -> Side:
        return Side(take(stored, part), take(corrected, part), conditions[part])

    return side(slice(size, None)), side(slice(size))


def adapt(bundle: Bundle, stored: Embeddings, scenes: Sequence[CameraMode]) -> Adaptation:
    """What a new gallery learns from the first rows, enrolled in order, one for each scene."""
    members: dict[CameraMode, list[int]] = {}
    for row in np.argsort(hash_order(1 + np.arange(len(scenes)))).tolist():
        members.setdefault(scenes[row], []).append(row)
    samples = {scene: take(stored, sorted(rows[:SAMPLE])) for scene, rows in members.items()}
    return Adaptation(bundle, {scene: summarise(bundle, one) for scene, one in samples.items()})
