"""Adding sightings."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated, Self

from fastapi import APIRouter, File, UploadFile
from pydantic import BaseModel, Field, model_validator

from app.gallery.records import Entry, Sighting
from app.limits import MAX_IMAGES
from app.routes.dependencies import CurrentGallery
from app.routes.fields import Blankable, Key, Name, Time
from app.routes.forms import Images

router = APIRouter(tags=["sightings"])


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
        return list(map(Entry, self.crops(), times, *labels))


class Enrolled(BaseModel):
    """One sighting for each image, in upload order."""

    sightings: list[Sighting]


@router.post("/v1/cameras/{camera:path}/sightings", status_code=HTTPStatus.CREATED)
def enrol(
    camera: Name, form: Annotated[EnrolmentForm, File()], gallery: CurrentGallery
) -> Enrolled:
    """Store all the images, or none. The camera comes into being on first use."""
    return Enrolled(sightings=gallery.enrol(camera, form.entries()))
