import numpy as np
import pytest

from models.bundle import STARTER, Bundle
from models.embedding import take
from models.ranking import rank
from models.review import Knowledge, choose_pairs, track_distances
from offline.datasets.drawn import draw_person


def plain_choice(distances, known):
    def unsettled(a, b):
        owners = known.owners[a], known.owners[b]
        answered = owners in known.answered or owners[::-1] in known.answered
        return known.cameras[a] != known.cameras[b] and not answered

    proposals = []
    for a in np.flatnonzero(~known.labelled):
        if others := [(d, a, b) for b, d in enumerate(distances[a]) if unsettled(a, b)]:
            proposals.append(min(others))
    chosen = []
    for distance, a, b in sorted(proposals):
        if not {known.owners[a], known.owners[b]} & {
            known.owners[t] for c in chosen for t in c[:2]
        }:
            chosen.append((a, b, distance))
    return chosen


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_is_that_of_a_plain_version(seed):
    rng = np.random.default_rng(seed)
    labelled = rng.random(30) < 0.4
    owners = np.where(labelled, rng.integers(4, size=30), 4 + np.arange(30))
    answered = set(map(tuple, rng.choice(owners, (150, 2))))
    known = Knowledge(rng.integers(3, size=30), owners, labelled, answered)
    distances = rng.random((30, 30))
    expected = plain_choice(distances, known)
    assert len(expected) > 3
    assert choose_pairs(distances, known, 100) == expected
    assert choose_pairs(distances, known, 3) == expected[:3]


def test_tracks_are_as_far_apart_as_a_search_by_vectors_finds_them():
    bundle = Bundle.load(STARTER)
    crops = [draw_person(person, 0, shot) for person in range(3) for shot in range(3)]
    embedded = bundle.embed(crops, [None] * 9)
    for one in embedded.values():
        one.codes[:] = 0  # Which adds the same to every distance.
    distances = track_distances(bundle, embedded)
    found = rank(bundle, take(embedded, [0]), embedded, np.arange(9)).fused
    assert found.rows.tolist() == distances[0].argsort().tolist()
    assert np.ptp(found.distances - np.sort(distances[0])) < 1e-3
