"""A bundle on disk: a JSON manifest, safetensors arrays and ONNX networks. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from models.describer import FILES
from models.errors import BundleError
from models.manifest import FORMAT_VERSION, Manifest
from models.methods import METHODS
from models.prior import PRIOR

MANIFEST, ARRAYS = "manifest.json", "arrays.safetensors"


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def own_file(method: str) -> str:
    """The file of a user's own network."""
    return f"own-{method}.onnx"


def read_files(folder: Path) -> dict[str, bytes]:
    """Return a bundle's files by name, the manifest among them, for `check_files`."""
    try:
        files = {MANIFEST: (folder / MANIFEST).read_bytes()}
        manifest = _manifest(files, f"the bundle {folder}")
        files |= {name: (folder / name).read_bytes() for name in _names(manifest)}
    except OSError as error:
        raise BundleError(f"{folder} is not a bundle: {error.strerror}: {error.filename}") from None
    return files


def check_files(files: Mapping[str, bytes], called: str) -> Manifest:
    """Return the manifest, refusing a bundle that is incomplete, altered or too new."""
    manifest = _manifest(files, called)
    for name in _names(manifest):
        if checksum(files.get(name, b"")) != manifest.checksums.get(name):
            raise BundleError(f"{called} is damaged: {name} does not match its checksum")
    if unknown := manifest.methods.keys() - METHODS.keys() - manifest.embedders.keys():
        raise BundleError(f"{called} needs a newer release, for {', '.join(unknown)}")
    return manifest


def _names(manifest: Manifest) -> list[str]:
    described = [name for name in (*FILES, PRIOR) if name in manifest.checksums]
    return [ARRAYS, *described, *map(own_file, manifest.embedders)]


def _manifest(files: Mapping[str, bytes], called: str) -> Manifest:
    try:
        document = json.loads(files[MANIFEST])
        if document["format_version"] > FORMAT_VERSION:
            raise BundleError(f"{called} is from a newer release; upgrade Resight")
        manifest = Manifest.model_validate(document)
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{called} is damaged: {MANIFEST} cannot be read: {error}") from None
    if manifest.id != manifest.digest():
        raise BundleError(f"{called} is damaged: {MANIFEST} does not match its id")
    return manifest


def check_vacant(folder: Path) -> None:
    """Refuse, before any work, to write a bundle over something else."""
    if folder.exists() and any(folder.iterdir()):
        raise BundleError(f"{folder} is not empty; choose another folder for the bundle")


def seal(manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Fill in the manifest's checksums and id, and return the files followed by it."""
    manifest.checksums = {name: checksum(data) for name, data in files.items()}
    manifest.id = manifest.digest()
    return {**files, MANIFEST: f"{manifest.model_dump_json(indent=2)}\n".encode()}


def write_files(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """Write a bundle. The manifest goes last, so an interrupted write leaves no valid bundle."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in seal(manifest, files).items():
        (folder / name).write_bytes(data)
