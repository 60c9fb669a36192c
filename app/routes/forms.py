"""What several requests share: uploaded images, and a span of time."""

from collections.abc import Sequence
from typing import ClassVar, Self, TypeVar

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.routes.fields import Blankable, Corners, Time
from models.crops import Box, Crop, decode
from models.errors import CropError
from models.parallel import parallel_map

_Value = TypeVar("_Value")


class Strict(BaseModel):
    """A misspelt field is refused: ignoring it would give a wrong answer that looks right."""

    model_config = ConfigDict(extra="forbid")


class Period(Strict):
    """Times are ISO 8601 with an offset, or Unix seconds."""

    since: Time | None = Field(
        None, description="Captured at or after this time.", examples=["2027-01-01T09:00:00Z"]
    )
    until: Time | None = Field(
        None, description="Captured before this time.", examples=["2027-01-01T17:00:00Z"]
    )

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


class Images(Strict):
    """Image files, with fields that are given once for all of them or once for each."""

    per_image: ClassVar[tuple[str, ...]] = ("box",)

    images: list[UploadFile]
    box: list[Blankable[Corners]] = Field(
        [],
        description="`x1,y1,x2,y2` in pixels, when the image is a whole frame.",
        examples=[["410,120,530,460"]],
    )

    @model_validator(mode="after")
    def _once_or_once_each(self) -> Self:
        for name in self.per_image:
            given = len(getattr(self, name))
            if given not in (0, 1, len(self.images)):
                raise ValueError(
                    f"{name}: give it once, or once per image; "
                    f"got {given} values for {len(self.images)} images"
                )
        return self

    def each(self, values: Sequence[_Value]) -> list[_Value | None]:
        """One of a per-image field's values for every image."""
        if len(values) == len(self.images):
            return list(values)
        return [values[0] if values else None] * len(self.images)

    def crops(self) -> list[Crop]:
        """Decode every image. An error names the first file that gives no crop."""
        uploads = enumerate(zip(self.images, self.each(self.box), strict=True), start=1)
        return parallel_map(lambda upload: _decode(upload[0], *upload[1]), uploads)


def _decode(number: int, image: UploadFile, box: Box | None) -> Crop:
    try:
        return decode(image.file.read(), box)
    except CropError as error:
        raise type(error)(f"image {number} ({image.filename}): {error}") from error
