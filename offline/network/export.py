"""Turn trained networks into the ONNX files that a bundle carries."""

import io
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn


def export(network: nn.Module, size: tuple[int, int], **inputs: Tensor) -> bytes:
    """Return the ONNX model. Its weights are stored in 16 bits and widened once, on loading."""
    model = _trace(network, size, inputs)
    for weight in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.size > 4096:
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return bytes(model.SerializeToString())


def export_int8(network: nn.Module, size: tuple[int, int]) -> bytes:
    """Return the ONNX model with its matrix products in 8 bits.

    The weights use only 7, since full ones overflow on processors that lack VNNI.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.onnx"
        logging.disable(logging.WARNING)  # It advises a step that this graph does not need.
        quantize_dynamic(
            _trace(network, size, {}), path, ["MatMul"], per_channel=True, reduce_range=True
        )
        logging.disable(logging.NOTSET)
        return path.read_bytes()


def _trace(network: nn.Module, size: tuple[int, int], others: dict[str, Tensor]) -> onnx.ModelProto:
    inputs, file = {"images": torch.zeros(2, *size, 3, dtype=torch.uint8), **others}, io.BytesIO()
    # The tracing exporter is deprecated, but takes seconds and writes no source paths in the file.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["features"],
            dynamic_axes={name: {0: "crops"} for name in (*inputs, "features")},
            opset_version=20,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
