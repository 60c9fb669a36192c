import numpy as np

from models.arrays import squared_distances
from models.features.lomo import lomo
from offline.datasets import load_dataset, read_crop
from offline.datasets.drawn import draw_person, write_people


def test_each_of_the_three_numbers_changes_the_drawing():
    crops = [draw_person(*numbers) for numbers in [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]]

    assert {(crop.shape, crop.dtype.name) for crop in crops} == {((128, 64, 3), "uint8")}
    assert len({crop.tobytes() for crop in crops}) == 4


def test_written_people_load_as_they_were_drawn(tmp_path):
    write_people(tmp_path, [3, 12], ["door", "yard"], shots=2)
    samples = load_dataset(tmp_path).samples

    assert (len(samples), samples[-1].person, samples[-1].camera) == (8, "012", "yard")
    assert np.array_equal(read_crop(samples[-1]), draw_person(12, camera=1, shot=1))


def test_people_are_recognisable_from_another_camera():
    probes, gallery = (
        np.array([lomo(draw_person(person, camera)) for person in range(30)]) for camera in (0, 1)
    )
    nearest = squared_distances(probes, gallery).argmin(axis=1)
    assert np.mean(nearest == np.arange(30)) >= 0.8
