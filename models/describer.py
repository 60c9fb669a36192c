"""From crops to features: the part of a bundle that no site's labels change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from models.crops import Batch, Crop
from models.embedding import Features
from models.features.embedder import Embedder
from models.features.network import Network
from models.methods import METHODS


@dataclass(frozen=True)
class Describer:
    network: Network
    embedders: Mapping[str, Embedder] = field(default_factory=dict)
    """The user's own networks, by the name of the method that each makes."""

    @property
    def methods(self) -> list[str]:
        return [*METHODS, *self.embedders]

    def __call__(self, crops: Sequence[Crop], methods: Iterable[str] | None = None) -> Features:
        """Return the features that some methods read, or all, on the calling thread."""
        batch = crops if isinstance(crops, Batch) else Batch(crops)
        features: Features = {}
        for name in methods or self.methods:
            if name in self.embedders:
                features[own_feature(name)] = self.embedders[name](crops)
            else:
                features |= METHODS[name].describe(batch, self.network)
        return features


def own_feature(method: str) -> str:
    """What the output of a user's network is called among the features."""
    return f"own:{method}"
