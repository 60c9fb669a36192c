"""A camera's RTSP stream, of which only the newest frame is ever kept."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import av

from app.clients.errors import SourceError
from app.clients.video.decoding import Decoder, Packet, open_input
from app.clients.video.frames import Frame
from app.clients.video.regions import Regions
from app.clients.video.tls import Verifier, ffmpeg_options

_log = logging.getLogger(__name__)

_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
_TIMEOUT = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5
_MOST_LAG = 1


class Stream:
    """Messages name the camera and never its address, any part of which may be a password.

    Attributes:
        received: The frames decoded so far.
        regions: Where people are ignored. They may be replaced at any time.
    """

    def __init__(self, camera: str, address: str, certificate: Path | None = None) -> None:
        if not address.startswith(("rtsp://", "rtsps://")) or not address.isprintable():
            raise SourceError(f"the address of {camera} must start with rtsp:// or rtsps://")
        secure = address.startswith("rtsps://")
        if certificate and not secure:
            raise SourceError(
                f"{camera} has a certificate, so its address must start with rtsps://"
            )
        try:
            self._verifier = Verifier(certificate) if secure else None
        except SourceError as error:
            raise SourceError(f"{camera}: {error}") from None
        self.camera, self._address, self.received = camera, address, 0
        self.regions = Regions()
        self._newest: Frame | None = None
        self._arrived = threading.Condition()

    def take(self, timeout: float) -> Frame | None:
        """Wait for a frame. Its seconds are those of `time.monotonic` when it arrived."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout)
            frame, self._newest = self._newest, None
            return frame

    def run(self, stop: threading.Event) -> None:
        """Read until told to stop, connecting again whenever the stream is lost."""
        pause, told = _FIRST_PAUSE, None
        while not stop.is_set():
            before, cause = self.received, "the stream ended"
            try:
                self._read(stop)
            except av.FFmpegError as error:  # Its full message holds the address.
                cause = "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
            except SourceError as error:
                cause = str(error)
            if self.received > before:
                pause, told = _FIRST_PAUSE, None
            if cause != told and not stop.is_set():
                _log.warning("%s: %s; trying again", self.camera, told := cause)
            stop.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _read(self, stop: threading.Event) -> None:
        address = self._verifier.route(self._address, _TIMEOUT) if self._verifier else self._address
        with open_input(address, _OPTIONS | ffmpeg_options(), _TIMEOUT) as container:
            decoder = Decoder(container)
            decoder.stream.codec_context.thread_count = 1  # More threads would hold frames back.
            _log.info("%s: connected", self.camera)
            for frame in decoder.frames(keeping_up(container.demux(decoder.stream), stop)):
                self.received += 1
                with self._arrived:
                    self._newest = frame._replace(seconds=time.monotonic())
                    self._arrived.notify()


def keeping_up(packets: Iterable[Packet], stop: threading.Event) -> Iterator[Packet]:
    """When decoding itself falls behind, pass over packets up to a key frame that is fresh."""
    least, behind_since = math.inf, None
    for packet in packets:
        if stop.is_set():
            return
        if packet.dts is not None and packet.time_base:
            now = time.monotonic()
            delay = now - float(packet.dts * packet.time_base)
            least = min(least, delay)
            if behind_since is None and delay - least > _MOST_LAG:
                behind_since = now
            if behind_since is not None and packet.is_keyframe:
                if now - behind_since > _MOST_LAG:  # No backlog lasts so long: the clock slipped.
                    least = delay
                if delay - least < _MOST_LAG / 2:
                    behind_since = None
        if behind_since is None:
            yield packet
