"""Cutting who is who into visits."""

from hypothesis import given
from hypothesis import strategies as st

from models.site.cutting import cut, obey

HOUR = 3600


def hours(*spans):
    return {id: (first * HOUR, last * HOUR) for id, (first, last) in enumerate(spans)}


def likely(times):
    numbers = cut(dict.fromkeys(times, (0, 0, 0)), times)
    return [numbers[id][1] for id in times]


def test_a_visit_ends_after_six_hours_in_which_none_of_its_tracks_was_seen():
    assert likely(hours((0, 5), (1, 1), (10.9, 11), (17.1, 17.2))) == [0, 0, 0, 3]


def test_a_visit_lasts_at_most_24_hours():
    assert likely(hours(*((5 * n, 5 * n + 1) for n in range(11)))) == [0] * 5 + [5] * 5 + [10]


def test_a_doubtful_link_does_not_move_the_end_of_a_likely_visit():
    times = hours((0, 1), (5, 12), (17, 22), (26, 28))
    numbers = cut({0: (0, 0, 0), **dict.fromkeys((1, 2, 3), (1, 1, 0))}, times)
    assert [own[1] for own in numbers.values()] == [0, 1, 1, 1]


def test_a_name_joins_no_tracks_across_a_silence():
    times = hours((0, 1), (5, 6), (13, 14))
    mended = obey({id: (id,) * 3 for id in times}, times, dict.fromkeys(times, "ann"), [])
    assert mended == {0: (0, 0, 0), 1: (0, 0, 0), 2: (2, 2, 2)}


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 60), st.integers(0, 5)), max_size=40))
def test_the_linkings_stay_nested_and_a_second_cut_changes_nothing(tracks):
    times = hours(*((first, first + length) for _, first, length in tracks))
    numbers = cut({id: (who, who // 2, who // 4) for id, (who, *_) in enumerate(tracks)}, times)
    for id, own in numbers.items():
        assert all(numbers[own[level]][level:] == own[level:] for level in range(3))
        assert times[id][1] - times[own[2]][0] <= 24 * HOUR
    assert [own[:2] for own in cut(numbers, times).values()] == [
        own[:2] for own in numbers.values()
    ]
