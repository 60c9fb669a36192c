"""Visits: who is who, cut wherever someone was away for long, and mended to obey the operator."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping

from scipy.cluster.hierarchy import DisjointSet

SILENCE, LONGEST = 6 * 3600, 24 * 3600
"""A visit ends after a silence that is shorter than a night and longer than any break in a day's
work. Someone who is never away that long has a new visit after a day and a night. In seconds."""

Numbers = tuple[int, int, int]
"""A track's strict, likely and loose visit. Each lies within the next."""
Span = tuple[float, float]
"""A first and a last time, in Unix seconds."""
Owner = str | int
"""Whom an answer about a track holds for: its person, or else its own id."""


def stretches(times: Mapping[int, Span]) -> list[tuple[list[int], Span]]:
    """Part some ids where a visit would end. The parts, each with its span, are in order."""
    parts: list[tuple[list[int], Span]] = []
    for id in sorted(times, key=lambda id: (times[id], id)):
        first, last = times[id]
        if parts:
            ids, (began, ended) = parts[-1]
            if first - ended <= SILENCE and max(last, ended) - began <= LONGEST:
                ids.append(id)
                parts[-1] = ids, (began, max(last, ended))
                continue
        parts.append(([id], (first, last)))
    return parts


def cut(numbers: Mapping[int, Numbers], times: Mapping[int, Span]) -> dict[int, Numbers]:
    """Cut who is who, given by track, into visits, and number each by its lowest id.

    The likely visits are cut first, so that no doubtful link moves their ends.
    """
    likely, spans = _cut({id: own[1] for id, own in numbers.items()}, times)
    strict, _ = _cut({id: (own[0], likely[id]) for id, own in numbers.items()}, times)
    loose, _ = _cut({head: numbers[head][2] for head in spans}, spans)
    return {id: (strict[id], likely[id], loose[likely[id]]) for id in numbers}


def _cut(
    groups: Mapping[int, Hashable], times: Mapping[int, Span]
) -> tuple[dict[int, int], dict[int, Span]]:
    """Each id's visit, and each visit's span."""
    members = defaultdict[Hashable, dict[int, Span]](dict)
    for id, group in groups.items():
        members[group][id] = times[id]
    parts = {min(part[0]): part for own in members.values() for part in stretches(own)}
    visits = {id: head for head, (ids, _) in parts.items() for id in ids}
    return visits, {head: span for head, (_, span) in parts.items()}


def obey(
    numbers: Mapping[int, Numbers],
    times: Mapping[int, Span],
    owners: Mapping[int, Owner],
    rejected: Collection[tuple[Owner, Owner]],
) -> dict[int, Numbers]:
    """Mend the three linkings of some whole visits, given by track, without linking.

    A person's visits are joined as far as `cut` allows. One that would hold two people falls back
    to its stricter parts.
    """
    ids, lowest = sorted(numbers), dict[Owner, int]()
    mended = [{id: lowest.setdefault(owners[id], id) for id in ids}]
    apart = [(lowest[a], lowest[b]) for a, b in rejected if a in lowest and b in lowest and a != b]
    for level in range(3):
        stricter, groups, firsts = mended[-1], DisjointSet(ids), dict[int, int]()
        for id in ids:
            groups.merge(id, stricter[id])
            groups.merge(id, firsts.setdefault(numbers[id][level], id))
        wrong = {groups[a] for a, b in apart if groups.connected(a, b)}
        named = Counter(groups[id] for owner, id in lowest.items() if isinstance(owner, str))
        wrong.update(group for group, persons in named.items() if persons > 1)
        heads = {groups[id]: id for id in reversed(ids)}
        mended.append({i: stricter[i] if groups[i] in wrong else heads[groups[i]] for i in ids})
    _, strict, likely, loose = mended
    return cut({id: (strict[id], likely[id], loose[id]) for id in ids}, times)
