"""A bundle on disk: a JSON manifest, safetensors arrays and an ONNX network. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from models.arrays import Ints
from models.errors import BundleError
from models.fusion.base import FusionModel
from models.manifest import FORMAT_VERSION, Manifest
from models.methods import METHODS, Method
from models.metric import Metric

MANIFEST, ARRAYS, NETWORK = "manifest.json", "arrays.safetensors", "network.onnx"
_METRIC_ARRAYS = ("basis", "offsets", "encoders", "landmarks")
_HALVED_ABOVE = 100_000  # Larger arrays are stored in 16 bits, scaled to use their full range.


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pack(methods: dict[str, Method], fusion: FusionModel, seen: dict[str, Ints]) -> bytes:
    """Return the contents of the arrays file."""
    floats = {f"fusion/{name}": array for name, array in vars(fusion).items()}
    for name, method in methods.items():
        for index, metric in enumerate(method.metrics):
            floats |= {f"{name}/{index}/{part}": getattr(metric, part) for part in _METRIC_ARRAYS}
    arrays: dict[str, Any] = {f"seen/{name}": prints for name, prints in seen.items()}
    for key, array in floats.items():
        if array is not None and array.size > _HALVED_ABOVE:
            scale = np.array([max(np.abs(array).max(), 1e-20) / 2**15], np.float32)
            arrays[f"{key}/scale"] = scale
            arrays[key] = np.ascontiguousarray(array / scale, np.float16)
        elif array is not None:
            arrays[key] = np.ascontiguousarray(array, np.float32)
    return safetensors.numpy.save(arrays)


def unpack(
    manifest: Manifest, data: bytes
) -> tuple[dict[str, Method], FusionModel, dict[str, Ints]]:
    """The reverse of `pack`."""
    arrays = safetensors.numpy.load(data)

    def floats(key: str) -> Any:
        if key not in arrays:
            return None
        return np.multiply(arrays[key], arrays.get(f"{key}/scale", 1), dtype=np.float32)

    methods = {}
    for name, entry in manifest.methods.items():
        metrics = [
            Metric(
                **vars(scalars), **{part: floats(f"{name}/{i}/{part}") for part in _METRIC_ARRAYS}
            )
            for i, scalars in enumerate(entry.metrics)
        ]
        methods[name] = METHODS[name](metrics)
    fusion = FusionModel(*(floats(f"fusion/{f.name}").astype(float) for f in fields(FusionModel)))
    return methods, fusion, {name: arrays[f"seen/{name}"] for name in ("network", "metrics")}


def read_files(folder: Path) -> dict[str, bytes]:
    """Return a bundle's files by name, the manifest among them, for `check_files`."""
    try:
        files = {MANIFEST: (folder / MANIFEST).read_bytes()}
        _manifest(files, f"the bundle {folder}")  # A newer format may have other files.
        files |= {name: (folder / name).read_bytes() for name in (ARRAYS, NETWORK)}
    except OSError as error:
        raise BundleError(f"{folder} is not a bundle: {error.strerror}: {error.filename}") from None
    return files


def check_files(files: Mapping[str, bytes], called: str) -> Manifest:
    """Return the manifest, refusing a bundle that is incomplete, altered or too new."""
    manifest = _manifest(files, called)
    for name in (ARRAYS, NETWORK):
        if checksum(files.get(name, b"")) != manifest.checksums.get(name):
            raise BundleError(f"{called} is damaged: {name} does not match its checksum")
    if unknown := manifest.methods.keys() - METHODS.keys():
        raise BundleError(f"{called} needs a newer release, for {', '.join(unknown)}")
    return manifest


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


def write_files(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    """Write a bundle. The manifest goes last, so an interrupted write leaves no valid bundle."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
