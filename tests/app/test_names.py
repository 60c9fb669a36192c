"""Names, and the answers that join and part tracks."""

import pytest

from app.gallery import changes
from tests.app.calls import enrol, found, keyed, listed, picture, refusal, search, try_enrol
from tests.app.stores import both_stores
from tests.app.test_review import answer, labels, track, try_answer, undo


def lone(client, count, **fields):
    """Tracks of one sighting, each as `answer` takes it."""
    return [[one["id"]] for one in enrol(client, [picture(1)] * count, **fields)]


def rename(client, old, new, **more):
    client.patch(f"/v1/persons/{old}", json={"name": new, **more}).raise_for_status()


def standing(client, **query):
    return client.get("/v1/review/answers", params=query).json()["answers"]


def send(client, a, b, **fields):
    return client.post("/v1/review/answers", json={"a": a[0], "b": b[0], **fields})


@both_stores
def test_late_crops_take_the_name_and_are_erased_with_it(client):
    camera = keyed(client, "enrol")
    client.headers.update(keyed(client, "admin"))
    (first,) = enrol(client, [picture(1)], track="7")
    client.patch(f"/v1/sightings/{first['id']}", json={"person": "ann"})
    assert enrol(client, [picture(1)], track="7")[0]["person"] == "ann"
    for _ in range(2):
        sent = {"files": {"images": picture(1)}, "data": {"track": "7", "key": "k"}}
        reply = client.post("/v1/cameras/door/sightings", headers=camera, **sent)
        assert (reply.status_code, "ann" in reply.text) == (201, False)
    assert labels(client) == ["ann"] * 3
    assert client.delete("/v1/persons/ann").status_code == 204
    assert labels(client) == []


def test_a_key_that_may_only_enrol_learns_no_name_by_repeating_an_import(client):
    enrol(client, [picture(1)], key="k", person="ann")
    client.headers.update(keyed(client, "enrol"))
    told = [enrol(client, [picture(1)], key="k", person=name) for name in ("", "bob", "ann")]
    assert [one["person"] for (one,) in told] == [None, None, "ann"]


def test_a_late_crop_keeps_its_own_name_and_takes_none_from_a_track_of_two(client):
    for person in ("ann", "bob", ""):
        enrol(client, [picture(1)], track="7", person=person)
    assert labels(client) == ["ann", "bob", None]


def test_a_crop_that_arrives_during_an_erasure_goes_too(client, monkeypatch):
    def arrive_first(*arguments):
        monkeypatch.undo()
        enrol(client, [picture(1)], track="7")
        return changes.remove(*arguments)

    enrol(client, [picture(1)], track="7", person="ann")
    monkeypatch.setattr(changes, "remove", arrive_first)
    assert client.delete("/v1/persons/ann").status_code == 204
    assert labels(client) == []
    refusal(try_enrol(client, [picture(1)], track="7"), 410)


@both_stores
def test_an_erased_track_takes_no_crop_with_or_without_a_key(client):
    enrol(client, [picture(1)], track="7", person="ann")
    client.delete("/v1/persons/ann")
    reply = try_enrol(client, [picture(1)] * 3, track=["7", "7", "8"], key=["", "a", "b"])
    assert "'7'" in refusal(reply, 410)
    assert (reply.json()["keys"], reply.json()["tracks"]) == (["a"], ["7"])
    refusal(try_enrol(client, [picture(1)], track="7"), 410)
    assert listed(client) == []


@pytest.mark.parametrize("how", ["rename", "label", "merge"])
def test_an_undo_parts_two_tracks_whatever_they_are_now_called(client, how, monkeypatch):
    monkeypatch.setattr(changes, "LABELLED_AT_ONCE", 2)
    ann, stranger = track(client, 1, "door"), track(client, 2, "yard")
    recorded = answer(client, ann, stranger)
    track(client, 2, "yard", shots=1)
    if how == "merge":
        track(client, 1, "gate", person="ann")
    if how == "label":
        client.patch("/v1/sightings", params={"person": recorded["person"]}, json={"person": "ann"})
    else:
        rename(client, recorded["person"], "ann", merge=True)
    assert undo(client, recorded).status_code == 204
    client.delete("/v1/persons/ann").raise_for_status()
    assert [(one["camera"], one["person"]) for one in listed(client)] == [("yard", None)] * 3


def test_undoing_a_pictures_confirmation_takes_back_only_a_name_that_began_with_it(client):
    for sighting in (1, 2):
        lone(client, 1, person="bob" if sighting == 2 else "")
        recorded = client.post("/v1/review/answers", json={"a": sighting, "same": True}).json()
        rename(client, recorded["person"], "ann")
        undo(client, recorded)
    assert labels(client) == [None, "ann"]


@both_stores
def test_a_made_up_name_gives_way_and_comes_back_with_its_watch(client):
    a, b, c, d, ann = lone(client, 5, person=["", "", "", "", "ann"])
    first, second = answer(client, a, b)["person"], answer(client, c, d)["person"]
    assert client.get(f"/v1/persons/{second}").json()["made_up"]
    watch = client.post("/v1/watches", data={"person": second}).json()["id"]
    joined = answer(client, b, c)
    assert labels(client) == [first] * 4 + ["ann"]
    named = answer(client, d, ann)
    assert labels(client) == ["ann"] * 5
    assert client.get(f"/v1/watches/{watch}").json()["person"] == "ann"
    undo(client, joined)
    assert labels(client) == [first, first, "ann", "ann", "ann"]
    undo(client, named)
    assert labels(client) == [first, first, second, second, "ann"]
    assert client.get(f"/v1/watches/{watch}").json()["person"] == second


def test_a_callers_name_is_real_whatever_it_looks_like(client):
    a, b = lone(client, 2, person=["person-1-2027", "ann"])
    assert "different persons" in refusal(try_answer(client, a, b), 409)


def test_answers_are_undone_in_any_order(client):
    ann, b, c = lone(client, 3, person=["ann", "", ""])
    first, second = answer(client, ann, b), answer(client, b, c)
    assert undo(client, first).status_code == 204
    name, *rest = labels(client)
    assert (name, rest[0].startswith("person-"), rest[0]) == ("ann", True, rest[1])
    undo(client, second)
    assert labels(client) == ["ann", None, None]


@both_stores
def test_the_rest_stay_one_person_when_the_first_track_is_deleted(client):
    first, b, c, d, other = lone(client, 5)
    name = answer(client, first, b)["person"]
    mistake, kept = answer(client, first, c), answer(client, first, d)
    rejection = answer(client, first, other, same=False)
    client.delete(f"/v1/sightings/{first[0]}").raise_for_status()
    assert labels(client) == [name] * 3 + [None]
    assert [(one["id"], one["indirect"]) for one in standing(client, person=name)] == [
        (one["id"], True) for one in (mistake, kept, rejection)
    ]
    assert "since been removed" in client.get("/v1/report", params={"person": name}).text
    undo(client, mistake)
    assert labels(client) == [name, None, name, None]


@pytest.mark.parametrize("typed", [True, False])
def test_a_rejection_can_take_a_track_out_of_its_person_until_it_is_undone(client, typed):
    a, b, c = lone(client, 3, person=["ann"] + ["ann" * typed] * 2)
    confirmed = [] if typed else [answer(client, a, b), answer(client, b, c)]
    refusal(send(client, c, b, same=False), 409)
    assert "part" in refusal(send(client, c, b, same=True, part=True), 422)
    rejection = send(client, c, b, same=False, part=True).json()
    assert labels(client) == ["ann", None, "ann"]
    undo(client, rejection)
    assert labels(client) == ["ann"] * 3
    assert {one["id"] for one in confirmed} <= {one["id"] for one in standing(client)}


def test_a_track_that_is_put_back_has_its_pictures_confirmation_again(client):
    a, b = lone(client, 2)
    client.post("/v1/review/answers", json={"a": a[0], "same": True})
    answer(client, a, b)
    before = standing(client)
    undo(client, send(client, b, a, same=False, part=True).json())
    assert standing(client) == before
    for one in before[::-1]:
        undo(client, one)
    assert labels(client) == [None, None]


def test_rejections_go_on_holding_for_a_person_whose_first_track_is_taken_out(client):
    first, b, before, since = lone(client, 4)
    answer(client, first, before, same=False)
    answer(client, first, b)
    answer(client, first, since, same=False)
    send(client, b, first, same=False, part=True).raise_for_status()
    assert found(search(client, sighting=b[0])) == before


@both_stores
def test_an_undo_leaves_or_brings_back_the_earlier_correction(client):
    a, b = lone(client, 2)
    rejection = answer(client, a, b, same=False)
    before = standing(client)
    assert answer(client, b, a, same=False) == rejection | {"new": False}
    undo(client, send(client, a, b, same=True, replaces=rejection["id"]).json())
    assert (standing(client), labels(client)) == (before, [None, None])


def test_one_operators_undo_leaves_anothers_answer(client):
    a, b = lone(client, 2)
    given = []
    for name in ("day", "night"):
        client.headers.update(keyed(client, "admin", name))
        given.append(answer(client, a, b))
    undo(client, given[1])
    assert labels(client) == [given[0]["person"]] * 2


@both_stores
def test_a_search_leaves_out_whoever_was_rejected_for_that_person(client):
    a, b, twin, bob, also_bob, other = lone(client, 6, person=["", "", "", "bob", "bob", ""])
    answer(client, a, b)
    answer(client, a, twin, same=False)
    rejection = answer(client, bob, a, same=False)
    assert sorted(found(search(client, sighting=b[0]))) == a + other
    undo(client, rejection)
    assert sorted(found(search(client, sighting=b[0], probe="person"))) == bob + also_bob + other


def test_a_search_leaves_out_all_of_a_rejected_track_that_is_partly_named(client):
    (probe,), other = lone(client, 1), track(client, 1, "yard", person=["", "bob"])
    answer(client, probe, other, same=False)
    assert found(search(client, sighting=probe[0])) == []


def test_a_label_splits_a_track_off_and_withdraws_the_answers_that_it_contradicts(client):
    a, b, c = lone(client, 3)
    name = answer(client, a, b)["person"]
    answer(client, b, c, same=False)
    client.patch(f"/v1/sightings/{b[0]}", json={"person": "bob"})
    assert [one["same"] for one in standing(client)] == [False]
    client.patch(f"/v1/sightings/{c[0]}", json={"person": "bob"})
    assert (labels(client), standing(client)) == ([name, "bob", "bob"], [])


def test_an_undo_keeps_to_the_sightings_that_the_answer_named(client):
    door, yard = track(client, 1, "door", person=["ann", ""]), track(client, 1, "yard", shots=3)
    recorded = answer(client, door, yard)
    client.patch(f"/v1/sightings/{yard[-1]}", json={"person": "bob"})
    assert labels(client) == ["ann"] * 4 + ["bob"]
    undo(client, recorded)
    assert labels(client) == ["ann", None, None, None, "bob"]


@both_stores
def test_a_change_takes_exactly_what_was_shown(client):
    older, moved, kept = lone(client, 3, person=["", "ann", "ann"])

    def shown():
        counted = client.get("/v1/erasure", params={"person": "ann"}).json()
        return {"person": "ann", "max_id": counted["max_id"], "digest": counted["digest"]}

    before = shown()
    for (id,), person in ((moved, None), (older, "ann")):
        client.patch(f"/v1/sightings/{id}", json={"person": person})
        assert "count them again" in refusal(client.delete("/v1/sightings", params=before), 409)
        refusal(client.patch("/v1/sightings", params=before, json={"person": "bob"}), 409)
    now = shown()
    (later,) = lone(client, 1, person="ann")
    assert client.delete("/v1/sightings", params=now).status_code == 204
    assert [one["id"] for one in listed(client)] == moved + later
    assert client.get("/v1/erasure", params={"id": kept}).json()["total"] == 0
    assert "at least one filter" in refusal(client.get("/v1/erasure"), 422)


def test_a_counted_change_can_take_the_late_crops_of_someone_who_is_in_view(client):
    def counted_and_grown(**filters):
        shown = client.get("/v1/erasure", params=filters).json()
        enrol(client, [picture(1)] * 2, track=["7", ""], person=["", "ann"])
        return filters | {"max_id": shown["max_id"], "digest": shown["digest"], "latecomers": True}

    enrol(client, [picture(1)], track="7")
    client.patch("/v1/sightings", params=counted_and_grown(track_id=1), json={"person": "ann"})
    assert labels(client) == ["ann"] * 3
    client.delete("/v1/sightings", params=counted_and_grown(person="ann")).raise_for_status()
    assert [one["id"] for one in listed(client)] == [5]
    refusal(try_enrol(client, [picture(1)], track="7"), 410)


def test_an_erasure_spares_what_another_operator_has_just_moved_out(client, monkeypatch):
    def move_first(*arguments):
        monkeypatch.undo()
        client.patch("/v1/sightings/1", json={"person": "bob"})
        return changes.remove(*arguments)

    lone(client, 2, person="ann")
    monkeypatch.setattr(changes, "remove", move_first)
    client.delete("/v1/persons/ann").raise_for_status()
    assert labels(client) == ["bob"]


def test_the_revision_moves_with_each_change(client):
    def revision():
        return tuple(client.get("/v1/revision").json().values())

    seen = [revision()]
    for change in (
        lambda: lone(client, 2, person=["ann", ""]),
        lambda: answer(client, [1], [2]),
        lambda: rename(client, "ann", "bob"),
        lambda: undo(client, {"id": 1}),
        lambda: client.delete("/v1/sightings/1"),
    ):
        change()
        seen.append(revision())
    assert sorted(set(seen)) == seen


def test_a_report_credits_who_gave_the_name_and_tells_only_an_admin(client):
    days = ["2026-03-01T23:59:50Z", "2026-03-02T00:00:10Z"]
    door, yard = track(client, 1, "door", captured_at=days), track(client, 1, "yard")
    keys = {name: keyed(client, "admin", name) for name in ("namer", "clearer", "judge", "tidier")}
    for key, ids, change in (
        ("namer", door, {"person": "ann"}),
        ("namer", yard, {"person": "bob"}),
        ("clearer", yard, {"person": None}),
        ("tidier", door, {"track": "renamed"}),
    ):
        client.patch("/v1/sightings", params={"id": ids}, json=change, headers=keys[key])
    client.headers.update(keys["judge"])
    answer(client, door, yard)
    asked = {"person": "ann", "timezone": "UTC"}
    page = client.get("/v1/report", params=asked).text
    assert [name for name in keys if name in page] == ["namer", "judge"]
    assert page.count("Named by") == 1
    assert "until 2026-03-02 00:00:10" in page
    page = client.get("/v1/report", params=asked, headers=keyed(client, "search")).text
    assert [name for name in keys if name in page] == []
    assert "Named by an operator," in page
