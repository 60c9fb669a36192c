"""A real RTSP server on loopback that wants a password, with cameras that play a file in a loop."""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Self

import av

from tests.harness.server import free_port

PASSWORD = "open-sesame"


class Cameras:
    """Serves an H.264 file without B-frames at `addresses`. It can be stopped and started.

    With a certificate, whose key is the `.key` file beside it, `secure` has them over TLS too.
    With `udp`, it refuses TCP.
    """

    def __init__(
        self,
        folder: Path,
        video: Path,
        cameras: int = 1,
        certificate: Path | None = None,
        udp: bool = False,
    ) -> None:
        self._port, self._video, self._settings = free_port(), video, folder / "mediamtx.yml"
        self.addresses = _addresses("rtsp", self._port, cameras)
        self._transport = "udp" if udp else "tcp"
        rights = [{"action": "publish"}, {"action": "read"}]
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": [self._transport],
            "authInternalUsers": [{"user": "viewer", "pass": PASSWORD, "permissions": rights}],
            "paths": {"all_others": {}},
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        }
        if udp:
            port = _free_pair()
            settings |= {"rtpAddress": f"127.0.0.1:{port}", "rtcpAddress": f"127.0.0.1:{port + 1}"}
        if certificate:
            port = free_port()
            self.secure = _addresses("rtsps", port, cameras)
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{port}",
                "rtspServerCert": str(certificate),
                "rtspServerKey": str(certificate.with_suffix(".key")),
            }
        self._settings.write_text(json.dumps(settings))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._server = subprocess.Popen(["mediamtx", self._settings], cwd=self._settings.parent)
        while not self._listening():
            if self._server.poll() is not None:
                raise RuntimeError("mediamtx did not start")
            time.sleep(0.02)
        self._stop = threading.Event()
        self._players = [threading.Thread(target=self._play, args=[a]) for a in self.addresses]
        for player in self._players:
            player.start()

    def stop(self) -> None:
        self._stop.set()
        self._server.kill()
        self._server.wait()
        for player in self._players:
            player.join()

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _play(self, address: str) -> None:
        with (
            suppress(av.FFmpegError),  # The server was stopped.
            av.open(str(self._video)) as file,
            av.open(address, "w", "rtsp", {"rtsp_transport": self._transport}) as output,
        ):
            source = file.streams.video[0]
            stream = output.add_stream_from_template(source)
            assert source.guessed_rate
            period, ticks, began = 1 / source.guessed_rate, count(), time.monotonic()
            while True:
                for packet in filter(lambda each: each.size, file.demux(source)):
                    tick = next(ticks)
                    if self._stop.wait(began + tick * period - time.monotonic()):
                        return
                    packet.stream, packet.time_base = stream, period
                    packet.pts = packet.dts = tick
                    packet.duration = 1
                    output.mux(packet)
                file.seek(0)


def _free_pair() -> int:
    """An even UDP port that is free, as is the next."""
    while True:
        with suppress(OSError), ExitStack() as stack:
            port = free_port() // 2 * 2
            for each in (port, port + 1):
                stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", each))
            return port


def _addresses(scheme: str, port: int, cameras: int) -> list[str]:
    return [f"{scheme}://viewer:{PASSWORD}@127.0.0.1:{port}/{each}" for each in range(cameras)]


def write_certificate(path: Path, subject: str, *options: str | Path) -> Path:
    """It signs itself, unless `openssl req` is told otherwise. Its key is written beside it."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject]
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run([*request, *files, *options], check=True, capture_output=True)
    return path
