"""Make a detector that costs what the default does, where that cannot be had: default_cost --help.

It is YOLOX-s (Ge et al., 2021) with random weights, in one graph with a small YOLOX whose boxes it
gives. Both run on every call, so it costs a little more than the default.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import typer
from numpy.typing import NDArray

_SIDE, _OUTPUTS = 640, 85


def main(small: Path, out: Path) -> None:
    """Write to OUT a detector that has the boxes of SMALL, such as YOLOX-nano."""
    model = onnx.load(small)
    graph = model.graph
    (image,), (rows,) = graph.input, graph.output
    layers = _Layers(graph)
    nothing = layers.add("Mul", [layers.yolox_s(image.name), layers.constant(np.zeros(1, "f"))])
    rows.name = layers.add("Add", [rows.name, nothing])
    for side in image.type.tensor_type.shape.dim[2:]:
        side.dim_value = _SIDE
    rows.type.tensor_type.shape.dim[1].dim_value = sum((_SIDE // n) ** 2 for n in (8, 16, 32))
    del graph.value_info[:]
    onnx.save(model, out)


class _Layers:
    """Adds nodes to a graph. Each method returns the name of its output."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._random = graph, np.random.default_rng(0)
        self._widths: dict[str, int] = {}

    def yolox_s(self, image: str) -> str:
        x = self.add("SpaceToDepth", [image], blocksize=2)
        self._widths[x] = 12
        x = self.conv(x, 32, 3)
        x = self.csp(self.conv(x, 64, 3, 2), 64)
        fine = self.csp(self.conv(x, 128, 3, 2), 128, 3)
        middle = self.csp(self.conv(fine, 256, 3, 2), 256, 3)
        x = self.conv(self.conv(middle, 512, 3, 2), 256)
        pools = [
            self.add("MaxPool", [x], kernel_shape=[n, n], pads=[n // 2] * 4) for n in (5, 9, 13)
        ]
        coarse = self.csp(self.conv(self.join([x, *pools]), 512), 512, shortcut=False)

        coarse = self.conv(coarse, 256)
        middle = self.conv(self.merge(self.enlarge(coarse), middle, 256), 128)
        fine = self.merge(self.enlarge(middle), fine, 128)
        middle = self.merge(self.conv(fine, 128, 3, 2), middle, 256)
        coarse = self.merge(self.conv(middle, 256, 3, 2), coarse, 512)
        heads = self.add("Concat", [self.head(x) for x in (fine, middle, coarse)], axis=2)
        return self.add("Transpose", [heads], perm=[0, 2, 1])

    def head(self, x: str) -> str:
        x = self.conv(x, 128)
        classes, boxes = (self.conv(self.conv(x, 128, 3), 128, 3) for _ in range(2))
        scores = [self.add("Sigmoid", [self.linear(*each)]) for each in ((boxes, 1), (classes, 80))]
        joined = self.join([self.linear(boxes, 4), *scores])
        return self.add("Reshape", [joined, self.constant(np.array([1, _OUTPUTS, -1]))])

    def merge(self, x: str, y: str, width: int) -> str:
        return self.csp(self.join([x, y]), width, shortcut=False)

    def csp(self, x: str, width: int, depth: int = 1, shortcut: bool = True) -> str:
        deep = self.conv(x, width // 2)
        for _ in range(depth):
            step = self.conv(self.conv(deep, width // 2), width // 2, 3)
            deep = self.add("Add", [step, deep]) if shortcut else step
        return self.conv(self.join([deep, self.conv(x, width // 2)]), width)

    def conv(self, x: str, width: int, size: int = 1, stride: int = 1) -> str:
        x = self.linear(x, width, size, stride)
        return self.add("Mul", [x, self.add("Sigmoid", [x])])

    def linear(self, x: str, width: int, size: int = 1, stride: int = 1) -> str:
        shape = width, self._widths[x], size, size
        weights = self._random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f")
        inputs = [x, self.constant(weights), self.constant(np.full(width, 0.1, "f"))]
        out = self.add("Conv", inputs, pads=[size // 2] * 4, strides=[stride] * 2)
        self._widths[out] = width
        return out

    def enlarge(self, x: str) -> str:
        scales = np.array([1, 1, 2, 2], "f")
        inputs = [x, self.constant(scales[:0]), self.constant(scales)]
        rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.add("Resize", inputs, **rule)

    def join(self, parts: Sequence[str]) -> str:
        out = self.add("Concat", parts, axis=1)
        self._widths[out] = sum(self._widths[part] for part in parts)
        return out

    def add(self, operator: str, inputs: Sequence[str], **attributes: object) -> str:
        out = f"cost/{len(self._graph.node)}"
        self._graph.node.append(onnx.helper.make_node(operator, inputs, [out], **attributes))  # type: ignore[arg-type]
        self._widths[out] = self._widths.get(inputs[0], 0)
        return out

    def constant(self, values: NDArray[np.generic]) -> str:
        name = f"cost/constant{len(self._graph.initializer)}"
        self._graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        return name


if __name__ == "__main__":
    typer.run(main)
