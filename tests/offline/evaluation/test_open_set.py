import numpy as np

from offline.evaluation.site import OpenSet, Trial, staying


def test_a_confident_match_with_the_wrong_person_finds_nobody():
    present = [Trial(True, True, 0.001, 0.95), Trial(True, False, 0.001, 0.91)]
    absent = [Trial(False, False, chance, 0.05) for chance in (0.03, 0.15, 0.6, 0.9)]
    measured = OpenSet.of(present + absent)
    by_rate = {rate.requested: (rate.false_matches, rate.found) for rate in measured.rates}
    assert [by_rate[rate] for rate in (1, 5, 20)] == [(0, 50), (25, 50), (50, 50)]
    bins = [(one.searches, round(one.stated), one.right) for one in measured.reliability]
    assert bins == [(4, 5, 0), (2, 93, 50)]
    assert OpenSet.of(present) is None


def test_half_of_the_probes_people_leave_with_all_their_crops():
    gallery = np.repeat(np.arange(12), 2)
    left = np.bincount(gallery, staying(gallery, np.arange(10)))
    assert sorted(left[:10]) == [0] * 5 + [2] * 5
    assert left[10:].tolist() == [2, 2]
