"""Floors under the published accuracy, on the first split of each data set."""

import pytest
from rich.progress import Progress

from models.bundle import Bundle, starter_files
from models.fusion import DEFAULT_FUSION
from offline.datasets import load_dataset, make_splits
from offline.evaluation.run import evaluate
from offline.foundation import load_foundation

SUBJECTS = {
    "starter": lambda: Bundle.from_files(starter_files()),
    "light": lambda: Bundle.from_files(starter_files(light=True)),
    "trained": lambda: load_foundation(None),
}


@pytest.mark.parametrize(
    ("name", "subject", "floor"),
    [
        ("VIPeR", "starter", 45),
        ("VIPeR", "light", 35),
        ("VIPeR", "trained", 67),
        ("PRID450S", "starter", 75),
        ("PRID450S", "light", 68),
    ],
)
def test_the_right_person_is_first_often_enough(shared_data, name, subject, floor):
    dataset = load_dataset(shared_data / name)
    splits = make_splits(dataset, 1)
    result = evaluate(dataset, splits, SUBJECTS[subject](), Progress(disable=True), seed=0)
    assert result.fusions[DEFAULT_FUSION][0].cmc[0] >= floor
