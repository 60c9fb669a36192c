"""Making stored visits obey the operator's labels and answers."""

from collections.abc import Collection, Mapping, Sequence

from app.store import answers, sightings, tracks, unsettled, visits
from app.store.database import Connection
from app.store.selection import in_parts
from models.site.cutting import Owner, obey, stretches


def owners(connection: Connection, ids: Collection[int]) -> dict[int, Owner]:
    """Each track's person, if its sightings carry just one, or else its id."""
    carried = tracks.persons(connection, ids)
    return {id: min(names) if len(names) == 1 else id for id, names in carried.items()}


def rejections(connection: Connection, known: Mapping[int, Owner]) -> set[tuple[Owner, Owner]]:
    """Pairs of owners that are two people. An answer holds for the whole of a person."""
    return {
        (
            known.get(a.track_id, a.person or a.track_id),
            known.get(b.track_id, b.person or b.track_id),
        )
        for a, b in answers.sides(connection, only_rejected=True)
    }


def reconcile(connection: Connection, track_ids: Collection[int]) -> None:
    """Make visits obey the labels and answers of some tracks at once, without waiting for a job."""
    for ids, span in stretches(visits.spans(connection, track_ids)):
        names = {one for one in owners(connection, ids).values() if isinstance(one, str)}
        numbers = visits.with_mates(connection, visits.of_persons(connection, names, span) | {*ids})
        known, times = owners(connection, numbers), visits.spans(connection, numbers)
        visits.set_numbers(connection, obey(numbers, times, known, rejections(connection, known)))


def reconcile_sightings(connection: Connection, ids: Sequence[int]) -> None:
    """The same for the tracks of some sightings, which are also to be linked again later."""
    for some in in_parts(ids):
        own = {track for track, _ in sightings.labels(connection, some).values()}
        unsettled.note_visits(connection, own)
        reconcile(connection, own)
