"""The public benchmarks, recognised by how their authors named the files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from models.arrays import Ints
from offline.datasets.dataset import Dataset, Protocol, Sample
from offline.datasets.folders import is_image
from offline.errors import DatasetError

TRAIN_FOLDER, PROBE_FOLDER, GALLERY_FOLDER = "bounding_box_train", "query", "bounding_box_test"
DISTRACTOR = "0000"  # Market-1501's label for crops of nobody in particular.
_FRAME_RATE, _MORNING = 25, 1_404_201_600
_PARTS = f"(?:{TRAIN_FOLDER}|{PROBE_FOLDER}|{GALLERY_FOLDER})"
# Bit n is set if Market-1501's authors train on person n.
_MARKET_TRAINING = int(
    "1192818eed84eaac275c708bf503a63831384245addce35a2193da424824b6741d6dc81e205362200f23a4e10054d2"
    "d83fcc3f6943d984019b22c3ca8e1c9feddd49be8e6f1ef92440ac0bf5fcec9991cacf1da354b5464c1b1a7870e7ad"
    "316c665045bff3032e366effb3a7ba70d9f878b73528bc787dae1b4334fa3099487729550b0e762f69b8ef9ce767db"
    "cf82e5793cb9fa663caf0086b33528cf2eb503e15b56aa433fb2d5c0f0f9d2ae7cdf1ea556b07b0b31cc2958d01c84",
    16,
)


@dataclass(frozen=True)
class _Benchmark:
    """A layout, as regular expressions over paths.

    Attributes:
        wrapper: The folder that its archive unpacks to, by which it is found from one level up.
        crop: A crop's path within the benchmark.
        labels: The person and the camera, from a match of `crop`.
        unused: Images that ship with the benchmark and are no part of its protocol.
    """

    name: str
    protocol: Protocol
    wrapper: str
    crop: str
    labels: Callable[[re.Match[str]], tuple[str, str]] = lambda at: (at["person"], at["camera"])
    unused: str | None = None
    terms: str = "research only"


_BENCHMARKS = (
    _Benchmark(
        "VIPeR",
        Protocol.TWO_VIEWS,
        wrapper=r"viper[^/]*",
        crop=r"(?P<camera>cam_[ab])/(?P<person>\d{3})_\d+\.\w+",
    ),
    _Benchmark(
        "PRID450S",
        Protocol.TWO_VIEWS,
        wrapper=r"prid.?450[^/]*",
        crop=r"(?P<camera>cam_[ab])/img_(?P<person>\d{4})\.\w+",
        unused=r"cam_[ab]/((?!img_)[a-z_]+\d{4}|img_\d{4}_[a-z]+)\.\w+",  # Masks.
    ),
    _Benchmark(
        "CUHK01",
        Protocol.TWO_VIEWS,
        wrapper=r"cuhk[^/]*",
        crop=r"campus/(?P<person>\d{4})00(?P<shot>[1-4])\.\w+",
        labels=lambda at: (at["person"], "cam_a" if at["shot"] in "12" else "cam_b"),
    ),
    _Benchmark(
        "PKU-Reid",
        Protocol.TWO_VIEWS,
        wrapper=r"pku[^/]*",
        crop=r"(?P<person>\d{3})/(?P<camera>0[12])_[1-8]\.\w+",
    ),
    _Benchmark(
        "Market-1501",
        Protocol.FIXED,
        wrapper=r"[^/]+",
        crop=_PARTS + r"/(?P<person>\d+)_(?P<camera>c\d+)(s\d+)?_[^/]+",
        unused=rf"{_PARTS}/-1_.*|(?!{_PARTS}/).*",  # Junk detections, and the hand-drawn boxes.
        terms="research only; the images may not be redistributed",
    ),
    _Benchmark(
        "ETHZ",
        Protocol.ONE_PROBE,
        wrapper=r"[^/]*ethz[^/]*",
        crop=r"(?P<sequence>seq\d)/(?P<person>p\d{3})/[^/]+",
        labels=lambda at: (f"{at['sequence']}-{at['person']}", "moving"),
    ),
)


def read_benchmark(folder: Path, files: list[str]) -> Dataset | None:
    """Read the benchmark among a folder's files, or return None if they follow no such layout."""
    images = list(filter(is_image, files))
    if re.fullmatch(r"campus|seq\d", folder.name):  # The inside of CUHK01, or one ETHZ sequence.
        folder, images = folder.parent, [f"{folder.name}/{name}" for name in images]
    found = [(known, wrapper) for known in _BENCHMARKS for wrapper in _wrappers(known, images)]
    if not found:
        return None
    if len(found) > 1:
        places = ", ".join(f"{known.name} in ./{wrapper}" for known, wrapper in found)
        raise DatasetError(f"{folder} holds several data sets ({places}); give one of them")
    [(benchmark, wrapper)] = found
    inside = [name.removeprefix(wrapper) for name in images if name.startswith(wrapper)]
    root = folder / wrapper
    if benchmark.protocol is Protocol.FIXED and not _is_market(root, inside):
        if not any(name.startswith((TRAIN_FOLDER, GALLERY_FOLDER)) for name in inside):
            return None
        benchmark = replace(benchmark, name=root.name, terms="", unused=r".*/-1_.*|gt_bbox/.*")
    return _read(benchmark, root, inside)


def _is_market(root: Path, images: list[str]) -> bool:
    """Tell Market-1501, or any part of it, from the many data sets that borrow its naming."""
    if re.search(r"market.?1501", root.name, re.IGNORECASE):
        return True
    crop = re.compile(rf"({_PARTS})/(\d{{4}})_c[1-6]s[1-6]_\d{{6}}_\d\d\.jpg")
    people = {(at[1], int(at[2])) for at in map(crop.match, images) if at}
    on_its_side = [
        (folder == TRAIN_FOLDER) == bool(_MARKET_TRAINING >> person & 1)
        for folder, person in people
        if 0 < person <= 1501
    ]
    return bool(on_its_side) and all(on_its_side)


def _wrappers(benchmark: _Benchmark, images: list[str]) -> list[str]:
    """Return each prefix, such as "" or "VIPeR/", under which the benchmark's crops lie."""
    pattern = re.compile(f"((?:{benchmark.wrapper}/)?){benchmark.crop}", re.IGNORECASE)
    return sorted({match[1] for match in map(pattern.fullmatch, images) if match})


def _read(benchmark: _Benchmark, root: Path, images: list[str]) -> Dataset:
    samples, like = [], benchmark.name if benchmark.terms else "data in Market-1501's layout"
    for name in images:
        if match := re.fullmatch(benchmark.crop, name):
            samples.append(Sample(root / name, *benchmark.labels(match)))
        elif not (benchmark.unused and re.fullmatch(benchmark.unused, name)):
            raise DatasetError(
                f"{root} looks like {like}, but {name} is not named like its crops; "
                "move that file away, or list the crops in a CSV manifest"
            )
    fixed = benchmark.protocol is Protocol.FIXED
    samples = _with_times(samples) if fixed and benchmark.terms else samples
    training = rows_in(TRAIN_FOLDER, samples) if fixed else np.arange(len(samples))
    return Dataset(benchmark.name, samples, benchmark.terms, training, root, benchmark.protocol)


def _with_times(samples: list[Sample]) -> list[Sample]:
    """Time Market-1501's crops by frame number, after the last of the camera's earlier sequences.

    The cameras' clocks then agree only roughly, and the day is made up.
    """
    found = [re.search(r"_c(\d)s(\d)_(\d+)_", sample.path.name) for sample in samples]
    if not samples or not all(found):
        return samples
    cameras, sequences, frames = np.array([at.groups() for at in found if at], int).T
    lengths = np.zeros((10, 10))
    np.maximum.at(lengths, (cameras, sequences), frames)
    times = _MORNING + ((lengths.cumsum(1) - lengths)[cameras, sequences] + frames) / _FRAME_RATE
    return [replace(one, captured_at=f"{t:.2f}") for one, t in zip(samples, times, strict=True)]


def rows_in(folder: str, samples: list[Sample]) -> Ints:
    """Return the rows of the samples that lie directly in a folder of this name."""
    return np.flatnonzero([sample.path.parent.name == folder for sample in samples])
