"""Pairs of tracks for an operator to judge, and their answers."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field, StrictBool

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.fields import Id
from app.api.routes.forms import Strict
from app.api.routes.guard import guarded_router, needs
from app.audit import Action, Event
from app.limits import MAX_REVIEW_PAIRS, Scope
from app.review import answers
from app.review.answers import Recorded
from app.review.queue import Pair, next_pairs

router = guarded_router("/v1/review", "review")


class Wanted(Strict):
    """How much of the queue to fetch."""

    limit: int = Field(10, ge=1, le=MAX_REVIEW_PAIRS)


class Queue(BaseModel):
    """The best pair comes first. No track or person is in two of them."""

    pairs: list[Pair]


class Judgement(Strict):
    """Each track is named by any one of its sightings."""

    a: Id = Field(examples=[17])
    b: Id = Field(examples=[52])
    same: StrictBool


@router.get("", dependencies=needs(Scope.SEARCH))
def list_pairs(wanted: Annotated[Wanted, Query()], service: CurrentService, key: KeyName) -> Queue:
    """List the unsettled pairs of tracks, from two cameras, that training would gain most from."""
    pairs = next_pairs(service.gallery, wanted.limit)
    if ids := [sighting.id for pair in pairs for sighting in pair.a + pair.b]:
        service.audit.record(Event(Action.REVIEW, key, service.gallery.matcher.id, ids))
    return Queue(pairs=pairs)


@router.post("/answers", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.CREATED)
def answer_pair(judgement: Judgement, service: CurrentService, key: KeyName) -> Recorded:
    """Confirm or reject a pair. Confirming labels both tracks as one person."""
    return answers.record(service.gallery, judgement.a, judgement.b, same=judgement.same, key=key)


@router.delete("/answers/{id}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def undo_answer(id: Id, service: CurrentService, key: KeyName) -> None:
    """Undo an answer, with the labels that it gave."""
    answers.undo(service.gallery, id, key)
