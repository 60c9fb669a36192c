"""Everything that a gallery has taught, as it is stored."""

import json
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import compress

import numpy as np
import safetensors.numpy

from models.arrays import Ints
from models.bundle import Bundle
from models.fusion.base import subset_rows
from models.site.refinement import Refinement
from models.site.strangers import Strangers
from models.site.tracks import Weights
from models.site.walks import NO_WALKS, Walks

_WALK_ARRAYS = ("links", "tables", "usual", "crowds")


@dataclass(frozen=True)
class Site:
    """Sums and fits over many tracks. It holds no vector, time or name of any one of them."""

    walks: Walks
    refinement: Refinement
    strangers: dict[str, Strangers]
    """By `subset` of the methods."""
    voters: Ints
    """(2, n) the tracks of its `Population`, and who each is."""
    people: dict[str, int] = field(default_factory=dict)
    """About how many it has met, by the commonest quality of their tracks."""
    people_per_track: dict[str, float] = field(default_factory=dict)
    """In each camera and, under "", in all together. It and the next serve to estimate counts."""
    track_lengths: dict[str, float] = field(default_factory=dict)
    """The mean number of sightings in each camera's tracks."""

    def only(self, cameras: Collection[str]) -> "Site":
        """The same, with no word of any other camera."""
        shares, lengths = (
            {name: one for name, one in each.items() if name in cameras or not name}
            for each in (self.people_per_track, self.track_lengths)
        )
        walks = self.walks.only(cameras)
        return replace(self, walks=walks, people_per_track=shares, track_lengths=lengths)

    def to_bytes(self) -> bytes:
        """Return a safetensors file, whose `text` array is JSON."""
        refinement = self.refinement
        text = {
            "cameras": self.walks.cameras.tolist(),
            "refinement": [list(refinement.maps), refinement.pairs, refinement.gain],
            "strangers": {methods: astuple(one) for methods, one in self.strangers.items()},
            "counts": [self.people, self.people_per_track, self.track_lengths],
        }
        arrays = {f"walks/{name}": getattr(self.walks, name) for name in _WALK_ARRAYS}
        arrays |= {f"maps/{name}": matrix for name, matrix in refinement.maps.items()}
        arrays |= {
            "voters": self.voters,
            "text": np.frombuffer(json.dumps(text).encode(), np.uint8),
        }
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Site":
        arrays = safetensors.numpy.load(data)
        text = json.loads(arrays["text"].tobytes())
        walks = Walks(np.array(text["cameras"], str), *(arrays[f"walks/{n}"] for n in _WALK_ARRAYS))
        mapped, pairs, gain = text["refinement"]
        refinement = Refinement({name: arrays[f"maps/{name}"] for name in mapped}, pairs, gain)
        strangers = {
            methods: Strangers(tuple(means), *rest)
            for methods, (means, *rest) in text["strangers"].items()
        }
        return cls(walks, refinement, strangers, arrays["voters"], *text["counts"])


UNLEARNED = Site(NO_WALKS, Refinement({}), {}, np.empty((2, 0), int))


def subset(methods: Collection[str]) -> str:
    return "+".join(sorted(methods))


def fusion_weights(bundle: Bundle, methods: Sequence[str] | None = None) -> Weights:
    """The default fusion's weights for some of a bundle's methods, or for all."""
    names = bundle.select(methods)
    return dict(zip(names, bundle.shares(names).tolist(), strict=True))


def every_subset(bundle: Bundle) -> list[Weights]:
    chosen = subset_rows(len(bundle.methods))[1:]
    return [fusion_weights(bundle, list(compress(bundle.methods, row))) for row in chosen]
