"""Uploaded images, and the fields that go with each."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self, TypeVar

from fastapi import UploadFile
from PIL import Image
from pydantic import Field, model_validator

from app.api.forms import Blankable, Corners, Strict
from models.crops import Crop, cut, upright
from models.errors import CropError
from models.parallel import parallel_map

_Value = TypeVar("_Value")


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

    def called(self, row: int) -> str:
        """How a message refers to one of the images."""
        return f"image {row + 1} ({self.images[row].filename})"

    def digest(self) -> str:
        """SHA-256 of the files, end to end."""
        return hashlib.sha256(b"".join(self._files)).hexdigest()

    def decode(self, finish: Callable[[Crop, Image.Image, bytes], _Value]) -> list[_Value]:
        """Call `finish` with each crop, the whole image that it was cut from, and its file.

        A frame that is sent once for each of its boxes is decoded once. An error names a file.
        """
        boxes, rows_by_file = self.each(self.box), defaultdict(list)
        done: dict[int, _Value] = {}
        for row, file in enumerate(self._files):
            rows_by_file[file].append(row)

        def run(file: bytes) -> None:
            row = rows_by_file[file][0]
            try:
                image = upright(file)
                for row in rows_by_file[file]:
                    done[row] = finish(cut(image, boxes[row]), image, file)
            except CropError as error:
                raise type(error)(f"{self.called(row)}: {error}") from error

        parallel_map(run, rows_by_file)
        return [done[row] for row in range(len(boxes))]

    @cached_property
    def _files(self) -> list[bytes]:
        return [image.file.read() for image in self.images]
