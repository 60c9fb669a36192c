"""The file in which a crop is kept. It has no metadata, and decodes to the very same pixels."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from models.conditions import Condition, condition
from models.crops import Crop, decode, encode, upright
from models.errors import CropError

_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # The exceptions occur inside a scan.
_METADATA = {*range(0xE0, 0xF0), 0xFE}  # Application segments, and comments.
_SCAN = 0xDA


@dataclass(frozen=True)
class Picture:
    crop: Crop
    condition: Condition
    file: bytes

    @classmethod
    def of(cls, crop: Crop, image: Image.Image, upload: bytes) -> "Picture":
        """Keep the upload's own compression if the crop is its whole image, or else make a PNG."""
        whole = upload.startswith(_START) and crop.shape[:2] == (image.height, image.width)
        own = _own_jpeg(crop, image, upload) if whole else None
        return cls(crop, condition(crop), own or encode(crop))


def suffix(file: bytes) -> str:
    """The usual ending of a kept file's name."""
    return ".jpg" if file.startswith(_START) else ".png"


def as_png(file: bytes) -> bytes:
    """A kept file in the format that every decoder reads to the same pixels."""
    return encode(decode(file)) if file.startswith(_START) else file


def _own_jpeg(crop: Crop, image: Image.Image, jpeg: bytes) -> bytes | None:
    """Metadata can turn or recolour an image, so the pixels are compared once it is gone."""
    bare = _without_metadata(jpeg)
    only_jfif = jpeg[2:6] == b"\xff\xe0\x00\x10" and bare[2:] == jpeg[20:]
    if only_jfif and getattr(image, "layer", [[0]])[0][0] == 1:  # Without it, still luma first.
        return bare
    with suppress(CropError):
        if np.array_equal(np.asarray(upright(bare).convert("RGB")), crop):
            return bare
    return None


def _without_metadata(jpeg: bytes) -> bytes:
    """Keep the tables and scans. Whatever follows the end of the image goes too."""
    kept, position = [_START], len(_START)
    while (marker := _MARKER.search(jpeg, position)) and marker[0] != _END:
        start, kind = marker.start(), marker[0][1]
        position = marker.end() + int.from_bytes(jpeg[start + 2 : start + 4])
        if kind == _SCAN:
            following = _MARKER.search(jpeg, position)
            position = following.start() if following else len(jpeg)
        if kind not in _METADATA:
            kept.append(jpeg[start:position])
    return b"".join([*kept, _END])
