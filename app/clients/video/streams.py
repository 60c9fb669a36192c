"""A camera's RTSP stream, of which only the newest frame is ever kept."""

import errno
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av

from app.clients.errors import SourceError
from app.clients.video.decoding import Decoder, Packet, open_input
from app.clients.video.frames import Frame, Size
from app.clients.video.regions import Regions
from app.clients.video.tls import Verifier, ffmpeg_options
from models.crops import Crop

_log = logging.getLogger(__name__)

_OPTIONS = {"allowed_media_types": "video", "analyzeduration": "500000"}
_TCP = {"rtsp_transport": "tcp"}
_UDP = {"rtsp_transport": "udp+udp_multicast", "buffer_size": str(2**22)}
_BEYOND_TRANSPORT = (  # Faults that UDP would meet too.
    av.error.ConnectionRefusedError,
    av.error.HTTPUnauthorizedError,
    av.error.HTTPForbiddenError,
    av.error.HTTPNotFoundError,
)
_TIMEOUT = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5
_MOST_LAG = 1
_MOST_OWED = 0.25  # Seconds for one packet. A longer delay is the machine's, not the decoder's.
_QUIET = 60  # Seconds before a warning is given again.


class Stream:
    """Messages name the camera and never its address, any part of which may be a password.

    Attributes:
        received: The frames decoded so far.
        regions: Where people are ignored. They may be replaced at any time.
    """

    def __init__(
        self,
        camera: str,
        address: str,
        certificate: Path | None = None,
        turns: int = 0,
        regions: Regions = Regions(),
    ) -> None:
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
        self.regions, self._turns = regions, turns
        self._warned: dict[str, float] = {}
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
            before, cause, checked = self.received, "the stream ended", None
            try:
                for frame, size in self._frames(stop):
                    self.received += 1
                    with self._arrived:
                        self._newest = frame._replace(seconds=time.monotonic())
                        self._arrived.notify()
                    if self.regions is not checked:
                        self._check(checked := self.regions, size)
            except SourceError as error:
                cause = str(error)
            if self.received > before:
                pause, told = _FIRST_PAUSE, None
            if cause != told and not stop.is_set():
                _log.warning("%s: %s; trying again", self.camera, told := cause)
            stop.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def snapshot(self) -> Crop:
        """Connect for one frame."""
        try:
            for frame, _ in self._frames(threading.Event()):
                return frame.pixels()
        except SourceError as error:
            raise SourceError(f"{self.camera}: {error}") from None
        raise SourceError(f"{self.camera}: the stream ended")

    def _frames(self, stop: threading.Event) -> Iterator[tuple[Frame, Size]]:
        """TCP loses nothing, so UDP is for a camera that gives no frame without it."""
        faults: list[av.FFmpegError] = []
        shown = False
        for transport in [_TCP] if self._verifier else [_TCP, _UDP]:  # UDP is not encrypted.
            try:
                for each in self._read(transport, stop):
                    shown = True
                    yield each
            except av.FFmpegError as error:
                faults = [error] if shown else [*faults, error]
                if shown or isinstance(error, _BEYOND_TRANSPORT):
                    break
            if shown or stop.is_set():
                return
        if fault := min(faults, key=lambda each: each.errno == errno.EPROTONOSUPPORT, default=None):
            # Its full message holds the address.
            raise SourceError("no answer" if isinstance(fault, av.ExitError) else fault.strerror)

    def _read(
        self, transport: dict[str, str], stop: threading.Event
    ) -> Iterator[tuple[Frame, Size]]:
        address = self._verifier.route(self._address, _TIMEOUT) if self._verifier else self._address
        with open_input(address, _OPTIONS | transport | ffmpeg_options(), _TIMEOUT) as container:
            decoder = Decoder(container, turns=self._turns)
            decoder.stream.codec_context.thread_count = 1  # More threads would hold frames back.
            _log.info("%s: connected%s", self.camera, " over UDP" * (transport is _UDP))
            for frame in decoder.frames(keeping_up(decoder.packets(), stop, self._warn)):
                yield frame, decoder.display.size

    def _check(self, regions: Regions, size: Size) -> None:
        try:
            regions.check(*size)
        except SourceError as error:
            self._warn(str(error))

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._warned.get(message, -math.inf) > _QUIET:
            self._warned[message] = time.monotonic()
            _log.warning("%s: %s", self.camera, message)


def keeping_up(
    packets: Iterable[Packet], stop: threading.Event, warn: Callable[[str], None]
) -> Iterator[Packet]:
    """When decoding itself falls behind, pass over packets up to a key frame that is fresh.

    After a stall of the network or the machine, decoding catches up, long before a key frame.
    """
    least, skipping_since = math.inf, None
    stamp, delay = -math.inf, math.inf
    cost = owed = 0.0  # What the last packet took to decode, and what decoding has lost in all.
    for packet in packets:
        if stop.is_set():
            return
        now = time.monotonic()
        if packet.dts is not None and packet.time_base:
            earlier, stamp = stamp, float(packet.dts * packet.time_base)
            before, delay = delay, now - stamp
            least = min(least, delay)
            owed = max(owed + min(cost - max(stamp - earlier, 0), _MOST_OWED), 0)
            if delay - before > _MOST_LAG >= owed:
                warn("the stream stalled, so people who passed meanwhile may be missed")
            if skipping_since is None and min(owed, delay - least) > _MOST_LAG:
                skipping_since = now
                warn("decoding cannot keep up, so frames are dropped; try a smaller stream")
            if skipping_since is not None and packet.is_keyframe:
                if now - skipping_since > _MOST_LAG:  # No backlog lasts so long: the clock slipped.
                    least = delay
                if delay - least < _MOST_LAG / 2:
                    skipping_since, owed = None, 0
        if skipping_since is None:
            yield packet
        cost = time.monotonic() - now
