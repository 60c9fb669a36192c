"""Everything training learned, ready to embed and compare crops."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Floats, Ints
from models.bundle_arrays import keep_methods, unpack
from models.bundle_files import ARRAYS, MANIFEST, check_files, own_file, read_files, seal
from models.conditions import Condition, condition, quality
from models.crops import Batch, Crop
from models.describer import Describer
from models.embedding import Embedding, Embeddings, Features
from models.errors import BundleError, ChoiceError
from models.features.embedder import Embedder
from models.features.network import CPU
from models.fusion.base import FusionModel, shares
from models.manifest import Manifest
from models.methods import METHODS, Method
from models.metric import SHARED
from models.parallel import batches, parallel_map
from models.prior import PRIOR, Prior, shipped

STARTER = Path(__file__).parent / "starter"


def starter_files(light: bool = False) -> dict[str, bytes]:
    """The files of the bundle that comes with Resight, or of its `light` methods alone."""
    files = read_files(STARTER)
    if not light:
        return files
    manifest = Manifest.model_validate_json(files.pop(MANIFEST))
    names = list(manifest.methods)
    for method in (METHODS[name] for name in names if not METHODS[name].light):
        del manifest.methods[method.name], files[str(method.file)]
    files[ARRAYS] = keep_methods(files[ARRAYS], names, list(manifest.methods))
    manifest.accuracy.rank1 = {name: manifest.accuracy.rank1[name] for name in manifest.methods}
    return seal(manifest, files)


class Assessed(NamedTuple):
    """All that a bundle makes of some crops."""

    embeddings: Embeddings
    conditions: Sequence[Condition]
    qualities: list[str]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    describer: Describer
    methods: dict[str, Method]
    fusion: FusionModel
    seen: dict[str, Ints]
    """Fingerprints of the crops that the "network" and the "metrics" were trained on."""
    prior: Prior

    @classmethod
    def load(cls, folder: Path, provider: str = CPU) -> "Bundle":
        return cls.from_files(read_files(folder), provider, f"the bundle {folder}")

    @classmethod
    def from_files(
        cls, files: Mapping[str, bytes], provider: str = CPU, called: str = "the bundle"
    ) -> "Bundle":
        """Open what `read_files` gave, with networks run by an ONNX Runtime execution provider."""
        manifest = check_files(files, called)
        embedders = {
            name: Embedder(files[own_file(name)], stated, provider)
            for name, stated in manifest.embedders.items()
        }
        describer = replace(Describer.open(files, provider), embedders=embedders)
        return cls.of(manifest, describer, files)

    @classmethod
    def of(cls, manifest: Manifest, describer: Describer, files: Mapping[str, bytes]) -> "Bundle":
        """With networks that are open already."""
        if PRIOR in manifest.checksums:
            try:
                prior = Prior.model_validate_json(files[PRIOR])
            except ValueError as error:
                raise BundleError(f"the bundle's {PRIOR} cannot be read: {error}") from None
        else:
            prior = shipped(manifest.sources, manifest.methods)
        return cls(manifest, describer, *unpack(manifest, files[ARRAYS]), prior)

    def select(self, names: Sequence[str] | None) -> list[str]:
        """Return the named methods, or all of them, in the bundle's order."""
        for name in names or ():
            if name not in self.methods:
                known = ", ".join(self.methods)
                raise ChoiceError(f"there is no method {name!r}; choose from {known}")
        return [name for name in self.methods if not names or name in names]

    def positions(self, names: Iterable[str]) -> list[int]:
        """Where the named methods come in the fusion's arrays."""
        return [list(self.methods).index(name) for name in names]

    def shares(self, names: Iterable[str]) -> Floats:
        """The weights, which sum to 1, that the default fusion gives the named methods."""
        positions = self.positions(names)
        return shares(self.fusion.weights[sum(1 << one for one in positions), positions])

    def views(self, cameras: Sequence[str | None]) -> Ints:
        """Say whose parameters each camera uses."""
        known: dict[str | None, int] = {name: i for i, name in enumerate(self.manifest.cameras)}
        return np.array([known.get(camera, SHARED) for camera in cameras])

    def embed(self, crops: Sequence[Crop], cameras: Sequence[str | None]) -> Embeddings:
        """Embed one or more crops, on every core."""
        return self.assess(crops, cameras).embeddings

    def assess(
        self,
        crops: Sequence[Crop],
        cameras: Sequence[str | None],
        methods: Sequence[str] | None = None,
        conditions: Sequence[Condition] | None = None,
    ) -> Assessed:
        """The same, with their qualities, and their conditions unless those are known."""
        names, views, cuts = self.select(methods), self.views(cameras), batches(len(crops))
        ready = parallel_map(lambda rows: self.describer.batch(crops[rows]), cuts)
        # The networks start first, so that all cores end together.
        order = sorted(names, key=self.describer.has_network)[::-1]

        def embed(name: str, batch: Batch, rows: slice) -> Floats:
            return self.methods[name].embed(self.describer(batch, [name]), views[rows]).vectors

        def judge() -> tuple[Sequence[Condition], list[str]]:
            known = conditions or [*map(condition, crops)]
            return known, [*map(quality, crops, known, np.hstack([one.parts for one in ready]))]

        tasks: list[Callable[[], Any]]
        tasks = [partial(embed, n, *one) for n in order for one in zip(ready, cuts, strict=True)]
        tasks.append(judge)
        done = iter(parallel_map(lambda task: task(), tasks))
        vectors = {name: np.vstack([next(done) for _ in cuts]) for name in order}
        return Assessed({name: Embedding(vectors[name]) for name in names}, *next(done))

    def embed_features(self, features: Features, views: Ints) -> Embeddings:
        """Embed crops that have been described already, on the calling thread."""
        return {name: method.embed(features, views) for name, method in self.methods.items()}
