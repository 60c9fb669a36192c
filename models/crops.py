"""From an image file's bytes to the crop that every method starts from."""

import hashlib
import io
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from models.arrays import Ints
from models.errors import CropError, ImageTooLargeError, UnsupportedImageError

Crop = NDArray[np.uint8]
"""(h, w, 3) uint8 RGB."""

FORMATS = ("JPEG", "PNG", "WEBP", "BMP")
MAX_PIXELS = 40_000_000
KEPT_HEIGHT, KEPT_WIDTH = 256, 128


class Box(NamedTuple):
    """Pixel corners in the upright image. The right and bottom edges are exclusive."""

    x1: int
    y1: int
    x2: int
    y2: int


class Batch(list[Crop]):
    """Crops that are resized once, however many methods ask for the same size."""

    def __init__(self, crops: Iterable[Crop], parts: Ints) -> None:
        super().__init__(crops)
        self.parts = parts
        """The part of a person that each showed before it was padded."""
        self._sizes: dict[tuple[int, int], Crop] = {}

    def at(self, height: int, width: int) -> Crop:
        """Return (n, height, width, 3) pixels."""
        if (height, width) not in self._sizes:
            self._sizes[height, width] = np.array([resize(crop, height, width) for crop in self])
        return self._sizes[height, width]


def decode(data: bytes, box: Box | None = None) -> Crop:
    """Decode an image, turn it upright, cut out the box and fit the result within 256x128."""
    return cut(upright(data), box)


def upright(data: bytes) -> Image.Image:
    """Decode a whole image, from which any number of boxes can then be cut."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
    except UnidentifiedImageError:
        raise UnsupportedImageError("not a JPEG, PNG, WebP or BMP image") from None
    except Image.DecompressionBombError:
        raise ImageTooLargeError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise CropError(f"the image is damaged ({error})") from error
    return image


def cut(image: Image.Image, box: Box | None) -> Crop:
    """Take the box, or else the whole image, and fit it within 256x128."""
    image = to_rgb(image.crop(_clip(box, image)) if box else image)
    height, width = min(image.height, KEPT_HEIGHT), min(image.width, KEPT_WIDTH)
    factors = image.width // width, image.height // height  # Whole factors cost far less.
    return resize(np.array(image.reduce(factors)), height, width)


def encode(crop: Crop) -> bytes:
    """Return a PNG, from which `decode` gives the very same crop if it is within 256x128."""
    options = cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP  # Smaller, and sooner done.
    return cv2.imencode(".png", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def resize(crop: Crop, height: int, width: int) -> Crop:
    """Stretch to the given size, averaging where pixels are dropped so that nothing aliases."""
    if crop.shape[:2] == (height, width):
        return np.ascontiguousarray(crop)
    shrinks = crop.shape[0] > height or crop.shape[1] > width
    interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(crop, (width, height), interpolation=interpolation), np.uint8)


def _clip(box: Box, image: Image.Image) -> Box:
    """Trackers' boxes often overhang the frame: keep the part inside."""
    x1, y1 = max(box.x1, 0), max(box.y1, 0)
    x2, y2 = min(box.x2, image.width), min(box.y2, image.height)
    if x2 <= x1 or y2 <= y1:
        corners = ",".join(map(str, box))
        raise CropError(f"box {corners} covers none of the {image.width}x{image.height} image")
    return Box(x1, y1, x2, y2)


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip these at 255, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # What a segmenter masked out must not be matched.
        backdrop = Image.new("RGBA", image.size, (128, 128, 128))
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def fingerprint(crop: Crop) -> int:
    """Sixty bits that stand for a crop's pixels, by which a bundle knows what it was trained on."""
    return int(hashlib.sha256(crop.tobytes()).hexdigest()[:15], 16)
