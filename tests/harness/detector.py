"""A detector of one drawn person in a grey 320x128 frame, in any output layout."""

from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper, parser, save

from offline.datasets.drawn import HEIGHT, WIDTH

SIZE = 320, HEIGHT
_PLACES, _CELLS = (320 - WIDTH) // 8 + 1, 16 * 40 + 8 * 20 + 4 * 10

# It scores the window in which the first channel is least like grey.
_GRAPH = f"""
<ir_version: 8, opset_import: ["": 17]>
detector (float[1, 3, {HEIGHT}, 320] images) => (float[1, rows, columns] output) {{
    first = Gather <axis = 1> (images, zero)
    apart = Sub(first, grey)
    far = Abs(apart)
    marked = Greater(far, noise)
    mask = Cast <to = 1> (marked)
    share = AveragePool <kernel_shape = [{HEIGHT}, {WIDTH}], strides = [8, 8]> (mask)
    most = ReduceMax(share)
    bar = Max(most, least)
    best = GreaterOrEqual(share, bar)
    hits = Cast <to = 1> (best)
    flat = Flatten(hits)
    spread = MatMul(flat, placing)
    scores = Reshape(spread, shape)
    output = Add(scores, boxes)
}}
"""


def write_detector(path: Path, layout: str = "yolox", names: str | None = None) -> Path:
    """With `names`, as Ultralytics notes them, a class comes before the one that is found."""
    rows = np.zeros(({"yolov5": 3 * _CELLS, "end to end": 300}.get(layout, _CELLS), 6))
    rows[:, :5] = WIDTH / 2, HEIGHT / 2, WIDTH, HEIGHT, 1
    rows[:, 0] += 8 * np.arange(len(rows))
    score = 5
    if layout == "yolox":
        rows[:, :4] = WIDTH / 16, HEIGHT / 16, np.log(WIDTH / 8), np.log(HEIGHT / 8)
    elif layout == "yolov8":
        rows[:, 4], score = 0, 5 if names else 4
    elif layout == "end to end":
        starts = rows[:, :2] - rows[:, 2:4] / 2
        rows[:, :4] = np.hstack([starts, starts + rows[:, 2:4]])
        rows[:, 4:], score = (0, bool(names)), 4
    placing = np.zeros((_PLACES, *rows.shape))
    placing[range(_PLACES), range(_PLACES), score] = 0.9
    if layout == "yolov8":
        rows, placing = rows.T, placing.swapaxes(1, 2)
    white = 1 if "yolox" in layout else 1 / 255
    floats = {"grey": 135 * white, "noise": 25 * white, "least": 0.1, "boxes": rows}
    floats["placing"] = placing.reshape(_PLACES, -1)
    arrays = {name: np.asarray(value, np.float32) for name, value in floats.items()}
    model = parser.parse_model(_GRAPH)
    for name, array in (
        arrays | {"zero": np.array([0]), "shape": np.array([1, *rows.shape])}
    ).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    helper.set_model_props(model, {"names": names} if names else {})
    save(model, path)
    return path
