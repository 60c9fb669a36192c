from dataclasses import replace

import numpy as np
import pytest

from models.fusion import FUSIONS
from models.fusion.base import FusionModel
from models.fusion.ranks import normalised_ranks, rra_rho, stuart_q
from models.fusion.scores import POINTS

MODEL = FusionModel(
    np.ones((8, 3)),
    np.ones(3),
    np.ones(3),
    np.tile(np.linspace(0, 1, POINTS), (3, 4, 1)),
)


@pytest.mark.parametrize(
    ("ranks", "q", "rho"),
    [
        ([1 / 5, 1 / 2], 4 / 25, 1 / 2),
        ([0.6, 0.1, 0.25], 217 / 4000, 15 / 32),
        ([0.05, 1, 1], 1141 / 8000, 3423 / 8000),
        ([0.1, 0.2, 0.3, 0.4], 1 / 80, 64 / 625),
    ],
)
def test_rank_statistics_have_their_exact_values(ranks, q, rho):
    column = np.array(ranks)[:, None]
    assert stuart_q(column) == pytest.approx([q])
    assert rra_rho(column) == pytest.approx([rho])


def test_tied_distances_share_their_average_rank():
    assert normalised_ranks(np.array([[3.0, 1, 3, 2]])).tolist() == [[0.875, 0.25, 0.875, 0.5]]


@pytest.mark.parametrize("rule", FUSIONS)
@pytest.mark.parametrize("size", [1, 2, 50])
def test_a_candidate_that_every_method_prefers_wins(rule, size):
    distances = np.random.default_rng(size).uniform(1, 2, (3, size))
    distances[:, -1] = 0.5
    fused = FUSIONS[rule](distances, MODEL)
    assert np.isfinite(fused.distances).all()
    assert fused.distances.argmin() == size - 1
    assert fused.weights.sum() == pytest.approx(1)


def test_a_method_counts_for_its_share_of_the_distance_and_not_its_factor():
    fused = FUSIONS["learned"](np.eye(3), replace(MODEL, scales=np.array([1.0, 1, 8])))
    assert fused.distances == pytest.approx([1 / 3] * 3)
    assert fused.weights == pytest.approx([0.1, 0.1, 0.8])


def test_adaptive_ignores_a_method_that_tells_nobody_apart():
    distances = np.array([[1.0, 2, 3], [2, 2, 2], [3, 1, 2]])
    assert FUSIONS["adaptive"](distances, MODEL).weights[1] == 0
