"""Images to enrol. Unlike a data set's, they may lack labels, and one fault does not stop all."""

from dataclasses import dataclass, field
from pathlib import Path

from models.crops import Box
from offline.datasets.benchmarks import DISTRACTOR, read_benchmark
from offline.datasets.dataset import Dataset, Protocol, label
from offline.datasets.folders import is_crop, is_image, visible_files
from offline.datasets.manifest import Record, box_in, path_in, read_manifest
from offline.errors import DatasetError


@dataclass(frozen=True)
class Listed:
    """An image file, with what its folder or its row says about it.

    Attributes:
        origin: How a message names it.
        captured_at: As the manifest spells it.
    """

    origin: str
    path: Path
    person: str | None = None
    camera: str | None = None
    track: str | None = None
    captured_at: str | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Listing:
    """What a path holds, and a message for each file or row that cannot be used."""

    images: list[Listed] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)


def list_images(path: Path) -> Listing:
    """List a manifest, a benchmark, a folder of images or one image. No image is opened."""
    if not path.is_dir():
        return Listing([Listed(str(path), path)]) if is_image(path.name) else _manifest(path)
    files = visible_files(path)
    if benchmark := read_benchmark(path.resolve(), files):
        return _benchmark(benchmark)
    return _folders(path, files)


def _manifest(file: Path) -> Listing:
    table = read_manifest(file, ["path"])
    listing = Listing(ignored_columns=table.ignored)
    for record in table.records:
        try:
            listing.images.append(_row(record))
        except DatasetError as error:
            listing.faults.append(str(error))
    return listing


def _row(record: Record) -> Listed:
    return Listed(
        f"{record.file}, line {record.line} ({record.required('path')})",
        path_in(record),
        person=label(record.optional("person") or "") or None,
        camera=label(record.optional("camera") or "") or None,
        track=label(record.optional("track") or "") or None,
        captured_at=record.optional("captured_at"),
        box=box_in(record),
    )


def _benchmark(dataset: Dataset) -> Listing:
    listing = Listing()
    for sample in dataset.samples:
        nobody = dataset.protocol is Protocol.FIXED and sample.person == DISTRACTOR
        person = None if nobody else sample.person
        listing.images.append(Listed(str(sample.path), sample.path, person, sample.camera))
    return listing


def _folders(folder: Path, files: list[str]) -> Listing:
    listing = Listing()
    for name in files:
        path, labels = folder / name, [label(part) for part in name.split("/")[:-1]]
        if is_crop(name) or (is_image(name) and len(labels) < 2):
            person, camera, *_ = [*labels, None, None]
            listing.images.append(Listed(str(path), path, person, camera))
        elif is_image(name):
            listing.faults.append(f"{path}: it lies deeper than person/camera/")
    if not listing.images:
        raise DatasetError(f"{folder} holds no images, directly or in person/ or person/camera/")
    return listing
