"""The Feature Fusion Network, as ONNX Runtime serves it."""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from models.arrays import Floats
from models.crops import Crop, resize
from models.errors import ChoiceError

INPUT_HEIGHT, INPUT_WIDTH = 128, 64
CPU = "CPUExecutionProvider"


class Network:
    """Runs on the calling thread, and on any number of them at once."""

    def __init__(self, onnx: bytes, provider: str = CPU) -> None:
        if provider not in (available := onnxruntime.get_available_providers()):
            raise ChoiceError(
                f"this ONNX Runtime has no provider {provider!r}; it has {', '.join(available)}"
            )
        self.onnx = onnx
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(onnx, options, [provider])

    def __call__(self, crops: Sequence[Crop], elf: Floats) -> Floats:
        """Return a non-negative feature for each crop, given the crops' ELF16."""
        images = np.stack([resize(crop, INPUT_HEIGHT, INPUT_WIDTH) for crop in crops])
        return np.asarray(self._session.run(None, {"images": images, "elf": elf})[0])
