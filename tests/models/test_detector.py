import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import combinations

import numpy as np
import onnx
import pytest
from huggingface_hub import constants

from models import detector
from models.crops import Box
from models.detector import Detector, find_detector
from models.errors import DetectorError
from models.mosaic import MOST_PIXELS, arrange
from tests.harness.detector import write_detector

# Like YOLOX, it is exported for one size but is all convolutions. A white cell of 8x8 is a person.
_CONVOLUTIONAL = """
<ir_version: 8, opset_import: ["": 17]>
detector (float[1, 3, 640, 640] images) => (float[1, 8400, 6] output) <
    float[6, 3, 1, 1] weights = {0,0,0, 0,0,0, 0,0,0, 0,0,0, 0,0,0, 0.0039,0,0},
    float[6] bias = {0.5, 0.5, 0, 0, 1, 0}, int64[3] flat = {1, 6, -1}
> {
    cells = Conv(images, weights, bias)
    a = AveragePool <kernel_shape = [8, 8], strides = [8, 8]> (cells)
    b = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (cells)
    c = AveragePool <kernel_shape = [32, 32], strides = [32, 32]> (cells)
    fine = Reshape(a, flat)
    middle = Reshape(b, flat)
    coarse = Reshape(c, flat)
    columns = Concat <axis = 2> (fine, middle, coarse)
    output = Transpose <perm = [0, 2, 1]> (columns)
}
"""


def frame(channel, scale=1):
    """Someone who stands out in one channel only."""
    pixels = np.full((128, 320, 3), 135, np.uint8)
    pixels[:, 80:144, channel] = 255
    return pixels.repeat(scale, 0).repeat(scale, 1)


@pytest.mark.parametrize("layout", ["yolox", "decoded yolox", "yolov5", "yolov8", "end to end"])
def test_each_layout_gives_boxes_in_the_frames_pixels(tmp_path, layout):
    file = write_detector(tmp_path / "a.onnx", layout)
    first, other = (2, "rgb") if "yolox" in layout else (0, "bgr")
    boxes, scores = Detector(file)(frame(first, scale=3))
    assert boxes == pytest.approx(np.array([[240, 0, 432, 384]]), abs=0.01)
    assert scores == pytest.approx([0.9])
    assert Detector(file)(frame(2 - first)).boxes.shape == (0, 4)
    assert len(Detector(file, other)(frame(2 - first)).boxes) == 1


@pytest.mark.parametrize("layout", ["yolov8", "end to end"])
def test_the_class_of_people_is_found_by_its_name(tmp_path, layout):
    for names, people in [("{0: 'car', 1: 'Person'}", 1), ("{0: 'person', 1: 'car'}", 0)]:
        file = write_detector(tmp_path / "a.onnx", layout, names)
        assert len(Detector(file)(frame(0)).boxes) == people


def test_regions_share_one_small_call_and_keep_their_pixels(tmp_path, monkeypatch):
    onnx.save(
        onnx.shape_inference.infer_shapes(onnx.parser.parse_model(_CONVOLUTIONAL)),
        tmp_path / "a.onnx",
    )
    model, pixels = Detector(tmp_path / "a.onnx"), np.zeros((2160, 3840, 3), np.uint8)
    people = [[104, 208, 112, 216], [3000, 2000, 3008, 2008], [800, 800, 808, 808]]
    for x1, y1, x2, y2 in people:
        pixels[y1:y2, x1:x2] = 255
    assert not len(model(pixels, 0.9).boxes)

    sizes, run = [], model._run
    monkeypatch.setattr(model, "_run", lambda image: sizes.append(image.shape) or run(image))
    found = model(pixels, 0.9, [Box(80, 160, 160, 240), Box(2960, 1960, 3040, 2080)])
    assert sorted(found.boxes.round().tolist()) == people[:2]
    assert sizes == [(3, 224, 128)]


def test_a_graph_that_scales_its_own_input_gets_only_the_size_that_it_declares(tmp_path):
    model = onnx.load(write_detector(tmp_path / "a.onnx", "end to end"))
    size = onnx.numpy_helper.from_array(np.array([1, 3, 128, 320]), "size")
    model.graph.initializer.append(size)
    model.graph.node[0].input[0] = "scaled"
    model.graph.node.insert(
        0, onnx.helper.make_node("Resize", ["images", "", "", "size"], ["scaled"])
    )
    onnx.save(model, tmp_path / "a.onnx")
    found = Detector(tmp_path / "a.onnx")(frame(0), regions=[Box(40, 0, 200, 128)])
    assert found.boxes == pytest.approx(np.array([[80, 0, 144, 128]]), abs=1)


@pytest.mark.parametrize("size", [None, (640, 640), (128, 320)])
def test_any_regions_fit_a_mosaic_without_overlapping(size):
    random = np.random.default_rng(0)
    for _ in range(100):
        sides = np.exp(random.uniform(0, 8, (random.integers(1, 17), 2))).astype(int)
        tiles, (height, width) = arrange([Box(0, 0, *each) for each in sides], 10**7, size)
        assert (height, width) == size or height * width <= MOST_PIXELS
        places = [tile.place for tile in tiles]
        assert all(0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height for x1, y1, x2, y2 in places)
        for a, b in combinations(places, 2):
            assert min(a.x2, b.x2) < max(a.x1, b.x1) or min(a.y2, b.y2) < max(a.y1, b.y1)


def test_a_large_region_shrinks_before_a_small_one():
    (large, small), _ = arrange([Box(0, 0, 2000, 1500), Box(3000, 0, 3060, 120)], 10**7, None)
    assert (small.place.x2 - small.place.x1, small.place.y2 - small.place.y1) == (60, 120)
    assert large.place.x2 - large.place.x1 > 300


@pytest.mark.parametrize("revision", ["78c368f74ce73ee28fc7a1be418a598c71b58b52", "abc"])
def test_the_default_is_found_in_the_cache_and_known_by_its_hash(tmp_path, monkeypatch, revision):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert find_detector() is None

    cache = tmp_path / "models--opencv--object_detection_yolox"
    for folder in ("refs", f"snapshots/{revision}"):
        (cache / folder).mkdir(parents=True)
    (cache / "refs/main").write_text("abc")
    file = write_detector(cache / "snapshots" / revision / detector.DEFAULT.rpartition("/")[2])
    with pytest.raises(DetectorError, match="its hash differs"):
        find_detector()

    monkeypatch.setattr(detector, "DEFAULT_SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    assert find_detector().channels == "bgr"


def test_what_is_no_detector_is_refused_with_advice(tmp_path):
    (tmp_path / "notes.onnx").write_text("text")
    model = onnx.load(write_detector(tmp_path / "apart.onnx"))
    onnx.save(model, tmp_path / "apart.onnx", save_as_external_data=True)
    model = onnx.load(write_detector(tmp_path / "detr.onnx", "end to end"))
    onnx.helper.set_model_props(model, {"head": "RTDETRDecoder"})
    onnx.save(model, tmp_path / "detr.onnx")
    onnx.save(
        onnx.parser.parse_model(_CONVOLUTIONAL.replace("6, -1", "3, -1")), tmp_path / "odd.onnx"
    )
    for name, cause in [
        ("absent", "is not a file"),
        ("notes", "cannot load"),
        ("apart", "onnx.save"),
        ("detr", "RT-DETR"),
        ("odd", r"\(16800, 3\) is in no layout.*yolo export"),
    ]:
        with pytest.raises(DetectorError, match=cause):
            find_detector(str(tmp_path / f"{name}.onnx"))
    onnx.save(onnx.load(tmp_path / "apart.onnx"), tmp_path / "joined.onnx")
    assert len(Detector(tmp_path / "joined.onnx")(frame(2)).boxes) == 1


class _HangingUp(BaseHTTPRequestHandler):
    """A hub that promises a file, and never sends it."""

    def do_HEAD(self):
        self.send_response(200)
        for header in [("Content-Length", "1000"), ("ETag", "a"), ("X-Repo-Commit", "0" * 40)]:
            self.send_header(*header)
        self.end_headers()

    do_GET = do_HEAD  # noqa: N815


def test_a_download_that_is_cut_off_is_explained(tmp_path):
    program = """if True:
        import time; time.sleep = lambda _: None
        from models import errors, hub
        try:
            hub.download("hf:a/b/c.onnx")
        except errors.ResightError as error:
            print(error, hub.cached("hf:a/b/c.onnx"))
    """
    with HTTPServer(("127.0.0.1", 0), _HangingUp) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        run = subprocess.run(
            [sys.executable, "-c", program], env=os.environ | settings, capture_output=True
        )
        hub.shutdown()
    assert b"hf:a/b/c.onnx could not be downloaded: peer closed" in run.stdout
    assert run.stdout.split()[-1] == b"None"
