"""Adding sightings."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated, Self

from fastapi import File, UploadFile
from pydantic import BaseModel, Field, model_validator

from app.api.routes.dependencies import CurrentService
from app.api.routes.fields import Blankable, Key, Name, Time
from app.api.routes.guard import guarded_router, needs
from app.api.routes.uploads import Images
from app.gallery.pictures import Picture
from app.gallery.records import Entry, Sighting
from app.limits import MAX_IMAGES, Scope
from app.metrics import stage
from models.conditions import Condition
from models.parallel import background

router = guarded_router("/v1/cameras", "sightings")


class EnrolmentForm(Images):
    """Every optional field but `key` is given once for all images, or once per image."""

    per_image = (*Images.per_image, "person", "track", "captured_at")

    images: list[UploadFile] = Field(
        min_length=1, max_length=MAX_IMAGES, description="JPEG, PNG, WebP or BMP files."
    )
    person: list[Blankable[Name]] = Field(
        [], description="Who this is, if known.", examples=[["visitor-12"]]
    )
    track: list[Blankable[Name]] = Field(
        [], description="One pass of one person through this camera.", examples=[["42"]]
    )
    captured_at: list[Blankable[Time]] = Field(
        [],
        description="ISO 8601 with an offset, or Unix seconds. The default is now.",
        examples=[["2027-01-01T09:00:00Z"]],
    )
    key: list[Blankable[Key]] = Field(
        [],
        description="Your own id for each image. Sending it again returns the first sighting.",
        examples=[["frame-981-box-2"]],
    )

    @model_validator(mode="after")
    def _one_key_each(self) -> Self:
        if keys := [key for key in self.key if key]:
            if len(self.key) != len(self.images):
                raise ValueError(
                    f"key: give one per image; got {len(self.key)} for {len(self.images)} images"
                )
            if len(set(keys)) < len(keys):
                raise ValueError("key: two images have the same key")
        return self

    def entries(self) -> list[Entry]:
        """Each image's crop, with its labels."""
        now = datetime.now(UTC)
        times = [time or now for time in self.each(self.captured_at)]
        labels = self.each(self.person), self.each(self.track), self.each(self.key)
        with stage("enrol_decode"), background("decode"):
            return list(map(Entry, self.decode(Picture.of), times, *labels))


class Enrolled(BaseModel):
    """One sighting for each image, in upload order."""

    sightings: list[Sighting]
    warnings: list[str] = Field(description="Images that were stored, but are of no use.")


@router.post(
    "/{camera:path}/sightings", dependencies=needs(Scope.ENROL), status_code=HTTPStatus.CREATED
)
def enrol(
    camera: Name, form: Annotated[EnrolmentForm, File()], service: CurrentService
) -> Enrolled:
    """Store all the images, or none. The camera comes into being on first use."""
    sightings = service.gallery.enrol(camera, form.entries())
    warnings = [
        f"{form.called(row)} is blank, so no search for a person will find it"
        for row, sighting in enumerate(sightings)
        if sighting.condition is Condition.BLANK
    ]
    return Enrolled(sightings=sightings, warnings=warnings)
