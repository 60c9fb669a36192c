"""Searching the gallery."""

from typing import Annotated, Self, cast

from fastapi import File, Response, UploadFile
from pydantic import Field, field_validator, model_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Blankable, CaptureTime, Id, KnownName, Limit, Name, Period
from app.api.responses import validated
from app.api.uploads import Images
from app.gallery.probe import Crops, Enrolled, Query, Unit
from app.gallery.search import search
from app.limits import MAX_PROBE_CROPS, Scope
from app.monitoring import stage
from app.schemas import Action, Answer
from app.store.audit import Event
from app.store.selection import Selection
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.site.verdicts import DEFAULT_RATE

router = guarded_router("/v1/search", "search")


class SearchForm(Period, Images):
    """Give `images` or `sighting`."""

    per_image = (*Images.per_image, "camera", "captured_at")

    images: list[UploadFile] = Field(
        [], max_length=MAX_PROBE_CROPS, description="Crops of one person."
    )
    sighting: list[Blankable[Id]] = Field(
        [],
        max_length=MAX_PROBE_CROPS,
        description="Enrolled sightings of one person. Their tracks are left out of the results.",
        examples=[[17]],
    )
    probe: Unit | None = Field(
        None, description="Search with each `sighting` alone, its track (default) or its person."
    )
    camera: list[Blankable[KnownName]] = Field(
        [], description="Where the images were taken, if known.", examples=[["door"]]
    )
    captured_at: list[Blankable[CaptureTime]] = Field(
        [], description="When they were taken, if known.", examples=[["2027-01-01T09:00:00Z"]]
    )
    timing: bool = Field(True, description="Whether travel time counts in the default fusion.")
    cameras: list[KnownName] = Field(
        [], description="Search these cameras only.", examples=[["lobby", "yard"]]
    )
    methods: list[Name] = Field([], description="Which of the bundle's to run. The default is all.")
    fusion: str = Field(DEFAULT_FUSION, json_schema_extra={"enum": [*FUSIONS]})
    group_by: Unit = Unit.SIGHTING
    limit: Limit = 10
    rerank: bool = Field(False, description="Apply k-reciprocal re-ranking to the shortlist.")
    false_match_rate: float = Field(
        DEFAULT_RATE,
        gt=0,
        lt=1,
        description="The share of searches for absent people that may wrongly say `match`.",
    )

    @field_validator("sighting")
    @classmethod
    def _no_blanks(cls, ids: list[int | None]) -> list[int]:
        return [id for id in ids if id is not None]

    @field_validator("fusion")
    @classmethod
    def _known_fusion(cls, fusion: str) -> str:
        if fusion not in FUSIONS:
            raise ValueError(f"choose from {', '.join(FUSIONS)}")
        return fusion

    @model_validator(mode="after")
    def _one_probe(self) -> Self:
        if bool(self.images) == bool(self.sighting):
            raise ValueError("give either images or sighting")
        if self.images and self.probe:
            raise ValueError("probe says what to take of an enrolled sighting, not of images")
        if not self.images and (any(self.box) or any(self.camera)):
            raise ValueError("box and camera describe images; to choose where to look, use cameras")
        if not self.images and any(self.captured_at):
            raise ValueError("captured_at describes images; an enrolled sighting has its own time")
        return self

    def query(self) -> Query:
        with stage("search_decode"):
            decoded = self.decode(lambda crop, *_: crop)
        crops = Crops(decoded, self.each(self.camera), self.each(self.captured_at))
        return Query(
            probe=crops
            if self.images
            else Enrolled(cast("list[int]", self.sighting), self.probe or Unit.TRACK),
            within=Selection(tuple(self.cameras), self.since, self.until),
            methods=self.methods,
            fusion=self.fusion,
            group_by=self.group_by,
            limit=self.limit,
            rerank=self.rerank,
            false_match_rate=self.false_match_rate,
            timing=self.timing,
        )


@router.post("", dependencies=needs(Scope.SEARCH), name="search", response_model=Answer)
def search_gallery(form: Annotated[SearchForm, File()], call: CurrentCall) -> Response:
    """Rank sightings by their resemblance to the probe. Only a hash of the probe is stored."""
    answer = search(call.gallery, form.query())
    probe = form.digest() if form.images else f"sighting:{','.join(map(str, form.sighting))}"
    call.gallery.log.record(Event(Action.SEARCH, call.key, answer.bundle, answer.ids(), probe))
    return validated(answer)
