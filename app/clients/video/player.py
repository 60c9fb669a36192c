"""Decoded pictures as a player shows them, in every respect that their stream declares."""

import re
import threading

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from app.clients.errors import SourceError
from app.clients.video.frames import Display
from models.crops import Box, Crop, resize

Margins = tuple[int, int, int, int]
"""Left, top, right and bottom."""

_HDR = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
_WIDE = ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432
_MOST_STRETCH = 4
_CLOCKWISE = np.array([[0, -1], [1, 0]])


class Player:
    """Gives every picture the size and orientation of the first.

    Args:
        aspect: A stored pixel's width over its height.
        turns: Clockwise quarter turns, on top of what the stream declares.
    """

    def __init__(self, first: av.VideoFrame, aspect: float, margins: Margins, turns: int) -> None:
        self._reformatter, self._lock = VideoReformatter(), threading.Lock()
        matrix = np.linalg.matrix_power(_CLOCKWISE, turns) @ _display_matrix(first)
        self._transposed = abs(matrix[1, 0]) > abs(matrix[0, 0])
        self._flips = (matrix[:, ::-1] if self._transposed else matrix).diagonal() < 0

        size, edges = np.array([first.width, first.height]), np.reshape(margins, (2, 2))
        aspect = aspect if 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH else 1
        shown = ((size - edges.sum(0)) * np.maximum([aspect, 1 / aspect], 1)).round().astype(int)
        if self._transposed:
            size, shown, edges = size[::-1], shown[::-1], edges[:, ::-1]
        before, after = np.where(self._flips, edges[::-1], edges)
        window = Box(*before.tolist(), *(size - after).tolist())
        self.display = Display(tuple(size.tolist()), window, tuple(shown.tolist()), turns)

    def show(self, picture: av.VideoFrame) -> Crop:
        pixels = self._rgb(picture)
        if picture.interlaced_frame:  # The other field is of another moment.
            pixels = resize(pixels[::2], picture.height, picture.width)
        if self._transposed:
            pixels = np.asarray(cv2.transpose(pixels))
        for code, flipped in zip((1, 0), self._flips, strict=True):
            pixels = np.asarray(cv2.flip(pixels, code)) if flipped else pixels
        stored, (x1, y1, x2, y2), size, _ = self.display
        return resize(resize(pixels, *stored[::-1])[y1:y2, x1:x2], *size[::-1])

    def _rgb(self, picture: av.VideoFrame) -> Crop:
        """FFmpeg applies the declared range and matrix unasked, but the rest only if asked."""
        mapped = picture.color_trc in _HDR or picture.color_primaries in _WIDE
        try:
            with self._lock:
                converted = self._reformatter.reformat(
                    picture,
                    format="rgb24",
                    dst_color_trc=ColorTrc.BT709 if mapped else None,
                    dst_color_primaries=ColorPrimaries.BT709 if mapped else None,
                )
        except av.FFmpegError as error:
            raise SourceError(f"its colours cannot be converted ({error.strerror})") from None
        return np.asarray(converted.to_ndarray(), np.uint8)


def declared_margins(container: InputContainer, stream: av.VideoStream) -> Margins:
    """What a container says to crop, beyond what the codec does. PyAV has it only in this text."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        text = container.dumps_format()  # type: ignore[attr-defined]
    finally:
        av.logging.set_level(level)
    about = rf"Stream #0:{stream.index}\b(?:(?!Stream #).)*?Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)"
    found = re.search(about, text, re.DOTALL | re.IGNORECASE)
    left, right, top, bottom = map(int, found.groups() if found else "0000")
    fits = left + right < stream.codec_context.width and top + bottom < stream.codec_context.height
    return (left, top, right, bottom) if fits else (0, 0, 0, 0)


def _display_matrix(picture: av.VideoFrame) -> np.ndarray:
    """The (2, 2) matrix that takes a stored pixel's x and y to where it is shown."""
    data = picture.side_data.get("DISPLAYMATRIX")
    if data is None:
        return np.eye(2)
    return np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].T
