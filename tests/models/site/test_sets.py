"""Groups of rows, and how alike two sets of tracks are, against plain versions."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from models.arrays import group_means, turns, unit
from models.prior import Flaws
from models.site.looks import Looks, Pairs, camera_shares
from tests.models.site.simulated import NEW, WEIGHTS, looks_of, tracks_of

QUALITIES = ["colour", "grey", "tiny", "blurred partial grey", "soft colour"]


def mixed(count):
    """Tracks of every sort, and a group for each."""
    rng = np.random.default_rng(count)
    times = np.where(rng.random(count) < 0.3, np.nan, rng.uniform(0, 100, count))
    cameras, qualities = rng.choice(["door", "yard"], count), rng.choice(QUALITIES, count)
    groups = 7 * rng.integers(-1, 5, count)
    tracks = tracks_of(looks_of(groups // 7 + 1), cameras, times, qualities)
    return replace(tracks, people=rng.integers(-1, 3, count)), groups


@pytest.mark.parametrize("count", [0, 1, 40])
def test_turns_and_group_means(count):
    groups, values = mixed(count)[1], np.random.default_rng(0).normal(size=(count, 3))
    assert turns(groups).tolist() == [sum(groups[:row] == groups[row]) for row in range(count)]
    plain = np.reshape([values[groups == one].mean(0) for one in sorted({*groups})], (-1, 3))
    rows, column = group_means(groups, values, values[:, 0])
    assert rows == pytest.approx(plain, abs=1e-6)
    assert column == pytest.approx(plain[:, 0], abs=1e-6)


@pytest.mark.parametrize("count", [0, 1, 8, 40])
def test_merged_tracks(count):
    tracks, groups = mixed(count)
    merged = tracks.merged(groups)
    assert len(merged) == len({*groups})
    for row, group in enumerate(sorted({*groups})):
        own = tracks[np.flatnonzero(groups == group)]
        for name, one in own.embeddings.items():
            mean = one.vectors.mean(0)
            assert merged.embeddings[name].vectors[row] == pytest.approx(mean, abs=1e-6)
        known = [time for time in (*own.first, *own.last) if not np.isnan(time)] or [np.nan]
        np.testing.assert_equal((merged.first[row], merged.last[row]), (min(known), max(known)))
        kinds = Counter(own.qualities)
        assert kinds[merged.qualities[row]] == max(kinds.values())
        assert (merged.cameras[row], merged.people[row]) == (own.cameras[0], own.people[0])


def test_some_tracks_keep_their_rejections_and_footage():
    footage = np.array([[1, 0, 5], [1, 10, 15], [1, 20, 25], [1, 12, 13.0]])
    tracks = tracks_of(looks_of([0] * 4), "door")
    some = replace(tracks, rejected=[(0, 1), (2, 3)], footage=footage)[np.array([3, 2, 1])]
    two = some.two_people(np.arange(3)[:, None], np.arange(3))
    assert np.argwhere(two).tolist() == [[0, 1], [0, 2], [1, 0], [2, 0]]


def test_pairs_of_sets():
    tracks, groups = mixed(30)
    hubness = np.random.default_rng(0).uniform(0.5, 2, (2, 30))
    each = zip(tracks.embeddings.items(), hubness, strict=True)
    tracks = tracks.looking({n: type(e)(e.vectors, h) for (n, e), h in each})
    looks = Looks.of(tracks, WEIGHTS).pooled(groups)
    shares = camera_shares(np.unique_inverse(groups)[1], tracks.known_views, 2)
    every = Pairs.every(looks, looks, shares @ shares.T)
    factors = np.array([*WEIGHTS.values()]) @ hubness
    cosines = sum(WEIGHTS[n] * e.vectors @ e.vectors.T for n, e in tracks.embeddings.items())
    sets = [np.flatnonzero(groups == one) for one in sorted({*groups})]
    for i, j in np.ndindex(every.scores.shape):
        a, b = sets[i], sets[j]
        across, ours, theirs = (cosines[np.ix_(*two)].mean() for two in ((a, b), (a, a), (b, b)))
        distance = (1 - across / (ours * theirs) ** 0.25) * factors[a].mean() * factors[b].mean()
        pairs = [(tracks.qualities[x], tracks.qualities[y]) for x in a for y in b]
        flaws = [np.mean([flaw in x and flaw in y for x, y in pairs]) for flaw in Flaws._fields]
        cameras = np.mean(tracks.cameras[a, None] == tracks.cameras[b])
        found = every.scores[i, j], every.cameras[i, j], *every.flaws[i, j]
        assert found == pytest.approx((1 - distance, cameras, *flaws), abs=1e-5)

    a, b = np.indices(every.scores.shape).reshape(2, -1)
    some = Pairs.rowwise(looks.take(a), looks.take(b), np.vecdot(shares[a], shares[b]))
    for rowwise, whole in zip(some, every, strict=True):
        assert rowwise == pytest.approx(whole[a, b], abs=1e-5)


def test_a_copy_scores_1_and_an_unknown_camera_could_be_any():
    tracks = tracks_of(unit(looks_of([0] * 3, 0)), ["door", "yard", ""])
    (pairs,) = NEW.compare(tracks, np.arange(3), tracks, np.arange(3), [WEIGHTS])
    assert pairs.scores == pytest.approx(1, abs=1e-5)
    assert pairs.cameras.tolist() == [[1, 0, 1], [0, 1, 1], [1, 1, 1]]
