"""What a user would otherwise assemble: OSNet in ONNX Runtime, and a flat FAISS index."""

from collections.abc import Sequence
from pathlib import Path

import faiss
import numpy as np
import onnxruntime

from models.arrays import Floats, unit
from models.crops import Crop, resize
from models.parallel import cores

_HEIGHT, _WIDTH, _VALUES = 256, 128, 512


class Peer:
    """It runs in this process on every core, and pays nothing for HTTP, decoding or storage."""

    def __init__(self, onnx: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores()
        self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
        self._index = faiss.IndexFlatL2(_VALUES)

    def embed(self, crops: Sequence[Crop]) -> Floats:
        """The (n, 512) unit vectors of one batch."""
        pixels = np.stack([resize(crop, _HEIGHT, _WIDTH) for crop in crops])
        images = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255
        return unit(self._session.run(None, {self._session.get_inputs()[0].name: images})[0])

    def grow(self, size: int) -> None:
        """Fill the index up to a size. A flat scan takes as long whatever the values."""
        random = np.random.default_rng(size)
        while missing := min(size - self._index.ntotal, 100_000):
            self._index.add(unit(random.standard_normal((missing, _VALUES), np.float32)))

    def search(self, crop: Crop) -> None:
        """Embed a crop and find its ten nearest."""
        self._index.search(self.embed([crop]), 10)
