"""Pairs of tracks for an operator to judge, and their answers."""

from http import HTTPStatus
from typing import Annotated, Self

from fastapi import Query
from pydantic import Field, StrictBool, model_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Id, KnownName, Name, Paging, Strict
from app.gallery import answers, review
from app.limits import MAX_LIMIT, MAX_REVIEW_PAIRS, Scope
from app.schemas import Action, AnswerPage, Queue, Recorded

router = guarded_router("/v1/review", "review")


class Wanted(Strict):
    """How much of the queue to fetch."""

    limit: int = Field(10, ge=1, le=MAX_REVIEW_PAIRS)
    session: Name | None = Field(
        None,
        description="Any text. With an admin key, up to ten pairs are yours for two minutes.",
    )
    skip: list[Annotated[str, Field(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")]] = Field(
        [], max_length=MAX_LIMIT, description="Pairs of track ids to leave out.", examples=[["5-9"]]
    )


class AnswerListing(Paging):
    """Which answers to list."""

    sighting: Id | None = Field(None, description="Only those on its track or its person.")
    person: KnownName | None = Field(None, description="Only those on this person.")


class Judgement(Strict):
    """Each track is named by any one of its sightings."""

    a: Id = Field(examples=[17])
    b: Id | None = Field(
        None, description="Without it, `a` is confirmed against a picture.", examples=[52]
    )
    same: StrictBool
    replaces: Id | None = Field(None, description="The opposite answer, which a 409 named.")
    part: StrictBool = Field(False, description="Take `b`'s track out of the person that both are.")

    @model_validator(mode="after")
    def _rejects_a_pair(self) -> Self:
        if self.b is None and not self.same:
            raise ValueError("b: a rejection is about two sightings")
        if self.part and self.same:
            raise ValueError("part: only a rejection parts two tracks")
        return self


@router.get("", dependencies=needs(Scope.SEARCH))
def list_pairs(wanted: Annotated[Wanted, Query()], call: CurrentCall) -> Queue:
    """List the unsettled pairs of tracks, from two cameras, whose answers would help most."""
    skipped = [(int(a), int(b)) for a, b in (one.split("-") for one in wanted.skip)]
    admin = Scope.ADMIN in call.scopes
    pairs = review.next_pairs(call.gallery, wanted.limit, wanted.session, skipped, may_answer=admin)
    call.gallery.disclose(Action.REVIEW, call.key, [s.id for one in pairs for s in one.a + one.b])
    return Queue(pairs=pairs)


@router.get("/answers", dependencies=needs(Scope.ADMIN))
def list_answers(listing: Annotated[AnswerListing, Query()], call: CurrentCall) -> AnswerPage:
    """List the answers that stand, a page at a time."""
    found = review.past_answers(call.gallery, listing.sighting, listing.person, listing.cursor())
    page, next = listing.split(found, lambda one: one.id)
    call.gallery.disclose(Action.LIST, call.key, [s.id for one in page for s in one.a + one.b])
    return AnswerPage(answers=page, next=next)


@router.post("/answers", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.CREATED)
def answer_pair(judgement: Judgement, call: CurrentCall) -> Recorded:
    """Confirm or reject a pair. Confirming labels both tracks as one person."""
    return answers.record(call.gallery, **judgement.model_dump(), key=call.key)


@router.delete("/answers/{id}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def undo_answer(id: Id, call: CurrentCall) -> None:
    """Undo an answer, part the tracks that it joined, and bring back what it overruled."""
    answers.undo(call.gallery, id, call.key)
