"""The starter with and without adaptation, and on poor crops: adaptation VIPeR PRID450S"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from models.adaptation import Adaptation, CameraMode
from models.bundle import STARTER, Bundle
from models.conditions import condition
from models.crops import Crop, decode, resize
from models.embedding import Embeddings, distances, join, take
from models.fusion import DEFAULT_FUSION
from models.ranking import Comparison
from offline.datasets import load_dataset, read_crop
from offline.evaluation.enrolment import adapt
from offline.network.augment import augment

SEARCHES, LEAST_DRAWS, MOST_DRAWS = 1200, 10, 100
REGULAR = 180  # Sightings of the one person who is always there.


class Site:
    """Two cameras' crops of the same people, of whom each draw takes some."""

    def __init__(self, bundle: Bundle, probes: Sequence[Crop], gallery: Sequence[Crop]) -> None:
        self.bundle, self.count = bundle, len(probes)
        crops = [*probes, *gallery]
        self.conditions = [condition(crop) for crop in crops]
        self.stored = bundle.embed(crops, [None] * len(crops))

    def rank1(
        self,
        people: int,
        *,
        adapting: bool = True,
        empty: bool = False,
        regular: Embeddings | None = None,
    ) -> float:
        """`regular` are further sightings of person 0 in the gallery's camera, not searched."""
        rng, hits = np.random.default_rng(0), []
        bundle = self.bundle
        for _ in range(np.clip(SEARCHES // people, LEAST_DRAWS, MOST_DRAWS)):
            chosen = 1 + rng.permutation(self.count - 1)[:people]
            rows = [*chosen, *(chosen + self.count)]
            stored = take(self.stored, rows)
            modes = [CameraMode.of(str(row // self.count), self.conditions[row]) for row in rows]
            held = take(stored, slice(people if empty else 0, None))
            places = modes[people if empty else 0 :]
            if regular:
                held, places = join([held, regular]), places + [CameraMode("1", False)] * REGULAR
            adaptation = adapt(bundle, held, places) if adapting else Adaptation(bundle, {})
            corrected = adaptation.correct(stored, modes)
            sides = take(corrected, slice(people)), take(corrected, slice(people, None))
            matrices = distances(*sides)
            for probe in range(people):
                own = {name: matrix[[probe]] for name, matrix in matrices.items()}
                comparison = Comparison(bundle, own, chosen)
                hits.append(comparison.fused(DEFAULT_FUSION)[0].rows[0] == probe)
        return 100 * float(np.mean(hits))


def grey(crop: Crop) -> Crop:
    return np.dstack([cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)] * 3)


def tiny(crop: Crop) -> Crop:
    return resize(crop, 30, 10)


def compressed(crop: Crop) -> Crop:
    Image.fromarray(resize(crop, 128, 64)).save(file := io.BytesIO(), "JPEG", quality=15)
    return decode(file.getvalue())


def top_half(crop: Crop) -> Crop:
    return crop[: len(crop) // 2]


def main(path: Path) -> None:
    dataset, bundle = load_dataset(path), Bundle.load(STARTER)
    order = np.lexsort((dataset.people, dataset.cameras))
    probes, gallery = ([read_crop(dataset.samples[r]) for r in half] for half in np.split(order, 2))
    site, rng = Site(bundle, probes, gallery), np.random.default_rng(0)
    regular = bundle.embed([augment(gallery[0], rng) for _ in range(REGULAR)], [None] * REGULAR)

    print(
        f"\n{dataset.name}: rank-1 without adaptation, with it, and with the probe's camera empty"
    )
    for people in (5, 20, site.count // 2):
        off, on = site.rank1(people, adapting=False), site.rank1(people)
        print(f"{people:3} people {off:6.1f} {on:6.1f} {site.rank1(people, empty=True):6.1f}")
    on, empty = (site.rank1(20, regular=regular, empty=empty) for empty in (False, True))
    print(f" 20 people and a regular {on:6.1f} {empty:6.1f}")

    poor = {
        "Grey probes, colour gallery": (list(map(grey, probes)), gallery),
        "Grey probes, grey gallery": (list(map(grey, probes)), list(map(grey, gallery))),
        "Tiny probes": (list(map(tiny, probes)), gallery),
        "Compressed probes": (list(map(compressed, probes)), gallery),
        "Top-half probes": (list(map(top_half, probes)), gallery),
    }
    print("Among half of the people: with adaptation, and with the probe's camera empty")
    for name, sides in poor.items():
        site = Site(bundle, *sides)
        on, empty = (site.rank1(site.count // 2, empty=empty) for empty in (False, True))
        print(f"{name:28} {on:6.1f} {empty:6.1f}", flush=True)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        main(Path(folder))
