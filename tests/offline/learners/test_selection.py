import numpy as np
import pytest

from models.metric import SHARED
from offline.learners.problem import Problem
from offline.learners.selection import cross_validate

PEOPLE, CAMERAS = np.arange(80) // 2, np.arange(80) % 2


def choose(views, swapped):
    """Each setting sees every person exactly, but for some pairs whom one camera confuses."""
    problem = Problem({}, PEOPLE, CAMERAS, views, PEOPLE // 20)

    def embed(rows, held):
        assert not set(PEOPLE[rows]) & set(PEOPLE[held])
        for pairs in swapped.values():
            confused = np.isin(PEOPLE // 2, pairs) & (CAMERAS == 1)
            yield np.eye(40)[np.where(confused, PEOPLE ^ 1, PEOPLE)[held]]

    return cross_validate(problem, list(swapped), embed)[0]


@pytest.mark.parametrize(
    ("swapped", "for_the_site", "for_others"),
    [
        ({"safe": [0], "bold": [1]}, "safe", "safe"),
        ({"safe": [0, 1, 2], "bold": [3, 4]}, "bold", "safe"),
        ({"safe": range(12), "bold": [3, 4]}, "bold", "bold"),
    ],
)
def test_a_bundle_for_other_sites_is_bold_only_on_clear_evidence(swapped, for_the_site, for_others):
    assert choose(CAMERAS, swapped) == for_the_site
    assert choose(np.full(80, SHARED), swapped) == for_others
