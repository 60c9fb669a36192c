"""Networks, as ONNX Runtime serves them."""

import os

import numpy as np
import onnxruntime

from models.arrays import Floats
from models.crops import Crop
from models.errors import BundleError, ChoiceError

CPU = "CPUExecutionProvider"


def open_session(onnx: bytes, provider: str) -> onnxruntime.InferenceSession:
    """Load a network that runs on the calling thread, and on any number of them at once."""
    if provider not in (available := onnxruntime.get_available_providers()):
        raise ChoiceError(
            f"this ONNX Runtime has no provider {provider!r}; it has {', '.join(available)}"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Given as bytes, a network could otherwise name any file nearby as its weights.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    options.log_severity_level = 4  # Its errors are raised as well.
    try:
        session = onnxruntime.InferenceSession(onnx, options, [provider], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise BundleError(f"ONNX Runtime cannot load the network: {error}") from None
    if provider not in session.get_providers():
        raise ChoiceError(f"ONNX Runtime could not start {provider!r}; check its drivers")
    return session


class Network:
    """One of Resight's own, whose first input is `images`: (n, h, w, 3) uint8 RGB."""

    def __init__(self, onnx: bytes, provider: str = CPU) -> None:
        self._session = open_session(onnx, provider)
        self.size: list[int] = self._session.get_inputs()[0].shape[1:3]

    def __call__(self, images: Crop, **inputs: Floats) -> Floats:
        return np.asarray(self._session.run(None, {"images": images, **inputs})[0])
