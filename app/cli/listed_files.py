"""The pictures that a folder or manifest holds, with their labels. None is decoded."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from rich.progress import Progress

from app.cli.importing import some
from app.clients.errors import SourceError
from app.clients.layouts import read_layout
from app.clients.times import AmbiguousTimeError, TimeReader
from app.clients.uploads import ImageFile, Item, Skipped, content_key, read_files
from offline.datasets.benchmarks import DISTRACTOR, read_benchmark
from offline.datasets.dataset import Dataset, Protocol, label
from offline.datasets.folders import is_crop, is_image, visible_files
from offline.datasets.manifest import Record, box_in, path_in, read_manifest
from offline.errors import DatasetError


@dataclass(frozen=True)
class Listing:
    """What a path holds. Unlike a data set, it may lack labels, and one fault does not stop all.

    Attributes:
        meaning: How it was read.
        notes: What was left out on purpose.
    """

    meaning: str
    files: list[ImageFile] = field(default_factory=list)
    faults: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def summary(self) -> list[str]:
        """Say what was inferred, for the user to read before anything is sent."""
        tracks = len({(file.camera, file.track) for file in self.files if file.track})
        timed = sum(file.captured_at is not None for file in self.files)
        return [
            f"Reading {self.meaning}: {len(self.files):,} images, {timed:,} with a time.",
            f"People: {some(file.person for file in self.files)}. "
            f"Cameras: {some(file.camera for file in self.files)}. Tracks: {tracks:,}.",
            *self.notes,
        ]

    def uploads(self, bars: Progress) -> Iterator[Item]:
        yield from self.faults
        yield from bars.track(read_files(self.files), len(self.files), description="Enrolling")

    def keys(self) -> set[str]:
        return set(filter(None, map(content_key, self.files)))


def list_files(path: Path, camera: str | None, times: TimeReader, folders: str | None) -> Listing:
    """List a manifest, a benchmark, a folder of images or one image, with its own labels."""
    if not path.is_dir():
        if is_image(path.name):
            return Listing("one image", [ImageFile(str(path), path)])
        return _manifest(path, times)
    names = visible_files(path)
    if not folders and (benchmark := read_benchmark(path.resolve(), names)):
        return _benchmark(benchmark)
    return _folders(path, names, folders, camera)


def with_camera(listing: Listing, path: Path, camera: str | None) -> Listing:
    """Fill in `--camera`. Only a manifest's own cells may differ from it, and not all of them."""
    named = {file.camera for file in listing.files}
    if not camera and named == {""}:
        raise SourceError(f"{path} names no camera, in person/camera/ or a column; give --camera")
    if camera and (others := named - {"", label(camera)}) and (path.is_dir() or "" not in named):
        remedy = ", or say what its folders are, as in --folders person/-" if path.is_dir() else ""
        raise SourceError(f"{path} names the cameras {some(others)}; leave out --camera{remedy}")
    files = [replace(file, camera=file.camera or camera or "") for file in listing.files]
    cause = "nothing names its camera; give --camera"
    lost = [Skipped(f"{file.origin}: {cause}") for file in files if not file.camera]
    kept = [file for file in files if file.camera]
    return replace(listing, files=kept, faults=listing.faults + lost)


def _manifest(file: Path, times: TimeReader) -> Listing:
    table = read_manifest(file, ["path"])
    listing = Listing("a manifest")
    if table.ignored:
        listing.notes.append(f"Ignoring columns: {', '.join(table.ignored)}")
    for record in table.records:
        try:
            listing.files.append(_row(record, times))
        except AmbiguousTimeError as error:
            raise record.fault(str(error)) from None
        except SourceError as error:
            listing.faults.append(Skipped(str(record.fault(str(error)))))
        except DatasetError as error:
            listing.faults.append(Skipped(str(error)))
    return listing


def _row(record: Record, times: TimeReader) -> ImageFile:
    time = record.optional("captured_at")
    return ImageFile(
        f"{record.file}, line {record.line} ({record.required('path')})",
        path_in(record),
        camera=label(record.optional("camera") or ""),
        person=label(record.optional("person") or "") or None,
        track=label(record.optional("track") or "") or None,
        captured_at=times.read(time) if time else None,
        box=box_in(record),
    )


def _benchmark(dataset: Dataset) -> Listing:
    listing = Listing(f"the layout of {dataset.name}")
    for sample in dataset.samples:
        nobody = dataset.protocol is Protocol.FIXED and sample.person == DISTRACTOR
        person = None if nobody else sample.person
        listing.files.append(ImageFile(str(sample.path), sample.path, sample.camera, person))
    return listing


def _folders(folder: Path, names: list[str], stated: str | None, camera: str | None) -> Listing:
    if not (images := [name for name in names if is_image(name) or is_crop(name)]):
        raise SourceError(f"{folder} holds no images")
    layout = read_layout(folder, images, stated, camera)
    listing = Listing(layout.meaning)
    tracks: dict[str | None, str | None] = {None: None}
    for name, (person, its_camera, track) in layout.labels.items():
        path = folder / name
        if track and track not in tracks:  # Every run of a tracker has a track 1.
            unique = hashlib.sha256(str(content_key(ImageFile("", path))).encode()).hexdigest()
            tracks[track] = f"{label(Path(track).name)}@{unique[:12]}"
        labels = label(its_camera or ""), label(person or "") or None, tracks[track]
        listing.files.append(ImageFile(str(path), path, *labels))
    for name in layout.too_deep:
        cause = "it lies deeper than person/camera/; give --folders"
        listing.faults.append(Skipped(f"{folder / name}: {cause}"))
    if others := len(images) - len(listing.files) - len(listing.faults):
        listing.notes.append(f"Leaving out {others:,} images that are not crops of people.")
    return listing
