"""Searching the gallery."""

from typing import Annotated, Self

from fastapi import File, UploadFile
from pydantic import Field, field_validator, model_validator

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.fields import Blankable, Id, Limit, Name
from app.api.routes.forms import Period
from app.api.routes.guard import guarded_router, needs
from app.api.routes.uploads import Images
from app.audit import Action, Event
from app.gallery.records import Window
from app.limits import MAX_PROBE_CROPS, Scope
from app.metrics import stage
from app.search.answer import Answer
from app.search.query import Crops, GroupBy, Query
from app.search.search import search
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.verdicts import DEFAULT_RATE

router = guarded_router("/v1/search", "search")


class SearchForm(Period, Images):
    """Give `images` or `sighting`."""

    per_image = (*Images.per_image, "camera")

    images: list[UploadFile] = Field(
        [], max_length=MAX_PROBE_CROPS, description="Crops of one person."
    )
    sighting: Id | None = Field(
        None,
        description="An enrolled sighting. It and its own track are left out of the results.",
        examples=[17],
    )
    camera: list[Blankable[Name]] = Field(
        [], description="Where the images were taken, if known.", examples=[["door"]]
    )
    cameras: list[Name] = Field(
        [], description="Search these cameras only.", examples=[["lobby", "yard"]]
    )
    methods: list[Name] = Field([], description="Which of the bundle's to run. The default is all.")
    fusion: str = Field(DEFAULT_FUSION, json_schema_extra={"enum": [*FUSIONS]})
    group_by: GroupBy = GroupBy.SIGHTING
    limit: Limit = 10
    rerank: bool = Field(False, description="Apply k-reciprocal re-ranking to the shortlist.")
    false_match_rate: float = Field(
        DEFAULT_RATE,
        gt=0,
        lt=1,
        description="The share of searches for absent people that may wrongly say `match`.",
    )

    @field_validator("fusion")
    @classmethod
    def _known_fusion(cls, fusion: str) -> str:
        if fusion not in FUSIONS:
            raise ValueError(f"choose from {', '.join(FUSIONS)}")
        return fusion

    @model_validator(mode="after")
    def _one_probe(self) -> Self:
        if bool(self.images) == (self.sighting is not None):
            raise ValueError("give either images or sighting")
        if not self.images and (any(self.box) or any(self.camera)):
            raise ValueError("box and camera describe images; to choose where to look, use cameras")
        return self

    def query(self) -> Query:
        """The search that this form asks for."""
        with stage("search_decode"):
            crops = Crops(self.decode(lambda crop, *_: crop), self.each(self.camera))
        return Query(
            probe=crops if self.sighting is None else self.sighting,
            window=Window(self.cameras, self.since, self.until),
            methods=self.methods,
            fusion=self.fusion,
            group_by=self.group_by,
            limit=self.limit,
            rerank=self.rerank,
            false_match_rate=self.false_match_rate,
        )


@router.post("", dependencies=needs(Scope.SEARCH), name="search")
def search_gallery(
    form: Annotated[SearchForm, File()], service: CurrentService, key: KeyName
) -> Answer:
    """Rank sightings by their resemblance to the probe. Only a hash of the probe is stored."""
    answer = search(service.gallery, form.query())
    probe = form.digest() if form.images else f"sighting:{form.sighting}"
    service.audit.record(Event(Action.SEARCH, key, answer.bundle, answer.ids(), probe))
    return answer
