import hashlib

import numpy as np
import pytest
from huggingface_hub import constants

from models import detector
from models.detector import Detector, find_detector
from models.errors import DetectorError
from tests.harness.detector import write_detector


def frame(channel, scale=1):
    """Someone who stands out in one channel only."""
    pixels = np.full((128, 320, 3), 135, np.uint8)
    pixels[:, 80:144, channel] = 255
    return pixels.repeat(scale, 0).repeat(scale, 1)


@pytest.mark.parametrize(("yolox", "first"), [(True, 2), (False, 0)])
def test_each_layout_gives_boxes_in_the_frames_pixels(tmp_path, yolox, first):
    file = write_detector(tmp_path / "a.onnx", yolox=yolox)
    boxes, scores = Detector(file)(frame(first, scale=3))
    assert boxes == pytest.approx(np.array([[240, 0, 432, 384]]), abs=0.01)
    assert scores == pytest.approx([0.9])
    assert Detector(file)(frame(2 - first)).boxes.shape == (0, 4)
    assert len(Detector(file, "rgb" if yolox else "bgr")(frame(2 - first)).boxes) == 1


def test_the_default_is_found_in_the_cache_and_known_by_its_hash(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert find_detector() is None

    cache = tmp_path / "models--opencv--object_detection_yolox"
    for folder in ("refs", "snapshots/abc"):
        (cache / folder).mkdir(parents=True)
    (cache / "refs/main").write_text("abc")
    file = write_detector(cache / "snapshots/abc" / detector.DEFAULT.rpartition("/")[2])
    with pytest.raises(DetectorError, match="its hash differs"):
        find_detector()

    monkeypatch.setattr(detector, "DEFAULT_SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    assert find_detector().channels == find_detector(str(file)).channels == "rgb"


def test_what_is_no_detector_is_refused(tmp_path):
    (tmp_path / "notes.onnx").write_text("text")
    for name, cause in [("absent.onnx", "is not a file"), ("notes.onnx", "cannot load")]:
        with pytest.raises(DetectorError, match=cause):
            find_detector(str(tmp_path / name))
