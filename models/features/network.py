"""The Feature Fusion Network, as ONNX Runtime serves it."""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from models.arrays import Floats
from models.crops import Crop, resize
from models.errors import BundleError, ChoiceError

INPUT_HEIGHT, INPUT_WIDTH = 128, 64
CPU = "CPUExecutionProvider"


def open_session(onnx: bytes, provider: str) -> onnxruntime.InferenceSession:
    """Load a network that runs on the calling thread, and on any number of them at once."""
    if provider not in (available := onnxruntime.get_available_providers()):
        raise ChoiceError(
            f"this ONNX Runtime has no provider {provider!r}; it has {', '.join(available)}"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Its errors are raised as well.
    try:
        session = onnxruntime.InferenceSession(onnx, options, [provider], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise BundleError(f"ONNX Runtime cannot load the network: {error}") from None
    if provider not in session.get_providers():
        raise ChoiceError(f"ONNX Runtime could not start {provider!r}; check its drivers")
    return session


class Network:
    def __init__(self, onnx: bytes, provider: str = CPU) -> None:
        self.onnx = onnx
        self._session = open_session(onnx, provider)

    def __call__(self, crops: Sequence[Crop], elf: Floats) -> Floats:
        """Return a non-negative feature for each crop, given the crops' ELF16."""
        images = np.stack([resize(crop, INPUT_HEIGHT, INPUT_WIDTH) for crop in crops])
        return np.asarray(self._session.run(None, {"images": images, "elf": elf})[0])
