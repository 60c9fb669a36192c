"""A researcher's own methods and fusion rules, and distances taken out for other programs."""

import importlib
import re
import runpy
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.arrays import Bools, Floats, Ints, unit
from models.bundle import Bundle
from models.embedding import Embedding
from models.errors import ChoiceError
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.manifest import METHOD_NAME
from models.methods import Method
from models.metric import Metric
from offline.datasets import Dataset, Split
from offline.datasets.splits import crop_ids
from offline.errors import DatasetError
from offline.evaluation.enrolment import Adapting, Sightings, all_distances, enrol_split
from offline.unlabelled import fuse, mutual_pairs, with_method

MAX_OUTSIDE = 4  # The report fuses every subset of the methods.
_REVERSED = 4.0  # Standard errors.

Rule = Callable[[Floats], Floats]
"""Takes the (methods, candidates) distances from one probe, and gives one for each candidate."""


def choose_rules(names: Sequence[str]) -> dict[str, Rule | None]:
    """The default fusion and the named ones, or all. A built-in rule needs no function."""
    rules: dict[str, Rule | None] = {DEFAULT_FUSION: None}
    for name in names or FUSIONS:
        source, _, function = name.rpartition(":")
        if name in FUSIONS:
            rules[name] = None
        elif not source:
            raise ChoiceError(
                f"there is no fusion {name!r}; choose from {', '.join(FUSIONS)}, or name a "
                "function of your own as FILE.py:FUNCTION or MODULE:FUNCTION"
            )
        elif function in {*FUSIONS, *rules}:
            raise ChoiceError(f"{function!r} already names a fusion; rename the function")
        else:
            rules[function] = _load_rule(source, function)
    return rules


def _load_rule(source: str, name: str) -> Rule:
    try:
        file = source.endswith(".py")
        function = (runpy.run_path(source) if file else vars(importlib.import_module(source)))[name]
    except (ImportError, KeyError) as error:
        raise ChoiceError(f"cannot find the function {name} in {source}: {error}") from None

    def checked(distances: Floats) -> Floats:
        fused = np.asarray(function(distances.copy()), float)
        if fused.shape != distances.shape[1:]:
            raise ChoiceError(
                f"{name} gave shape {fused.shape} for distances of shape {distances.shape}; "
                "a rule gives one number for each column"
            )
        if np.isnan(fused).any():
            raise ChoiceError(f"{name} gave NaN, which has no place in a ranking")
        return fused

    return checked


def split_file(folder: Path, number: int) -> Path:
    return folder / f"split-{number}.npz"


def save_distances(
    path: Path, dataset: Dataset, split: Split, distances: Mapping[str, Floats], eligible: Bools
) -> None:
    """Write each method's (probes, gallery) distances, with all that scoring them takes."""
    ids = np.array(crop_ids(dataset))
    people, cameras = np.array([(one.person, one.camera) for one in dataset.samples]).T
    arrays: dict[str, Any] = {f"distances_{name}": one for name, one in distances.items()}
    parts = {"train": split.train, "probes": split.probes, "gallery": split.gallery}
    for part, rows in parts.items():
        arrays[part] = ids[rows]
        arrays[f"{part}_people"], arrays[f"{part}_cameras"] = people[rows], cameras[rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, methods=list(distances), eligible=eligible, **arrays)


@dataclass(frozen=True)
class Outside:
    """A method from another program: one .npz file, or a folder with one for each split."""

    name: str
    path: Path

    @classmethod
    def parse(cls, options: Sequence[str], taken: Sequence[str]) -> list["Outside"]:
        """Read each NAME=PATH. `taken` are the names of the other methods and of the rules."""
        if len(options) > MAX_OUTSIDE:
            raise ChoiceError(f"at most {MAX_OUTSIDE} outside methods can be added at once")
        found: dict[str, Outside] = {}
        for name, _, path in (option.partition("=") for option in options):
            if not (path and re.fullmatch(METHOD_NAME, name)):
                raise ChoiceError("--add takes NAME=PATH, named in small letters, digits and _")
            if name in {*taken, *found}:
                raise ChoiceError(f"{name!r} already names a method or a fusion; choose another")
            found[name] = cls(name, Path(path))
        return list(found.values())

    def read(self, dataset: Dataset, split: Split, number: int) -> tuple[str, Floats]:
        """Return the "features" of the gallery and then the probes, or the "distances"."""
        path = split_file(self.path, number) if self.path.is_dir() else self.path
        try:
            with path.open("rb") as opened, np.lib.npyio.NpzFile(opened) as file:
                return _arrange(file, np.array(crop_ids(dataset)), split)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise DatasetError(f"{path} cannot be used for split {number}: {error}") from None


def _arrange(file: Mapping[str, Any], ids: NDArray[np.str_], split: Split) -> tuple[str, Floats]:
    kinds = {"features": ["crops"], "distances": ["probes", "gallery"]}
    held = [kind for kind, keys in kinds.items() if {kind, *keys} <= set(file)]
    if len(held) != 1:
        raise ValueError(
            "it must hold either `crops` and `features`, or `probes`, `gallery` and `distances`, "
            f"but holds {', '.join(file) or 'nothing'}"
        )
    (kind,) = held
    values, listed = file[kind], {key: file[key] for key in kinds[kind]}
    sizes = tuple(one.size for one in listed.values())
    if values.ndim != 2 or values.shape[: len(sizes)] != sizes or values.shape[1] < 2:
        counts = " and ".join(f"`{key}` names {one.size:,}" for key, one in listed.items())
        raise ValueError(f"`{kind}` has shape {values.shape}, but {counts}")
    if values.dtype.kind not in "fiu":
        raise ValueError(f"`{kind}` holds {values.dtype}, not numbers")
    wanted = {"probes": split.probes, "gallery": split.gallery}
    wanted["crops"] = np.concatenate([split.gallery, split.probes])
    places = [_places(key, one, ids[wanted[key]]) for key, one in listed.items()]
    chosen = values[np.ix_(*places)].astype(np.float32)
    if len(faults := np.argwhere(~np.isfinite(chosen))):
        crop = ids[wanted[kinds[kind][0]][faults[0, 0]]]
        raise ValueError(f"`{kind}` has NaN or infinity, first in the row of {crop}")
    return kind, chosen


def _places(key: str, listed: NDArray[Any], wanted: NDArray[np.str_]) -> Ints:
    names = listed.astype(str).ravel().tolist()
    place = {name: number for number, name in enumerate(names)}
    if len(place) < len(names):
        repeated = next(name for number, name in enumerate(names) if place[name] != number)
        raise ValueError(f"`{key}` names {repeated} twice")
    if missing := [name for name in wanted.tolist() if name not in place]:
        raise ValueError(
            f"`{key}` lacks {len(missing):,} of the split's {len(wanted):,}, such as {missing[0]}"
            + (f"; its first is {names[0]}" if names else "")
        )
    return np.array([place[name] for name in wanted.tolist()])


def join_methods(
    bundle: Bundle,
    distances: dict[str, Floats],
    given: Mapping[str, tuple[str, Floats]],
    sightings: Sightings,
    split: Split,
    adapting: Adapting,
) -> Bundle:
    """Add what `Outside.read` gave to `distances`, and return a bundle that can fuse it."""
    cameras = np.array([mode.camera for mode in sightings.modes])
    apart = cameras[len(split.gallery) :, None] != cameras[: len(split.gallery)]
    apart |= split.same_camera_matches
    for name, (kind, values) in given.items():
        own = values - min(values.min(), 0)
        if kind == "features":
            own = _feature_distances(values, bundle, sightings, split, adapting)
        fused = fuse(bundle.fusion, distances.values())
        likely = own[mutual_pairs(fused, apart)]
        if likely.mean() - own.mean() > _REVERSED * own.std() / len(likely) ** 0.5:
            raise DatasetError(
                f"{name} puts the crops that look most alike farthest apart; "
                "if it gives similarities, negate them"
            )
        distances[name] = own
        fusion = with_method(bundle.fusion, fused, own, apart)
        bundle = replace(bundle, methods=bundle.methods | {name: Method([])}, fusion=fusion)
    return bundle


def _feature_distances(
    features: Floats, bundle: Bundle, sightings: Sightings, split: Split, adapting: Adapting
) -> Floats:
    """Compare outside features by their cosine, adapted to the cameras as any method is."""
    method = Method([Metric("", features[:0], features[:0], features[None, :0])])  # Only its size.
    alone = replace(bundle, methods={"": method}, fusion=bundle.fusion.only([0]))
    stored = replace(sightings, stored={"": Embedding(unit(features))})
    return all_distances(*enrol_split(alone, stored, split, adapting).sides)[""]
