"""An operator's answers, which join and part tracks."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from app.errors import AnsweredError, ConflictError, NotFoundError
from app.gallery.gallery import Gallery
from app.gallery.reconciling import reconcile_sightings
from app.schemas import Action, Recorded, Sighting, Standing
from app.store import answers, names, persons, sightings, tracks
from app.store.database import Connection
from app.store.selection import Selection

_Answer = Mapping[str, Any]


class _Change(NamedTuple):
    """One caller's transaction."""

    gallery: Gallery
    connection: Connection
    key: str | None

    def log(self, action: Action, ids: Collection[int]) -> None:
        """Visits obey at once, and are linked again later, when the answer helps with the rest."""
        reconcile_sightings(self.connection, changed := sorted(set(ids)))
        self.gallery.audit(self.connection, action, self.key, changed)


def record(
    gallery: Gallery,
    a: int,
    b: int | None,
    *,
    same: bool,
    key: str | None,
    replaces: int | None = None,
    part: bool = False,
) -> Recorded:
    """Store whether two sightings' tracks show one person, and if so make them that person.

    With no `b`, the operator took `a` for the person in a picture that is not in the gallery. To
    `part` them takes `b`'s track out of the person that both are.
    """
    with gallery.database.write() as connection:
        change, answer = _Change(gallery, connection, key), {"a": a, "b": a if b is None else b}
        first, second = (sightings.one(connection, id) for id in answer.values())
        if b is not None and first.track_id == second.track_id:
            raise ConflictError("both sightings are in one track; an answer is about two")
        if part and first.person and first.person == second.person:
            overruled = _take_out(change, first, second)
        else:
            overruled = _overrule(change, first, second, replaces, same=same) if b else []
        recorded = _apply(change, {**answer, "same": same, "key": key, "overruled": overruled})
    gallery.changed()
    if overruled:
        gallery.database.scrub()
    return recorded


def undo(gallery: Gallery, id: int, key: str | None) -> None:
    """Forget an answer, part what only it had joined, and bring back what it overruled."""
    with gallery.database.write() as connection:
        change = _Change(gallery, connection, key)
        for old in _withdraw(change, id)["overruled"] or []:
            with suppress(NotFoundError, ConflictError):  # What has been done since stands.
                first, second = (sightings.one(connection, old[side]) for side in "ab")
                _overrule(change, first, second, None, same=old["same"])
                _apply(change, old)
    gallery.changed()
    gallery.database.scrub()


def _apply(change: _Change, answer: _Answer) -> Recorded:
    """Store an answer, unless its key has given it before. One that is refused changes nothing."""
    connection, same = change.connection, answer["same"]
    first, second = (sightings.one(connection, answer[side]) for side in "ab")
    both = [first.track_id, second.track_id]
    carried = _carried(connection, both, same=same)
    earlier = [
        one.id
        for one in answers.between(connection, first, second, same=same)
        if one.key == answer["key"] and {one.a_track, one.b_track} == set(both)
    ]
    founding = first.id == second.id and not carried
    id = earlier[0] if earlier else answers.add(connection, {"founding": founding, **answer})
    person, named = names.join(connection, id, both, carried) if same else (None, [])
    change.log(Action.CONFIRM if same else Action.REJECT, [first.id, second.id, *named])
    return Recorded(id=id, person=person, new=not earlier)


def _carried(connection: Connection, both: Sequence[int], *, same: bool) -> list[str]:
    """The tracks' names, with the one to keep first. No answer may contradict a real name."""
    ours, theirs = map(tracks.persons(connection, both).__getitem__, both)
    if not same and (shared := ours & theirs):
        raise ConflictError(f"both tracks carry the person {min(shared)!r}; give part to split it")
    real = (ours | theirs) - persons.made_up(connection, ours | theirs)
    if same and len(rivals := max(real, ours, theirs, key=len)) > 1:
        two = " and ".join(map(repr, sorted(rivals)[:2]))
        raise ConflictError(f"these tracks carry different persons, {two}; merge those instead")
    return list(dict.fromkeys([*real, *ours, *theirs]))


def _overrule(
    change: _Change, a: Sighting, b: Sighting, replaces: int | None, *, same: bool
) -> list[_Answer]:
    """Withdraw the opposite answers, if the caller has named the newest. Return them."""
    opposite = answers.between(change.connection, a, b, same=not same)
    if opposite and opposite[0].id != replaces:
        standing = Standing.model_validate(opposite[0], from_attributes=True)
        said = "one person" if standing.same else "two people"
        cause = f"answer {standing.id} says that these are {said}; to overrule it, give replaces"
        raise AnsweredError(cause, standing.model_dump(mode="json"))
    return [_withdraw(change, old.id) for old in opposite][::-1]


def _withdraw(change: _Change, id: int) -> _Answer:
    connection = change.connection
    old, changed = answers.remove(connection, id), []
    if old.founding and old.a_person and not answers.confirmations(connection, [old.a_track]):
        # Whatever its name has become was meant for the person in the picture.
        changed = sightings.ids(connection, Selection(track_id=old.a_track, person=old.a_person))
        sightings.set_person(connection, changed, None, change.key)
    elif old.same and old.a_person and old.a_person == old.b_person:
        changed = names.part(connection, old.a_person, [old.a_track, old.b_track])
    change.log(Action.UNDO, [old.a, old.b, *changed])
    return answers.shelved(old)


def _take_out(change: _Change, a: Sighting, b: Sighting) -> list[_Answer]:
    """Clear the name of `b`'s track, and return the confirmations that would put it back."""
    ids = sightings.ids(change.connection, Selection(track_id=b.track_id, person=b.person))
    withdrawn = sightings.set_person(change.connection, ids, None, change.key)
    joined = min((one.id for one in withdrawn), default=0)
    answers.redirect_rejections(change.connection, ids, a.id, joined)
    change.log(Action.LABEL, ids)
    joining = [answers.shelved(one) for one in withdrawn if one.a_track != one.b_track]
    pictures = [answers.shelved(one) for one in withdrawn if one.a_track == one.b_track]
    return [*(joining or [{"a": a.id, "b": b.id, "same": True, "key": change.key}]), *pictures]
