import numpy as np
import pytest

from models.adaptation import (
    AXES,
    DAMPING_UNIT,
    MEAN_PEOPLE,
    WHITENING,
    Adaptation,
    CameraMode,
    hubness_power,
    summarise,
)
from models.arrays import squared_distances
from models.bundle import STARTER, Bundle
from models.embedding import Embedding, distances, join, take

DOOR, YARD = CameraMode("door", False), CameraMode("yard", False)


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load(STARTER)


def sightings(bundle, people, camera, bias=1.0, noise=1.5):
    """Each value is the sum of a person's part, the camera's and the sighting's own."""
    rng = np.random.default_rng([0, camera])

    def values(size, salt):
        own = np.array([np.random.default_rng([1, salt, p]).normal(size=size) for p in people])
        return np.float32(own + bias * rng.normal(size=size) + noise * rng.normal(size=own.shape))

    embeddings = {}
    for salt, (name, method) in enumerate(bundle.methods.items()):
        vectors = method.normalise(values(method.dimensions, salt))
        embeddings[name] = Embedding(vectors)
    return embeddings


def rank1(bundle, door, yard, statistics, people):
    adaptation, rows = Adaptation(bundle, statistics), slice(people)
    probes = adaptation.correct(take(door, rows), [DOOR] * people)
    gallery = adaptation.correct(take(yard, rows), [YARD] * people)
    found = distances(probes, gallery)["lomo"]
    assert np.isfinite(found).all()
    return np.mean(found.argmin(1) == np.arange(people))


@pytest.mark.parametrize(("people", "gain"), [(1, 0), (5, 0), (20, 0.1), (200, 0.05)])
def test_biased_cameras_match_at_least_as_well_once_corrected(bundle, people, gain):
    door, yard = (sightings(bundle, range(people), camera, 4, 1.2) for camera in (0, 1))
    statistics = {DOOR: summarise(bundle, door), YARD: summarise(bundle, yard)}
    before, after = (rank1(bundle, door, yard, known, people) for known in ({}, statistics))
    assert after >= before + gain


def test_one_person_seen_again_and_again_counts_once(bundle):
    everyone = sightings(bundle, range(20), 0)
    even = summarise(bundle, everyone)
    crowded = summarise(bundle, join([everyone, take(everyone, [3] * 200)]))
    assert crowded.people == pytest.approx(even.people) == 20
    for name, moments in even.methods.items():
        np.testing.assert_allclose(crowded.methods[name].mean, moments.mean, atol=1e-3)
    ours, theirs = (
        Adaptation(bundle, {DOOR: one}).correct(everyone, [DOOR] * 20) for one in (even, crowded)
    )
    np.testing.assert_allclose(ours["ffn"].vectors, theirs["ffn"].vectors, atol=1e-3)


def test_a_probe_from_an_empty_camera_is_still_found(bundle):
    door, yard = (sightings(bundle, range(50), camera, 0.5, 0.5) for camera in (0, 1))
    assert rank1(bundle, door, yard, {YARD: summarise(bundle, yard)}, 50) == 1


@pytest.mark.parametrize("people", [20, 200])
def test_whitening_agrees_with_the_plain_version(bundle, people):
    door, method = sightings(bundle, range(people), 0), bundle.methods["ffn"]
    statistics = summarise(bundle, door)
    for span in method.spans:
        variances, axes = np.linalg.eigh(np.cov(door["ffn"].vectors[:, span].T, bias=True))
        rest = slice(max(len(variances) - AXES, 1))
        variances[rest] = variances[rest].mean()
        share = WHITENING * (people / (people + len(variances))) ** 2
        scales = (1 - share + share * variances / variances.mean()) ** -0.5
        damping = statistics.methods["ffn"].damping[:, span] / DAMPING_UNIT
        ours = np.eye(len(scales)) - damping.T @ damping
        np.testing.assert_allclose(ours, axes * (scales / scales[0]) @ axes.T, atol=1e-4)


@pytest.mark.parametrize(("people", "copies"), [(3, 1), (30, 1), (30, 9), (250, 1)])
def test_correction_agrees_with_the_plain_version(bundle, people, copies):
    crowd = take(sightings(bundle, range(people), 0), list(range(people)) * copies)
    count = people * copies  # Copies who are taken for different people tie in their distances.
    statistics = summarise(bundle, crowd, who=np.arange(count))
    every = join([crowd, sightings(bundle, range(300, 310), 0)])
    found = Adaptation(bundle, {DOOR: statistics}).correct(every, [DOOR] * (count + 10))
    trust = count / (count + MEAN_PEOPLE)
    for name, method in bundle.methods.items():
        mean, damping, _ = statistics.methods[name]
        x = every[name].vectors - mean.astype(float) * (trust + (1 - trust) * trust / 2)
        for span in method.spans:
            axes = damping[:, span] / DAMPING_UNIT
            x[:, span] -= x[:, span] @ axes.T @ axes
        x = method.normalise(x)
        np.testing.assert_allclose(found[name].vectors, x, atol=1e-4)
        room = np.sort(squared_distances(x, x[:count]))[:, 2 : 3 + round(count / 50)].mean(1)
        if copies == 1:
            hubness = (room[: count : 1 + count // 64].mean() / room).clip(0.5, 2)
            assert found[name].hubness == pytest.approx(hubness ** hubness_power(count), rel=1e-4)
        else:  # The crowd has no room at all, so strangers count as far from it as any can.
            assert found[name].hubness[count:] == pytest.approx(0.5 ** hubness_power(count))
