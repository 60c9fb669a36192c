from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from models.adaptation import hubness_power
from models.site import linking
from models.site.linkage import Linkage
from models.site.linking import LIKELY, Linker, link
from models.site.looks import Looks, Pairs
from models.site.strangers import unknown
from tests.models.site.simulated import (
    NEW,
    PRIOR,
    SIZE,
    WEIGHTS,
    learn,
    looks_of,
    passing,
    retimed,
    tracks_of,
)


@pytest.fixture(scope="module")
def day():
    tracks = passing()[0]
    return learn(tracks), tracks


def together(numbers):
    return numbers[:, None] == numbers


@pytest.mark.parametrize("ahead", [None, 64])
def test_people_become_visits_and_the_count_lies_in_its_range(day, monkeypatch, ahead):
    if ahead:
        monkeypatch.setattr(linking, "_AHEAD", ahead)
    strict, likely, loose, (*links,) = link(*day)
    assert np.mean(likely[:300] == likely[300:600]) > 0.97
    assert len(set(loose)) <= len(set(likely)) == pytest.approx(600, abs=10)
    assert len(set(loose)) <= 600 <= len(set(strict))
    assert len(links) == len(set(strict)) - len(set(loose))
    assert all(strict[a] != strict[b] and loose[a] == loose[b] for a, b, _ in links)
    assert abs(links[0].confidence - 0.5) < abs(links[-1].confidence - 0.5)


def test_strangers_are_not_linked(day):
    assert len(set(link(day[0], passing(shared=False, seed=1)[0]).likely)) > 890


def test_someone_is_linked_across_a_thousand_tracks(day):
    people = np.arange(1100) % 1000
    tracks = tracks_of(looks_of(people, 0.3), "door", 10.0 * np.arange(1100))
    likely = link(day[0], tracks).likely
    assert (likely[:100] == likely[1000:]).all()


@pytest.mark.parametrize(("rows", "count"), [([], 0), ([0], 1), ([0, 300], 1), ([0, 1, 300], 2)])
def test_a_quiet_day(day, rows, count):
    tracks = day[1][np.array(rows, int)]
    for scorer in (day[0], NEW, learn(tracks)):
        assert len(set(link(scorer, tracks).likely)) == count


def test_the_operator_always_wins(day):
    scorer, tracks = day
    people = tracks.people.copy()
    people[[0, 600, 1, 301]] = 5, 5, 6, 7
    for numbers in link(scorer, replace(tracks, people=people, rejected=[(302, 2)]))[:3]:
        assert numbers[0] == numbers[600]
        assert numbers[1] != numbers[301]
        assert numbers[2] != numbers[302]


@pytest.mark.parametrize(
    ("camera", "later", "one"),
    [("door", 0, False), ("door", 600, True), ("yard", 0, False), ("gate", 0, True)],
)
def test_only_one_view_or_a_learned_walk_parts_twins_who_are_seen_at_once(day, camera, later, one):
    twins = tracks_of(looks_of([0, 0], 0.1), ["door", camera], np.array([0.0, later]))
    assert [a == b for a, b in link(day[0], twins)[:3]] == [one] * 3


@pytest.mark.parametrize(
    ("second", "one"), [((1, 3, 9), False), ((1, 6, 9), True), ((2, 3, 9), True)]
)
def test_a_recording_with_no_time_still_shows_who_was_in_view_together(second, one):
    twins = tracks_of(looks_of([0, 0], 0.1), "door")
    a, b = link(NEW, replace(twins, footage=np.array([(1, 0, 5), second], float))).likely
    assert (a == b) == one


def test_blank_tracks_are_linked_by_names_and_never_by_looks():
    tracks = tracks_of(looks_of([0] * 6, 0.01), "door", qualities=["colour"] * 2 + ["blank"] * 4)
    tracks = replace(tracks, people=np.array([-1, -1, -1, -1, 3, 3]))
    for scorer in (NEW, learn(tracks), learn(tracks[np.arange(2, 6)])):
        assert link(scorer, tracks).loose.tolist() == [0, 0, 2, 3, 4, 4]


def test_a_person_whose_first_track_is_blank_is_still_linked_by_their_others():
    looks = looks_of([1, 0, 0, 0, 0], 0.1)
    tracks = tracks_of(looks, "door", qualities=["blank"] + ["colour"] * 4)
    assert len(set(link(NEW, replace(tracks, people=np.array([3, 3, 3, 3, -1]))).likely)) == 1


@pytest.mark.parametrize("seed", range(20))
def test_the_linkings_are_nested_and_never_hold_two_people(day, seed):
    rng, count = np.random.default_rng(seed), 40
    cameras = rng.choice(["door", "yard", "gate"], count)
    timed, first = rng.random(count) < 0.6, rng.uniform(0, 80, count)
    last, recording = first + 4, np.where(timed, np.nan, rng.integers(2, size=count))
    names = np.append(rng.integers(3, size=6), np.full(count - 6, -1))
    rejected = [(int(rng.integers(row)), row) for row in range(30, count)]
    tracks = tracks_of(looks_of(rng.integers(3, size=count), rng.uniform(0.2, 1.2), seed), cameras)
    tracks = replace(
        retimed(tracks, np.where(timed, first, np.nan)),
        people=names,
        rejected=rejected,
        footage=np.column_stack([recording, first, last]),
    )

    def two_people(a, b):
        if min(names[a], names[b]) >= 0:
            return names[a] != names[b]
        at_once, both = abs(first[a] - first[b]) < 4, timed[a] and timed[b]
        in_view = cameras[a] == cameras[b] and (both or recording[a] == recording[b])
        a_walk_apart = both and {cameras[a], cameras[b]} == {"door", "yard"}
        return (a, b) in rejected or (at_once and (in_view or a_walk_apart))

    strict, likely, loose = map(together, link(day[0], tracks)[:3])
    assert (together(names) & (names >= 0) <= strict).all()
    assert (strict <= likely).all()
    assert (likely <= loose).all()
    assert loose.sum() > 2 * count
    assert not any(loose[pair] for pair in combinations(range(count), 2) if two_people(*pair))


def test_a_sure_link_goes_before_a_likely_one_that_would_rule_it_out():
    cosines = [[1, 0.64, 0.63, 0.3], [0.64, 1, 0.63, 0.3], [0.63, 0.63, 1, 0.5], [0.3, 0.3, 0.5, 1]]
    looks = np.tile(np.pad(np.linalg.cholesky(cosines), ((0, 0), (0, SIZE // 2 - 4))), 2)
    tracks = replace(tracks_of(looks, [*"abcd"]), rejected=[(0, 3)])
    assert Linker(NEW, tracks).join_down_to(LIKELY).tolist() == [0, 0, 0, 3]
    assert link(NEW, tracks[np.array([2, 3])]).likely.tolist() == [0, 0]


def test_a_link_that_is_only_possible_widens_the_range():
    looks = np.zeros((2, SIZE // 2))
    looks[:, :2] = np.linalg.cholesky([[1, 0.32], [0.32, 1]])
    _, likely, loose, (doubted,) = link(NEW, tracks_of(np.tile(looks, 2), ["door", "yard"]))
    assert (likely.tolist(), loose.tolist()) == ([0, 1], [0, 0])
    assert 0.4 < doubted.confidence < 0.57


@pytest.mark.parametrize(
    ("size", "noise", "every", "passes"),
    [(4, 1, np.nan, 4), (300, 1, np.nan, 8), (300, 0.1, np.nan, 1), (4, 1, 40, 4), (4, 1, 20, 1)],
)
def test_near_copies_and_the_pieces_of_one_pass_add_no_passes(size, noise, every, passes):
    tracks = tracks_of(looks_of([0] * 2 * size, noise), "door", every * np.arange(2 * size))
    sets = Linkage(NEW, tracks)
    for row in range(1, size):
        sets.join(0, row)
        sets.join(size, size + row)
    (terms,) = sets.terms(np.array([0]), np.array([size]))
    assert terms[[*dict(PRIOR.linking)].index("smaller")] == pytest.approx(passes**-0.5)


def plain_odds(scorer, tracks):
    """Return a function that gives the log odds of two of some sets, as the prior spells them."""
    corrected, raw = (Looks.of(one, WEIGHTS) for one in (scorer.correct(tracks), tracks))
    same = tracks.cameras[:, None] == tracks.cameras
    walks, strangers = scorer.site.walks, scorer.strangers(WEIGHTS)
    early, late = unknown(scorer.population.people), hubness_power(scorer.population.people)

    def pair(looks, a, b):
        means = (Looks(*(x[s].mean(0)[None] for x in looks)) for s in (a, b))
        return Pairs.every(*means, same[np.ix_(a, b)].mean(keepdims=True))

    def odds(a, b, sets):
        pairs, ours, theirs = pair(corrected, a, b), np.array(a)[:, None], np.array(b)
        smaller, larger = sorted([len(a), len(b)])
        score = strangers.normalised(pairs).item()
        regulars = sum(len(one) for one in sets if len(one) > 2) / (len(tracks) + 1)
        terms = {
            "intercept": 1,
            "score": score,
            "unknown": early,
            "score_unknown": early * score,
            "raw_unknown": early * NEW.strangers(WEIGHTS).normalised(pair(raw, a, b)).item(),
            "crowded": late,
            "score_crowded": late * score,
            "rarity_crowded": late * -strangers.log_shares(pairs).item(),
            "camera": np.mean(tracks.cameras[ours] == tracks.cameras[theirs]),
            "walks": walks.within_reach(tracks, ours, theirs).any() / larger,
            "timing": np.log(np.exp(walks.among(tracks, ours, theirs)).mean()),
            "larger": larger**-0.5,
            "smaller": smaller**-0.5,
            "variety": min(corrected.vectors[one].var(0).sum() for one in (a, b)),
            "regulars": regulars,
            "regulars_unknown": early * regulars,
        }
        total = sum(weight * terms[name] for name, weight in PRIOR.linking) - np.log(len(sets))
        alone = Pairs.every(corrected.take(a), corrected.take(b), same[ours, theirs])
        each = strangers.normalised(alone)
        unlike = max(score, each.max()) < strangers.deviation
        return -np.inf if unlike or walks.apart(tracks, ours, theirs).any() else total

    return odds


def greedy(scorer, tracks):
    """Try every pair of sets, join the best, and begin again."""
    odds, sets, joined = plain_odds(scorer, tracks), [[row] for row in range(len(tracks))], []
    while len(sets) > 1:
        best, a, b = max((odds(a, b, sets), a, b) for a, b in combinations(sets, 2))
        if best < 0.3:
            break
        sets = [a + b, *(one for one in sets if one not in (a, b))]
        joined.append(best)
    numbers = {row: min(one) for one in sets for row in one}
    return np.array([numbers[row] for row in range(len(tracks))]), joined


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("learned", [False, True])
def test_the_linker_is_a_greedy_agglomeration(day, monkeypatch, learned, seed):
    rng, scorer = np.random.default_rng(seed), day[0] if learned else NEW
    times = 44.0 * rng.integers(6, size=14)
    looks = looks_of(rng.integers(4, size=14), 0.8, seed)
    tracks = tracks_of(looks, rng.choice(["door", "yard", "gate"], 14), times)
    numbers, odds = greedy(scorer, tracks)
    assert len(odds) > 3
    assert (together(link(scorer, tracks).likely) == together(numbers)).all()

    monkeypatch.setattr(linking, "_SURE", np.inf)  # One join at a time.
    monkeypatch.setattr(linking, "_STEP", 0)
    linker = Linker(scorer, tracks)
    linker.join_down_to(LIKELY)
    confidences = np.array([linker.link(join).confidence for join in linker.joins])
    assert np.log(confidences / (1 - confidences)) == pytest.approx(odds, abs=1e-3)
