"""Pairs of tracks for an operator to judge, and their answers."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query
from pydantic import Field, StrictBool

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Id, Strict
from app.gallery import review
from app.limits import MAX_REVIEW_PAIRS, Scope
from app.schemas import Action, Queue, Recorded

router = guarded_router("/v1/review", "review")


class Wanted(Strict):
    """How much of the queue to fetch."""

    limit: int = Field(10, ge=1, le=MAX_REVIEW_PAIRS)


class Judgement(Strict):
    """Each track is named by any one of its sightings."""

    a: Id = Field(examples=[17])
    b: Id = Field(examples=[52])
    same: StrictBool


@router.get("", dependencies=needs(Scope.SEARCH))
def list_pairs(wanted: Annotated[Wanted, Query()], call: CurrentCall) -> Queue:
    """List the unsettled pairs of tracks, from two cameras, that training would gain most from."""
    pairs = review.next_pairs(call.gallery, wanted.limit)
    call.gallery.disclose(Action.REVIEW, call.key, [s.id for one in pairs for s in one.a + one.b])
    return Queue(pairs=pairs)


@router.post("/answers", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.CREATED)
def answer_pair(judgement: Judgement, call: CurrentCall) -> Recorded:
    """Confirm or reject a pair. Confirming labels both tracks as one person."""
    return review.record(call.gallery, judgement.a, judgement.b, same=judgement.same, key=call.key)


@router.delete("/answers/{id}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def undo_answer(id: Id, call: CurrentCall) -> None:
    """Undo an answer, with the labels that it gave."""
    review.undo(call.gallery, id, call.key)
