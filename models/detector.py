"""Finding people in a frame, with a YOLOX or Ultralytics network in ONNX Runtime."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from google.protobuf.message import DecodeError

from models.arrays import Floats
from models.crops import Box, Crop
from models.errors import BundleError, DetectorError
from models.features.network import CPU, open_session
from models.hub import cached
from models.mosaic import PADDING, SMALLEST_SIDE, arrange, draw

Channels = Literal["rgb", "bgr"]
_Layout = Literal["yolox", "decoded yolox", "yolov5", "yolov8", "end to end"]

_DEFAULT_AT = "hf:opencv/object_detection_yolox{}/object_detection_yolox_2022nov.onnx"
DEFAULT = _DEFAULT_AT.format("@78c368f74ce73ee28fc7a1be418a598c71b58b52")
DEFAULT_SHA256 = "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063"
CONFIDENT = 0.5

_MAX_BYTES = 500_000_000
_USUAL_SIDE, _STRIDES = 640, (8, 16, 32)
_SAME_PERSON = 0.55  # The IoU above which the less confident of two boxes is dropped.
_ADVICE = (
    "Resight reads what YOLOX's `tools/export_onnx.py` and `yolo export model=yolo11n.pt "
    "format=onnx` make, with no option for precision or batch"
)


class Found(NamedTuple):
    """The people in a frame.

    Attributes:
        boxes: (n, 4) x1, y1, x2, y2 in the frame's pixels.
        scores: (n,) from 0 to 1.
    """

    boxes: Floats
    scores: Floats


def find_detector(source: str | None = None, channels: Channels | None = None) -> "Detector | None":
    """Open a path, a cached `hf:` reference or the default. None means that it is not cached."""
    source = source or DEFAULT
    file = cached(source) if source.startswith("hf:") else Path(source)
    if source == DEFAULT:
        file = file or cached(_DEFAULT_AT.format(""))  # The hash is what decides.
        if file and hashlib.sha256(file.read_bytes()).hexdigest() != DEFAULT_SHA256:
            raise DetectorError(f"{file} is not the default detector: its hash differs. Delete it")
    return Detector(file, channels) if file else None


class Detector:
    """Runs on the calling thread, and on any number of them at once."""

    def __init__(self, file: Path, channels: Channels | None = None) -> None:
        if not file.is_file() or file.stat().st_size > _MAX_BYTES:
            raise DetectorError(f"the detector {file} is not a file of at most 500 MB")
        try:
            self._open(file)
        except (BundleError, DetectorError) as error:
            raise DetectorError(f"{file}: {error}. {_ADVICE}") from None
        self.channels = channels or ("bgr" if "yolox" in self._layout else "rgb")

    def _open(self, file: Path) -> None:
        """Let the network take pictures of any size, if its graph allows that."""
        import onnx  # A server has it only with the video extra.

        try:
            model = onnx.load_model_from_string(file.read_bytes())
            weights = {each.name for each in model.graph.initializer}
            (image,) = (each for each in model.graph.input if each.name not in weights)
            _, _, rows, columns = image.type.tensor_type.shape.dim
        except (DecodeError, ValueError):
            raise DetectorError("cannot load it as an ONNX network that takes one image") from None
        if any(each.external_data for each in model.graph.initializer):
            raise DetectorError(
                "its weights are in another file. Join the two in Python, with "
                f"`onnx.save(onnx.load({str(file)!r}), 'joined.onnx')`"
            )
        self._input = image.name
        self._size = rows.dim_value or _USUAL_SIDE, columns.dim_value or _USUAL_SIDE
        dynamic = not (rows.dim_value or columns.dim_value)
        rows.dim_param, columns.dim_param = "rows", "columns"
        del model.graph.value_info[:]
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        self._session = open_session(model.SerializeToString(), CPU)
        notes = {each.key: each.value for each in model.metadata_props}
        if "RTDETR" in notes.get("head", "") + notes.get("description", "").upper():
            raise DetectorError("it is an RT-DETR, not a YOLO")
        person = re.search(r"(\d+): '(person|pedestrian|human)'", notes.get("names", ""), re.I)
        self._person = int(person[1]) if person else 0
        layouts: set[_Layout] = set()
        with suppress(DetectorError):
            layouts = {self._probe(SMALLEST_SIDE, n * SMALLEST_SIDE) for n in (1, 2)}
        # A row for each cell shows that the graph follows the picture's size. A list of boxes does
        # not, and they could be in the pixels of the size that it was exported for.
        self._fixed = len(layouts) != 1 or (layouts == {"end to end"} and not dynamic)
        self._layout = self._probe(*self._size) if self._fixed else layouts.pop()

    def _probe(self, height: int, width: int) -> _Layout:
        """Tell the output's layout from what a blank picture gives."""
        try:
            rows = self._run(np.full((3, height, width), PADDING, np.float32))
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise DetectorError(f"it must take one float32 (1, 3, h, w) image ({error})") from None
        cells = len(_cells(height, width))
        match rows.shape:
            case count, values if count == cells and values > 5:
                return "decoded yolox" if rows[:, 0].max() > width / 2 else "yolox"
            case count, values if count == 3 * cells and values > 5:
                return "yolov5"
            case values, count if count == cells and values > 4:
                return "yolov8"
            case count, 6 if count < cells:
                return "end to end"
        raise DetectorError(f"its output of {rows.shape} is in no layout that Resight knows")

    def __call__(
        self, frame: Crop, least: float = CONFIDENT, regions: Sequence[Box] | None = None
    ) -> Found:
        """Find the people in (h, w, 3) RGB pixels who score at least `least`, surest first.

        Args:
            regions: Look only at these, which share one call. A network that can take any size
                then gets a picture that is no larger than they need.
        """
        height, width, _ = frame.shape
        size = self._size if self._fixed or regions is None else None
        tiles, size = arrange(regions or [Box(0, 0, width, height)], width * height, size)
        image = draw(frame, tiles, size).transpose(2, 0, 1)
        boxes, scores = self._people(image[::-1] if self.channels == "bgr" else image, least)
        sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        best = list(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0, _SAME_PERSON))
        boxes, scores = boxes[best], scores[best]
        centres, placed = (boxes[:, :2] + boxes[:, 2:]) / 2, np.zeros(len(boxes), bool)
        for tile in tiles:
            own = ((centres >= tile.place[:2]) & (centres < tile.place[2:])).all(1)
            boxes[own], placed[own] = tile.in_frame(boxes[own]), True
        return Found(boxes[placed], scores[placed])

    def _people(self, image: Crop, least: float) -> Found:
        """Read the network's boxes, in the pixels of its (3, h, w) input."""
        pixels = np.ascontiguousarray(image, np.float32)
        rows = self._run(pixels if "yolox" in self._layout else pixels / 255)
        if self._layout == "end to end":
            rows = rows[(rows[:, 5] == self._person) & (rows[:, 4] >= least)]
            return Found(rows[:, :4], rows[:, 4])
        if self._layout == "yolov8":
            rows, scores = rows.T, rows[4 + self._person]
        else:
            scores = rows[:, 4] * rows[:, 5 + self._person]
        kept = scores >= least
        centres, sizes = rows[kept, :2], rows[kept, 2:4]
        if self._layout == "yolox":
            cells = _cells(*image.shape[1:])[kept]
            centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
        return Found(np.hstack([centres - sizes / 2, centres + sizes / 2]), scores[kept])

    def _run(self, image: Floats) -> Floats:
        return np.asarray(self._session.run(None, {self._input: image[None]})[0][0])


def _cells(height: int, width: int) -> Floats:
    """Return (n, 3) column, row and stride, in the order of the network's outputs."""
    grids = [np.mgrid[step : step + 1, : height // step, : width // step] for step in _STRIDES]
    return np.hstack([grid.reshape(3, -1) for grid in grids])[::-1].T.astype(np.float32)
