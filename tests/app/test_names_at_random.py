"""Random names, renames, answers, undos, late crops and erasures, against a plain model."""

import os
import random
from itertools import count

import pytest
from sqlalchemy import select

from app.store.tables import sightings
from tests.app.calls import enrol, picture, try_enrol
from tests.app.stores import both_stores
from tests.harness.calls import listed

REAL = ["ann", "bob", "cyd", "dan"]
SEEDS, STEPS = range(int(os.environ.get("TEST_SEEDS", "2"))), 120


class Model:
    """What an operator expects: a person is what given names and confirmations join.

    Nothing is ever handed on here. A track that leaves its person stays behind unseen, with its
    name and its links, so that it goes on joining what it joined.
    """

    def __init__(self):
        self.nodes, self.given, self.links = {}, {}, {}
        self._numbers = count()

    def begin(self, track, name=None):
        self.nodes[track] = node = next(self._numbers)
        if name:
            self.given[node] = name

    def reach(self, track):
        """The nodes and names that are joined to a track."""
        found, edges = {self.nodes[track]}, [*self.links.values(), *self.given.items()]
        while more := {end for edge in edges if found & {*edge} for end in edge} - found:
            found |= more
        return found

    def names(self, track):
        """The real name, or else the made-up ones of which any will do."""
        names = {one for one in self.reach(track) if isinstance(one, str)}
        return names & {*REAL} or names

    def person(self, track):
        reached = self.reach(track)
        return {one for one, node in self.nodes.items() if node in reached}

    def rename(self, old, new):
        self.given = {node: new if name == old else name for node, name in self.given.items()}

    def forget_made_up(self, track):
        reached = self.reach(track)
        self.given = {n: name for n, name in self.given.items() if n not in reached or name in REAL}


class Operator:
    """Does one thing at a time to both the server and the model, and compares them."""

    def __init__(self, client, seed):
        self.client, self.random, self.model = client, random.Random(seed), Model()
        self.names, self.answers, self.sizes, self.erased = {}, {}, {}, []
        self.numbers, self.from_pictures = count(), set()

    def step(self):
        acts = [self.confirm] * 5 + [self.undo] * 3 + [self.arrive, self.late_crop, self.reject]
        acts += [self.label, self.rename, self.erase, self.second_thoughts]
        act = self.random.choice(acts) if len(self.sizes) >= 8 else self.arrive
        act()
        self.compare()

    def compare(self, parted=()):
        rows, model = listed(self.client), self.model
        carried = {(one["track"], one["person"]) for one in rows}
        self.names = dict(carried)
        assert len(self.names) == len(carried), "a track has two names"
        assert sorted(one["track"] for one in rows) == sorted(
            track for track, size in self.sizes.items() for _ in range(size)
        )
        self.ids = {track: [s["id"] for s in rows if s["track"] == track] for track in self.sizes}
        self.answers = {
            one["id"]: (one["same"], one["a"][0]["track"], (one["b"] or one["a"])[0]["track"])
            for one in self.client.get("/v1/review/answers?limit=1000").json()["answers"]
        }
        confirmed = {id: ends for id, (same, *ends) in self.answers.items() if same}
        for id in model.links.keys() - confirmed.keys():  # It went with a track.
            model.links[object()] = model.links.pop(id)
        for track in parted:
            alone = model.person(track) == {track}
            if alone and not any(track in ends for ends in confirmed.values()):
                model.forget_made_up(track)
        for id, (a, b) in confirmed.items():
            model.links.setdefault(id, (model.nodes[a], model.nodes[b]))
        for a, _ in confirmed.values():
            if not model.names(a):
                assert self.names[a].startswith("person-")
                model.given[model.nodes[a]] = self.names[a]
        for track, name in self.names.items():
            assert name in (model.names(track) or {None})
            assert self.person(track) == model.person(track)
        assert all(b not in self.person(a) for same, a, b in self.answers.values() if not same)

    def person(self, track):
        name = self.names[track]
        return {one for one, own in self.names.items() if name and own == name} | {track}

    def some(self, many=1):
        return self.random.sample(sorted(self.sizes), many)

    def any_name(self):
        return self.random.choice(sorted({*REAL, *self.names.values()} - {None}))

    def arrive(self):
        track = str(next(self.numbers))
        name = self.random.choice(REAL) if self.random.random() < 0.15 else ""
        enrol(self.client, [picture(1)], track=track, person=name)
        self.model.begin(track, name)
        self.sizes[track] = 1

    def late_crop(self):
        (track,) = self.some()
        enrol(self.client, [picture(1)], track=track)
        self.sizes[track] += 1
        for gone in self.erased[-1:]:
            assert try_enrol(self.client, [picture(1)], track=gone).status_code == 410

    def send(self, a, b, **fields):
        """Answer, overruling whatever stands in the way."""
        sides = {"a": self.random.choice(self.ids[a]), "b": b and self.random.choice(self.ids[b])}
        reply = self.client.post("/v1/review/answers", json=sides | fields)
        if earlier := reply.json().get("answer"):
            assert earlier["same"] != fields["same"]
            return self.send(a, b, replaces=earlier["id"], **fields)
        return reply

    def confirm(self):
        a, b = self.some(2)
        b = b if self.random.random() < 0.9 else None
        reply = self.send(a, b, same=True)
        two_people = len({self.names[a], self.names.get(b)} & {*REAL}) > 1
        assert reply.status_code == (409 if two_people else 201)
        if not two_people:
            self.model.links[reply.json()["id"]] = self.model.nodes[a], self.model.nodes[b or a]
            if not (b or self.names[a]):
                self.from_pictures.add(reply.json()["id"])
        return reply

    def reject(self):
        a, b = self.some(2)
        reply = self.send(a, b, same=False, part=True)
        assert reply.status_code == 201
        if b in self.person(a):
            self.model.begin(b)
        return reply

    def undo(self, id=None):
        if not self.answers:
            return
        id = id or self.random.choice(sorted(self.answers))
        assert self.client.delete(f"/v1/review/answers/{id}").status_code == 204
        track = self.answers[id][1]
        if (
            id in self.from_pictures
            and sum(s and track in ends for s, *ends in self.answers.values()) == 1
        ):
            self.model.begin(track)
        self.compare(self.answers[id][1:] if self.model.links.pop(id, None) else ())

    def second_thoughts(self):
        """An answer that is undone at once leaves everybody with whom they were."""

        def who_is_who():
            return {t: (self.person(t), {name} & {*REAL}) for t, name in self.names.items()}

        before, reply = who_is_who(), self.random.choice([self.confirm, self.reject])()
        self.compare()
        if reply.is_success and reply.json()["new"]:
            self.undo(reply.json()["id"])
        assert who_is_who() == before

    def label(self):
        (track,), name = self.some(), self.random.choice([None, self.any_name()])
        which = {"camera": "door", "track": track}
        self.client.patch("/v1/sightings", params=which, json={"person": name}).raise_for_status()
        if name and self.names[track] and self.person(track) == {track}:
            self.model.rename(self.names[track], name)
        elif name != self.names[track]:
            self.model.begin(track, name)

    def rename(self):
        old, new = self.any_name(), self.any_name()
        reply = self.client.patch(f"/v1/persons/{old}", json={"name": new, "merge": True})
        assert reply.status_code == (200 if old in self.names.values() else 404)
        if reply.is_success:
            self.model.rename(old, new)

    def erase(self):
        (track,) = self.some()
        if self.names[track] and self.random.random() < 0.2:
            path, gone = f"persons/{self.names[track]}", self.model.person(track)
        else:
            path = f"sightings/{self.random.choice(self.ids[track])}"
            self.sizes[track] -= 1
            gone = set() if self.sizes[track] else {track}
        assert self.client.delete(f"/v1/{path}").status_code == 204
        for one in sorted(gone):
            del self.sizes[one], self.model.nodes[one]
            self.erased.append(one)


@pytest.mark.parametrize("seed", SEEDS)
@both_stores
def test_the_server_agrees_with_the_model(client, store, seed):
    operator = Operator(client, f"{store} {seed}")
    for _ in range(STEPS):
        operator.step()


@pytest.mark.parametrize("seed", SEEDS)
@both_stores
def test_changes_to_parts_of_tracks_touch_no_other_name_and_leave_every_answer_undoable(
    client, store, seed
):
    def names():
        return {one["id"]: one["person"] for one in listed(client)}

    chance = random.Random(f"{store} {seed}")
    for _ in range(STEPS):
        before, roll = names(), chance.random()
        if len(before) < 14:
            enrol(client, [picture(1)] * 2, track=chance.choices("1234567", k=2))
            continue
        a, b = some = chance.sample(sorted(before), 2)
        if roll < 0.5:
            reply = client.post("/v1/review/answers", json={"a": a, "b": b, "same": True})
            assert reply.status_code in (201, 409)
        elif roll < 0.6:
            client.delete("/v1/sightings", params={"id": some, "undo": True}).raise_for_status()
            assert names() == {id: name for id, name in before.items() if id not in some}
        else:
            tracks = [{"track": one} for one in (None, *"1238")]
            change = chance.choice([{"person": None}, {"person": "ann"}, *tracks])
            client.patch("/v1/sightings", params={"id": some}, json=change).raise_for_status()
            assert names() == before | {id: change.get("person", before[id]) for id in some}
    for answer in client.get("/v1/review/answers?limit=1000").json()["answers"]:
        client.delete(f"/v1/review/answers/{answer['id']}").raise_for_status()
    with client.app.state.service.database.read() as connection:
        assert dict(connection.execute(select(*sightings.c["id", "given"])).all()) == names()
