"""What every method is: a feature, and metrics that turn it into one short vector."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from models.arrays import Floats, Ints
from models.crops import Batch
from models.embedding import Embedding, Features
from models.features.network import Network
from models.metric import Metric

Networks = Mapping[str, Network]
"""By file."""


class Method:
    """The vector is the metrics' outputs end to end, so their squared distances add up."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics = list(metrics)
        self._sizes = [metric.dimensions for metric in metrics]
        self._lengths = np.sqrt([metric.squared_length for metric in metrics], dtype=np.float32)
        self.dimensions = sum(self._sizes)
        self.squared_length = sum(metric.squared_length for metric in metrics)
        self.spans = [slice(*pair) for pair in pairwise(accumulate(self._sizes, initial=0))]
        """Where each metric lies in the vector."""

    def embed(self, features: Features, views: Ints) -> Embedding:
        vectors = [metric(features[metric.feature], views) for metric in self.metrics]
        stored = np.hstack(vectors).astype(np.float16)  # So that storing a vector changes nothing.
        return Embedding(stored.astype(np.float32))

    def normalise(self, vectors: Floats) -> Floats:
        """Give each metric's part the length that it has in an embedding."""
        starts = [span.start for span in self.spans]
        found = np.sqrt(np.add.reduceat(vectors * vectors, starts, axis=-1))
        factors = self._lengths / np.maximum(found, 1e-12)
        return np.asarray(vectors * np.repeat(factors, self._sizes, axis=-1))


class BuiltIn(Method, ABC):
    """A method that brings its own features, unlike one that reads a user's network."""

    name: ClassVar[str]
    file: ClassVar[str | None] = None
    """The network that it runs."""
    light: ClassVar[bool] = True
    """Whether `--light` keeps it."""

    @staticmethod
    @abstractmethod
    def describe(crops: Batch, networks: Networks) -> Features:
        """Return the features that this method's metrics read."""
