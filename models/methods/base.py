"""What every method is: a feature, and metrics that turn it into one short vector."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from models.arrays import Floats, Ints, squared_distances
from models.crops import Batch
from models.embedding import Codes, Embedding, Features
from models.features.network import Network
from models.metric import Metric


class Method:
    """The vector is the metrics' outputs end to end, so their squared distances add up."""

    code_size = 0

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics = list(metrics)
        self.vector_metrics = self.metrics

    @cached_property
    def dimensions(self) -> int:
        return sum(metric.dimensions for metric in self.vector_metrics)

    @property
    def spans(self) -> list[slice]:
        """Where each of `vector_metrics` lies in the vector."""
        ends = accumulate((metric.dimensions for metric in self.vector_metrics), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    def embed(self, features: Features, views: Ints) -> Embedding:
        vectors = [metric(features[metric.feature], views) for metric in self.vector_metrics]
        stored = np.hstack(vectors).astype(np.float16)  # So that storing a vector changes nothing.
        return Embedding(stored.astype(np.float32), np.empty((len(views), 0), np.int8))

    def normalise(self, vectors: Floats) -> Floats:
        """Give each metric's part the length that it has in an embedding."""
        starts, sizes, lengths = self._parts
        found = np.sqrt(np.add.reduceat(vectors * vectors, starts, axis=-1))
        return np.asarray(vectors * np.repeat(lengths / np.maximum(found, 1e-12), sizes, axis=-1))

    @cached_property
    def _parts(self) -> tuple[list[int], list[int], Floats]:
        sizes = [metric.dimensions for metric in self.vector_metrics]
        lengths = np.sqrt([metric.weight for metric in self.vector_metrics], dtype=np.float32)
        return [span.start for span in self.spans], sizes, lengths

    def centre_codes(self, codes: Codes, rows: Ints, mean: Floats, out: Codes) -> None:
        """Write some rows of the codes to the same rows of `out`, less their camera's mean."""
        out[rows] = codes[rows]

    def distances(self, probes: Embedding, gallery: Embedding) -> Floats:
        """Return the exact (probes, gallery) distances."""
        return squared_distances(probes.vectors.astype(float), gallery.vectors.astype(float))


class BuiltIn(Method, ABC):
    """A method that brings its own features, unlike one that reads a user's network."""

    name: ClassVar[str]
    file: ClassVar[str | None] = None
    """The network that it runs."""
    light: ClassVar[bool] = True
    """Whether `--light` keeps it."""

    @staticmethod
    @abstractmethod
    def describe(crops: Batch, networks: Mapping[str, Network]) -> Features:
        """Return the features that this method's metrics read."""
