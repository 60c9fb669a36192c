"""A user's own person embedder, as ONNX Runtime serves it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

from models.arrays import Floats, unit
from models.crops import Crop, resize
from models.errors import BundleError
from models.features.network import CPU, open_session
from models.manifest import EmbedderInput


class Embedder:
    """Refuses a network that does not take what `stated` describes, or that gives no vector."""

    def __init__(self, onnx: bytes, stated: EmbedderInput, provider: str = CPU) -> None:
        self.onnx, self.stated = onnx, stated
        self._session = open_session(onnx, provider)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or inputs[0].type not in ("tensor(float)", "tensor(float16)"):
            found = ", ".join(f"{one.name} ({one.type})" for one in inputs)
            raise BundleError(f"the network must take one floating-point image, but takes {found}")
        self._input, (batch, *shape) = inputs[0].name, inputs[0].shape or [None]
        self._type = np.float16 if "16" in inputs[0].type else np.float32
        self._batch = batch if isinstance(batch, int) else None
        planar = [3, stated.height, stated.width]
        if not (_fits(shape, planar) or _fits(shape, [*planar[1:], 3])):
            raise BundleError(
                f"the network takes {inputs[0].shape}, which is not a batch of colour images "
                f"{stated.height} high and {stated.width} wide"
            )
        self._axes = (0, 3, 1, 2) if _fits(shape, planar) else (0, 1, 2, 3)
        names = [one.name for one in outputs]
        if stated.output not in names and (stated.output or len(names) > 1):
            raise BundleError(f"name the output that is the embedding, one of: {', '.join(names)}")

    def __call__(self, crops: Sequence[Crop]) -> Floats:
        """Return a unit vector for each crop."""
        stated = self.stated
        images = np.stack([resize(crop, stated.height, stated.width) for crop in crops])
        pixels = images[..., ::-1] if stated.channels == "bgr" else images
        mean, std = np.array([stated.mean, stated.std], np.float32)
        values = (pixels * np.float32(stated.white / 255) - mean) / std
        values = values.transpose(self._axes).astype(self._type)
        size = self._batch or len(crops)
        filled = np.resize(values, (-(-len(crops) // size) * size, *values.shape[1:]))
        vectors = [self._run(batch) for batch in np.split(filled, len(filled) // size)]
        return unit(np.vstack(vectors)[: len(crops)])

    def _run(self, batch: Floats) -> Floats:
        try:
            wanted = [self.stated.output] if self.stated.output else None
            out = np.asarray(self._session.run(wanted, {self._input: batch})[0], np.float32)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise BundleError(f"the network cannot run on {batch.shape}: {error}") from None
        if out.ndim < 2 or len(out) != len(batch) or out[0].size != max(out.shape[1:]):
            raise BundleError(f"the network gives {out.shape}, which is not a vector for each crop")
        if not np.isfinite(out).all():
            raise BundleError("the network gives NaN or infinity; check its normalisation")
        return out.reshape(len(batch), -1)


def read_whole(file: Path) -> bytes:
    """Return a network with its weights inside, even if they lie in files beside it."""
    onnx = file.read_bytes()
    with suppress(BundleError):
        _load(onnx, None, model_external_initializers_file_folder_path=os.devnull)
        return onnx
    with TemporaryDirectory() as folder:
        whole = Path(folder, "whole.onnx")
        _load(
            str(file),
            whole,
            optimized_model_external_initializers_file_name="nothing",  # No weight is so large.
            optimized_model_external_initializers_min_size_in_bytes=str(2**31 - 1),
        )
        return whole.read_bytes()


def _load(network: bytes | str, copy: Path | None, **settings: str) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(copy or "")
    options.log_severity_level = 4
    for name, value in settings.items():
        options.add_session_config_entry(f"session.{name}", value)
    try:
        onnxruntime.InferenceSession(network, options, [CPU])
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise BundleError(f"ONNX Runtime cannot load the network: {error}") from None


def _fits(declared: Sequence[int | str | None], shape: Sequence[int]) -> bool:
    return len(declared) == len(shape) and all(
        size == wanted or not isinstance(size, int)
        for size, wanted in zip(declared, shape, strict=True)
    )
