"""What every method is: a feature, and metrics that turn it into one short vector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from models.arrays import Floats, Ints, squared_distances
from models.crops import Crop
from models.embedding import Embedding, Features
from models.features.network import Network
from models.metric import Metric


class Method(ABC):
    """The vector is the metrics' outputs end to end, so their squared distances add up."""

    name: ClassVar[str]
    code_size = 0

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics = list(metrics)
        self.vector_metrics = self.metrics

    @property
    def dimensions(self) -> int:
        return sum(metric.dimensions for metric in self.vector_metrics)

    @staticmethod
    @abstractmethod
    def describe(crops: Sequence[Crop], network: Network) -> Features:
        """Return the features that this method's metrics read."""

    def embed(self, features: Features, views: Ints) -> Embedding:
        vectors = [metric(features[metric.feature], views) for metric in self.vector_metrics]
        stored = np.hstack(vectors).astype(np.float16)  # So that storing a vector changes nothing.
        return Embedding(stored.astype(np.float32), np.empty((len(views), 0), np.int8))

    def distances(self, probes: Embedding, gallery: Embedding) -> Floats:
        """Return the exact (probes, gallery) distances."""
        return squared_distances(probes.vectors.astype(float), gallery.vectors.astype(float))
