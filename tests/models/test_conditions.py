import cv2
import numpy as np
import pytest

from models.conditions import Condition, condition
from models.crops import decode, resize
from offline.datasets.drawn import draw_person
from tests.app.calls import encode

PERSON = draw_person(0)


def grey(crop, cast=(1, 1, 1)):
    return (cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)[..., None] * cast).astype(np.uint8)


def compressed(crop, kind="jpeg", quality=80):
    return decode(encode(resize(crop, 128, 48), kind, quality=quality))


@pytest.mark.parametrize(
    ("crop", "expected"),
    [
        (PERSON, Condition.COLOUR),
        (grey(PERSON), Condition.GREY),
        (grey(PERSON, (1, 0.8, 0.95)), Condition.GREY),
        (resize(PERSON, 24, 10), Condition.TINY),
        (np.full((128, 48, 3), (10, 200, 30), np.uint8), Condition.BLANK),
        (np.random.default_rng(0).integers(8, size=(128, 48, 3), dtype="u1"), Condition.BLANK),
    ],
)
def test_each_condition_is_recognised(crop, expected):
    assert condition(crop) is expected


@pytest.mark.parametrize("cast", [(1, 1, 1), (1, 0.77, 1), (0.8, 1, 0.8), (0.4, 0.31, 0.4)])
@pytest.mark.parametrize("coding", [("jpeg", 80), ("webp", 60)])
def test_tinted_infrared_is_still_grey_after_compression(cast, coding):
    crops = [compressed(grey(draw_person(person), cast), *coding) for person in range(20)]
    assert {condition(crop) for crop in crops} == {Condition.GREY}


def test_dark_clothes_by_day_are_in_colour():
    crop = np.full((128, 48, 3), 120, np.uint8)
    crop[20:64, 8:40], crop[64:124, 12:36] = (30, 30, 33), (32, 30, 30)
    assert condition(crop) is Condition.COLOUR


def test_real_people_in_dull_clothes_are_not_taken_for_grey(shared_data):
    files = [f for f in sorted(shared_data.rglob("*")) if f.suffix in (".bmp", ".png", ".jpg")]
    crops = [decode(file.read_bytes()) for file in files[::4]]
    assert np.mean([condition(crop) is Condition.COLOUR for crop in crops]) > 0.995
    assert {condition(grey(crop)) for crop in crops} == {Condition.GREY}
    pink = [condition(compressed(grey(crop, (1, 0.77, 1)))) for crop in crops]
    assert pink.count(Condition.GREY) > 0.995 * len(crops)
