"""The public benchmarks, recognised by how their authors named the files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.arrays import Ints
from offline.datasets.dataset import Dataset, Protocol, Sample
from offline.datasets.folders import is_image
from offline.errors import DatasetError

TRAIN_FOLDER, PROBE_FOLDER, GALLERY_FOLDER = "bounding_box_train", "query", "bounding_box_test"
DISTRACTOR = "0000"  # Market-1501's label for crops of nobody in particular.
_PARTS = f"(?:{TRAIN_FOLDER}|{PROBE_FOLDER}|{GALLERY_FOLDER})"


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
        "Market-1501",
        Protocol.FIXED,
        wrapper=r"[^/]+",
        crop=_PARTS + r"/(?P<person>\d{4})_(?P<camera>c\d)s\d_[^/]+",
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
    return _read(benchmark, folder / wrapper, inside)


def _wrappers(benchmark: _Benchmark, images: list[str]) -> list[str]:
    """Return each prefix, such as "" or "VIPeR/", under which the benchmark's crops lie."""
    pattern = re.compile(f"((?:{benchmark.wrapper}/)?){benchmark.crop}", re.IGNORECASE)
    return sorted({match[1] for match in map(pattern.fullmatch, images) if match})


def _read(benchmark: _Benchmark, root: Path, images: list[str]) -> Dataset:
    samples = []
    for name in images:
        if match := re.fullmatch(benchmark.crop, name):
            samples.append(Sample(root / name, *benchmark.labels(match)))
        elif not (benchmark.unused and re.fullmatch(benchmark.unused, name)):
            raise DatasetError(
                f"{root} looks like {benchmark.name}, but {name} is not named like its crops; "
                "move that file away, or list the crops in a CSV manifest"
            )
    fixed = benchmark.protocol is Protocol.FIXED
    training = rows_in(TRAIN_FOLDER, samples) if fixed else np.arange(len(samples))
    return Dataset(benchmark.name, samples, benchmark.terms, training, root, benchmark.protocol)


def rows_in(folder: str, samples: list[Sample]) -> Ints:
    """Return the rows of the samples that lie directly in a folder of this name."""
    return np.flatnonzero([sample.path.parent.name == folder for sample in samples])
