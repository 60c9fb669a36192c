from itertools import product

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, top_k_accuracy_score

from offline.errors import DatasetError
from offline.evaluation.metrics import Outcome, outcome, paired_test, score


def test_matches_at_ranks_one_and_three():
    assert outcome(np.array([True, False, True, False])) == pytest.approx((1, 5 / 6, 2 / 3))


@pytest.mark.parametrize("length", [0, 5])
def test_a_list_without_a_true_match_has_no_outcome(length):
    assert outcome(np.zeros(length, bool)) is None


def test_average_precision_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    for share in np.linspace(0, 1, 30):
        distances, same = rng.random(80), rng.random(80) < share
        same[0] = True
        expected = average_precision_score(same, -distances)
        assert outcome(same[np.argsort(distances)]).ap == pytest.approx(expected)


def test_single_shot_cmc_is_top_k_accuracy():
    people = np.arange(90)
    distances = np.random.default_rng(1).normal(size=(90, 90)) - np.eye(90)
    scores = score([outcome(np.argsort(row) == i) for i, row in enumerate(distances)])
    for rank in (1, 5, 50):
        expected = 100 * top_k_accuracy_score(people, -distances, k=rank)
        assert scores.cmc[rank - 1] == pytest.approx(expected)


def test_scores_agree_with_plain_loops():
    lists = np.random.default_rng(2).random((200, 70)) < 0.03
    cmc, total_ap, total_inp, matched = np.zeros(50), 0, 0, 0
    for hits in lists:
        found, precisions = 0, []
        for rank, hit in enumerate(hits, 1):
            found += hit
            if hit:
                precisions.append(found / rank)
                hardest = rank
            if found and rank <= 50:
                cmc[rank - 1] += 1
        if found:
            matched += 1
            total_ap += sum(precisions) / found
            total_inp += 1 - (hardest - found) / hardest

    scores = score([outcome(hits) for hits in lists])

    assert 0 < matched < 200
    assert (scores.probes, scores.unmatched) == (200, 200 - matched)
    assert scores.cmc == pytest.approx(100 * cmc / matched)
    assert scores.map == pytest.approx(100 * total_ap / matched)
    assert scores.minp == pytest.approx(100 * total_inp / matched)


def test_a_gallery_shorter_than_the_curve_ends_at_one_hundred():
    assert score([Outcome(1, 1, 1), Outcome(2, 0.5, 0.5)]).cmc == [50] + [100] * 49


def test_no_matched_probe_is_an_error_and_not_a_zero():
    with pytest.raises(DatasetError, match="none of the 2 probes has a true match"):
        score([None, None])


@pytest.mark.parametrize("gains", [[], [0, 0], [1] * 6, [3, -1, 0, 2, 2, -4, 1], [-2, -2, 1, -1]])
def test_the_paired_test_counts_every_way_to_flip_the_gains(gains):
    totals = [abs(np.dot(signs, gains)) for signs in product((-1, 1), repeat=len(gains))]
    expected = np.mean(np.array(totals) >= abs(sum(gains)))
    assert paired_test(np.array(gains, int)) == pytest.approx(expected)


def test_searching_for_the_same_people_again_adds_no_certainty():
    gains = np.array([1, 1, 1, -1, 0, 1])
    assert paired_test(10 * gains) == pytest.approx(paired_test(gains))
