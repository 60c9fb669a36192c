"""Turn a trained network into the ONNX file that a bundle carries."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from models.features import elf16
from models.features.canvas import centre_weights
from offline.network.model import INPUT_HEIGHT, INPUT_WIDTH, FusionNetwork

_MIDDLE_STAGES, _STRIPES, _HEAD_WEIGHT = (2, 3, 4), 8, 0.35


class Served(nn.Module):
    """The heads' outputs, beside stripes of the middle stages, which suit new cameras better."""

    def __init__(self, network: FusionNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, elf: Tensor) -> Tensor:
        maps = self.network.maps(images)
        fused, body, *parts = self.network.heads(maps[-1], elf)
        heads = [_HEAD_WEIGHT * _unit(_by_sign(x)) for x in (fused, body, torch.cat(parts, 1))]
        return torch.cat([*heads, *(_unit(_stripes(maps[d]).sqrt()) for d in _MIDDLE_STAGES)], 1)


def _by_sign(x: Tensor) -> Tensor:
    """Keep negative values as further positive ones: the chi-square kernel takes no others."""
    return torch.cat([x, -x], 1).relu()


def _unit(x: Tensor) -> Tensor:
    return nn.functional.normalize(x)


def _stripes(x: Tensor) -> Tensor:
    """Pool by a matrix product, which ONNX Runtime runs several times faster than a sum."""
    channels, height, width = map(int, x.shape[1:])
    weights = np.tile(centre_weights(width, 0.25), height // _STRIPES)
    pooling = torch.from_numpy(np.kron(np.eye(_STRIPES, dtype=np.float32), weights[:, None]))
    pixels = x.reshape(-1, height * width)
    pooled = [
        (half.relu() @ pooling).reshape(-1, channels * _STRIPES) for half in (pixels, -pixels)
    ]
    return torch.cat(pooled, 1)


def export(network: FusionNetwork) -> bytes:
    """Return the ONNX model. Its weights are stored in 16 bits and widened once, on loading."""
    example = (
        torch.zeros(2, INPUT_HEIGHT, INPUT_WIDTH, 3, dtype=torch.uint8),
        torch.zeros(2, elf16.SIZE),
    )
    file = io.BytesIO()
    # The tracing exporter is deprecated, but takes seconds and writes no source paths in the file.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Served(network).eval(),
            example,
            file,  # type: ignore[arg-type]
            input_names=["images", "elf"],
            output_names=["features"],
            dynamic_axes={name: {0: "crops"} for name in ("images", "elf", "features")},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    for weight in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.size > 4096:
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return bytes(model.SerializeToString())
