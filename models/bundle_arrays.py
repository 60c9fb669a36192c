"""The numbers that training learned, to and from a bundle's safetensors file."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from models.arrays import Ints
from models.fusion.base import FusionModel
from models.manifest import Manifest
from models.methods import Method, make_method
from models.metric import Metric

_METRIC_ARRAYS = ("basis", "offsets", "encoders", "landmarks")
_HALVED_ABOVE = 100_000  # Larger arrays are stored in 16 bits, scaled to use their full range.


class Learned(NamedTuple):
    """The fields of a `Bundle` that its arrays hold."""

    methods: dict[str, Method]
    fusion: FusionModel
    seen: dict[str, Ints]


def pack(learned: Learned) -> bytes:
    methods, fusion, seen = learned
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


def keep_methods(data: bytes, names: list[str], kept: list[str]) -> bytes:
    """Return a bundle's arrays file with only some of its methods."""
    arrays = safetensors.numpy.load(data)
    fusion = FusionModel(*(arrays[f"fusion/{field.name}"] for field in fields(FusionModel)))
    for name, array in vars(fusion.only([names.index(name) for name in kept])).items():
        arrays[f"fusion/{name}"] = np.ascontiguousarray(array)
    dropped = tuple(f"{name}/" for name in names if name not in kept)
    return safetensors.numpy.save({k: v for k, v in arrays.items() if not k.startswith(dropped)})


def take_fingerprints(data: bytes) -> tuple[bytes, Ints]:
    """Return a bundle's arrays file without its metrics' fingerprints, and those."""
    arrays = safetensors.numpy.load(data)
    prints = arrays["seen/metrics"]
    return safetensors.numpy.save(arrays | {"seen/metrics": prints[:0]}), prints


def unpack(manifest: Manifest, data: bytes) -> Learned:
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
        methods[name] = make_method(name, metrics, own=bool(entry.embedder))
    seen = {name: arrays[f"seen/{name}"] for name in ("network", "metrics")}
    fusion = (floats(f"fusion/{field.name}").astype(float) for field in fields(FusionModel))
    return Learned(methods, FusionModel(*fusion), seen)
