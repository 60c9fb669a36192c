"""Finding the people in a frame."""

import numpy as np
from fastapi.testclient import TestClient

from offline.datasets.drawn import HEIGHT, WIDTH, draw_person
from tests.app.calls import encode, on_disk, paused_app, refusal
from tests.harness.detector import write_detector


def test_people_are_found_once_there_is_a_detector_and_the_frame_is_not_kept(settings, tmp_path):
    frame = np.full((HEIGHT, 320, 3), 135, np.uint8)
    frame[:, 128 : 128 + WIDTH] = draw_person(1)
    files, file = {"image": encode(frame)}, tmp_path / "detector.onnx"
    with TestClient(paused_app(settings.model_copy(update={"detector": str(file)}))) as client:
        assert "detector.onnx" in client.get("/v1/detector").json()["obstacle"]
        refusal(client.post("/v1/detector", files=files), 409)
        write_detector(file)
        assert client.get("/v1/detector").json() == {"obstacle": None}
        (found,) = client.post("/v1/detector", files=files).json()["people"]
        np.testing.assert_allclose(found["box"], [128, 0, 128 + WIDTH, HEIGHT], atol=16)
        refusal(client.post("/v1/detector", files={"image": b"text"}), 415)
        assert files["image"][200:260] not in on_disk(settings.data)
