import numpy as np
import pytest

from models.site.flows import Count, count_flows

DOOR, YARD, GATE = range(3)


def moves(*tracks):
    """Of one visit, whose tracks are each a camera and two times."""
    cameras, first, last = map(np.array, zip(*tracks, strict=True))
    rows, one = np.arange(len(tracks)), np.zeros(len(tracks), int)
    flows = count_flows(cameras, first + 1.8e9, last + 1.8e9, (rows, one), [one] * 3)
    return {pair: count.likely for pair, count in flows.moves.items()}


def test_flows_have_the_range_of_the_three_linkings():
    cameras, first = np.array([YARD, DOOR, DOOR, GATE]), np.array([50.0, 0, 10, 400])
    linkings = np.array([[0, 1, 1, 3], [1, 1, 1, 3], [1, 1, 1, 1]])
    seen = np.array([0, 1, 2, 3, 0]), np.array([0, 0, 0, 1, 1])
    flows = count_flows(cameras, first, first, seen, linkings)
    assert flows.visits == Count(2, 1, 3)
    assert flows.hours == {0: (1, 1, 2), 1: (2, 1, 2)}
    assert flows.moves == {(DOOR, YARD): (1, 0, 1), (YARD, GATE): (0, 0, 1)}


@pytest.mark.parametrize(("away", "expected"), [(-2, 1), (30, 1), (600, 1), (1800, 0)])
def test_no_move_is_counted_across_a_long_absence(away, expected):
    found = moves((DOOR, 0, 4000), (YARD, 4000 + away, 4020 + away))
    assert found.get((DOOR, YARD), 0) == len(found) == expected


def test_there_and_back_are_two_moves():
    found = moves((DOOR, 0, 10), (YARD, 8, 30), (DOOR, 28, 40))
    assert found == {(DOOR, YARD): 1, (YARD, DOOR): 1}


def test_views_that_overlap_give_no_moves():
    passes = [(c, 60 * n + (n + c) % 2, 60 * n + 10 + c) for n in range(20) for c in (DOOR, YARD)]
    sitter = [(DOOR, 0, 600), *((YARD, 30 * n, 30 * n + 10) for n in range(20))]
    frames = [(n % 2, n / 2, n / 2) for n in range(40)]
    assert [moves(*tracks) for tracks in (passes, sitter, frames)] == [{}, {}, {}]
    assert moves(*sitter, (GATE, 620, 630)) == {(DOOR, GATE): 1}
