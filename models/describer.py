"""From crops to features: the part of a bundle that no site's labels change."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from models.arrays import Ints
from models.crops import Batch, Crop
from models.embedding import Features
from models.features import framing
from models.features.embedder import Embedder
from models.features.network import CPU, Network
from models.methods import METHODS
from models.methods.base import Networks

NETWORKS = (*(method.file for method in METHODS.values() if method.file), framing.NETWORK)
FILES = (*NETWORKS, framing.SHIFTS)
"""What `resight train-network` can make. A bundle has those that its methods need."""


@dataclass(frozen=True)
class Describer:
    files: Mapping[str, bytes]
    networks: Networks
    framer: framing.Framing | None
    embedders: Mapping[str, Embedder] = field(default_factory=dict)
    """The user's own networks, by the name of the method that each makes."""
    only: Collection[str] | None = None
    """The methods to describe for, if not all that the files allow."""

    @classmethod
    def open(cls, files: Mapping[str, bytes], provider: str = CPU) -> "Describer":
        """Load those of FILES that are among the files."""
        own = {name: files[name] for name in FILES if name in files}
        networks = {name: Network(own[name], provider) for name in NETWORKS if name in own}
        shifts = own.get(framing.SHIFTS)
        framer = framing.Framing(networks[framing.NETWORK], shifts) if shifts else None
        return cls(own, networks, framer)

    @property
    def methods(self) -> list[str]:
        ready = [name for name, method in METHODS.items() if method.file in (None, *self.files)]
        return [one for one in (*ready, *self.embedders) if self.only is None or one in self.only]

    def has_network(self, method: str) -> bool:
        return method in self.embedders or METHODS[method].file is not None

    def parts(self, crops: Sequence[Crop]) -> Ints:
        """Say which of `framing.PARTS` each crop shows. 0 is a whole person."""
        return self.framer.parts(crops) if self.framer else np.zeros(len(crops), int)

    def batch(self, crops: Sequence[Crop]) -> Batch:
        """Make crops ready for any number of methods."""
        parts = self.parts(crops)
        return Batch(map(framing.pad, crops, parts.tolist()), parts)

    def __call__(self, crops: Sequence[Crop], methods: Iterable[str] | None = None) -> Features:
        """Return the features that some methods read, or all, on the calling thread."""
        batch = crops if isinstance(crops, Batch) else self.batch(crops)
        features: Features = {}
        for name in methods or self.methods:
            if name in self.embedders:
                features[own_feature(name)] = self.embedders[name](batch)
            else:
                features |= METHODS[name].describe(batch, self.networks)
        if self.framer and batch.parts.any():
            self.framer.complete(features, batch.parts)
        return features


def own_feature(method: str) -> str:
    """What the output of a user's network is called among the features."""
    return f"own:{method}"
