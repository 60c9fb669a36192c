"""Everything that a gallery teaches, learned at once from a bounded sample of its tracks."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import safetensors.numpy

from models.arrays import Bools, Floats, Ints, hash_order
from models.bundle import Bundle
from models.fusion.base import subset_rows
from models.site.calibration import Calibration, learn_calibration
from models.site.refinement import Refinement, learn_refinement
from models.site.tracks import Tracks, Weights
from models.site.walks import NO_WALKS, Walks, learn_walks, mutual_matches

SAMPLE = 20_000
"""The most tracks that a site is learned from."""
_RUN = 2500
_ENOUGH_UNSEEN = 100
_WALK_ARRAYS = ("links", "tables", "usual", "crowds")


@dataclass(frozen=True)
class Site:
    """Sums and fits over many tracks. It holds no vector, time or name of any one of them."""

    walks: Walks
    refinement: Refinement
    calibration: Calibration
    """Of refined vectors."""
    track_lengths: dict[str, float] = field(default_factory=dict)
    """The mean number of sightings in each camera's tracks, for whoever must estimate a count."""

    def bonus(self, probe: Tracks, gallery: Tracks, weights: Weights) -> Floats:
        """Return what travel time takes off each (probe, gallery) distance of the default fusion.

        A gap that makes a match e times likelier is worth the distance over which strangers become
        e times rarer. So the weight is fitted to the site and the methods, and needs no label.
        """
        return self.calibration.scale(weights) * self.walks.evidence(probe, gallery)

    def only(self, cameras: Collection[str]) -> "Site":
        """The same, with no word of any other camera."""
        lengths = {name: one for name, one in self.track_lengths.items() if name in cameras}
        return replace(self, walks=self.walks.only(cameras), track_lengths=lengths)

    def to_bytes(self) -> bytes:
        """Return a safetensors file, whose `text` array is JSON."""
        refinement, calibration = self.refinement, self.calibration
        text = {
            "cameras": self.walks.cameras.tolist(),
            "refinement": [list(refinement.maps), refinement.pairs, refinement.gain],
            "strata": {methods: list(own) for methods, own in calibration.tables.items()},
            "people": calibration.people,
            "cautious": calibration.cautious,
            "track_lengths": self.track_lengths,
        }
        arrays = {f"walks/{name}": getattr(self.walks, name) for name in _WALK_ARRAYS}
        arrays |= {f"maps/{name}": matrix for name, matrix in refinement.maps.items()}
        arrays |= {
            f"tables/{m}": np.array([*own.values()]) for m, own in calibration.tables.items()
        }
        arrays["text"] = np.frombuffer(json.dumps(text).encode(), np.uint8)
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Site":
        arrays = safetensors.numpy.load(data)
        text = json.loads(arrays["text"].tobytes())
        walks = Walks(np.array(text["cameras"], str), *(arrays[f"walks/{n}"] for n in _WALK_ARRAYS))
        mapped, pairs, gain = text["refinement"]
        refinement = Refinement({name: arrays[f"maps/{name}"] for name in mapped}, pairs, gain)
        tables = {
            methods: dict(zip(strata, arrays[f"tables/{methods}"], strict=True))
            for methods, strata in text["strata"].items()
        }
        calibration = Calibration(tables, text["people"], text["cautious"])
        return cls(walks, refinement, calibration, text["track_lengths"])


UNLEARNED = Site(NO_WALKS, Refinement({}), Calibration({}, {}))


def learn_site(
    tracks: Tracks,
    subsets: Sequence[Weights],
    memorised: Bools | None = None,
    *,
    refine: bool = True,
) -> Site:
    """Learn from the tracks that `choose_sample` picks, corrected but not refined.

    Args:
        subsets: The sets of methods that searches may use, ending with all of them.
        memorised: Which tracks the bundle was trained on.
    """
    weights, refinement = subsets[-1], Refinement({})
    walks = learn_walks(tracks, mutual_matches(tracks, weights))
    if refine and (walks or tracks.people.max(initial=-1) >= 0):
        scale = learn_calibration(tracks, [weights], walks).scale(weights)
        refinement = learn_refinement(tracks, weights, walks, scale)
    if refinement.maps:
        tracks = tracks.looking(refinement(tracks.embeddings))
        walks = learn_walks(tracks, mutual_matches(tracks, weights))
    unseen = np.arange(len(tracks)) if memorised is None else np.flatnonzero(~memorised)
    if _ENOUGH_UNSEEN <= len(unseen) < len(tracks):
        tracks = tracks[unseen]
    calibration = learn_calibration(tracks, subsets, walks)
    if 2 * len(unseen) < len(tracks):
        calibration = calibration.allowing_for_memorised()
    return Site(walks, refinement, calibration)


def choose_sample(times: Floats, named: Ints, size: int = SAMPLE) -> Ints:
    """Pick rows in unbroken runs of time, so that both ends of a walk are picked together.

    The latest runs fill half of the sample, so a camera that was moved is soon learned again.

    Args:
        times: When each track began or, if nobody said, when it was enrolled.
        named: The rows of confirmed people, which get up to a quarter of the sample.
    """
    if len(times) <= size:
        return np.arange(len(times))
    latest, run = np.argsort(-times, kind="stable"), min(_RUN, size // 4)
    runs = np.arange(len(times)) // run
    turns = np.argsort(np.argsort(hash_order(np.arange(runs[-1] + 1))))[runs]
    places = np.empty(len(times), int)
    places[latest] = np.where(runs < size // 2 // run, -1, turns)
    places[named[np.argsort(-times[named], kind="stable")[: size // 4]]] = -2
    return np.sort(np.lexsort((-times, places))[:size])


def fusion_weights(bundle: Bundle, methods: Sequence[str] | None = None) -> Weights:
    """The default fusion's weights for some of a bundle's methods, or for all."""
    names = bundle.select(methods)
    return dict(zip(names, bundle.shares(names).tolist(), strict=True))


def every_subset(bundle: Bundle) -> list[Weights]:
    chosen = subset_rows(len(bundle.methods))[1:]
    return [fusion_weights(bundle, list(compress(bundle.methods, row))) for row in chosen]
