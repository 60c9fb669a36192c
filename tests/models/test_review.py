import numpy as np
import pytest

from models.review import Knowledge, choose_pairs, track_distances
from tests.models.site.simulated import learn, passing, retimed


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


def test_a_copy_is_at_0_and_strangers_at_1_and_two_in_one_view_are_never_asked_about():
    scorer, rows = learn(passing(100)[0]), np.append(np.arange(90), [0, 1])
    tracks = passing(30, seed=1)[0][rows]
    distances = track_distances(scorer, retimed(tracks, 1e4 * np.append(np.arange(91), 1)))
    assert distances[0, 90] == pytest.approx(0, abs=1e-3)
    assert distances[:30, 60:90].mean() == pytest.approx(1, abs=0.03)
    assert distances[:30, 30:60].argmin(1).tolist() == list(range(30))
    assert distances[1, 91] == distances[91, 1] == np.inf
