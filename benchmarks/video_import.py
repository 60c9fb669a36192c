"""Time imports and live streams, with the default bundle on the same cores: video_import --help."""

import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from fractions import Fraction
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import av
import cv2
import numpy as np
import psutil
import typer

from models.crops import Crop
from tests.harness.calls import settle
from tests.harness.rtsp import Cameras
from tests.harness.server import RESIGHT, ROOT, Server

RATE, SIZE, CLIP_SECONDS = 25, (1920, 1080), 12

_IMPORTS = "| Import | Tracks | Times real time | CPU seconds | Peak memory |\n" + "|---" * 5 + "|"

app = typer.Typer(help=__doc__)


@app.command()
def busy(
    detector: Path,
    videos: list[Path],
    beside: Annotated[Path | None, typer.Option(help="Another checkout, to time too.")] = None,
) -> None:
    """Import each video as it is."""
    print(_IMPORTS)
    with _serving() as server:
        for video in videos:
            for checkout in filter(None, (ROOT, beside)):
                print(_import(video.resolve(), detector, server, checkout), flush=True)


@app.command()
def quiet(detector: Path, video: Path, minutes: int = 60) -> None:
    """Import VIDEO's empty scene at 1080p, with people in it for 12 seconds of every 4 minutes."""
    with _serving() as server:
        folder, pictures = server.data.parent, list(_pictures(video))
        empty = np.median(pictures[::10], axis=0).astype(np.uint8)
        people = _film(pictures, folder / "people.mp4")
        nobody = _film([empty] * 2 * RATE, folder / "nobody.mp4")
        clips = [*[nobody] * 57, people, *[nobody] * 57] * max(minutes // 4, 1)
        print(_IMPORTS, _import(_join(clips, folder / "quiet.mp4"), detector, server), sep="\n")


@app.command()
def live(detector: Path, video: Path, streams: int = 2, seconds: int = 30) -> None:
    """Follow cameras that repeat VIDEO at 1080p, and give the slowest rates. Needs mediamtx."""
    with _serving() as server:
        folder = server.data.parent
        with Cameras(folder, _film(_pictures(video), folder / "live.mp4"), streams) as cameras:
            lines = [f'camera-{at} = "{each}"' for at, each in enumerate(cameras.addresses)]
            (file := folder / "cameras.toml").write_text("\n".join(["[cameras]", *lines]))
            command = [*RESIGHT, "follow", str(file), *_options(server, detector)]
            with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                list(islice((line for line in process.stderr if "connected" in line), streams))
                process.cpu_percent()
                delay = _longest_delay(server, seconds)
                cores, memory = process.cpu_percent() / 100, process.memory_info().rss >> 20
                process.terminate()
                log = process.stderr.read()
    counts = re.findall(r"looked at (\d+) of (\d+)", log)
    looked, decoded = (min(map(int, each)) / seconds for each in zip(*counts, strict=True))
    print("| Frames decoded | Looked at | Cores | Longest delay | Memory | Warnings |")
    print("|---" * 6 + "|")
    rates = f"{decoded:.1f}/s | {looked:.1f}/s"
    print(f"| {rates} | {cores:.2f} | {delay:.1f} s | {memory} MiB | {log.count('WARNING')} |")


@contextmanager
def _serving() -> Iterator[Server]:
    with TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        yield server


def _options(server: Server, detector: Path) -> list[str]:
    return ["--url", server.url, "--detector", str(detector.resolve())]


def _pictures(video: Path) -> Iterator[Crop]:
    """The start of a video, with frames repeated or dropped to reach the rate."""
    with av.open(str(video)) as source:
        due = 0
        for frame in source.decode(video=0):
            picture = np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
            while due <= frame.time * RATE:
                yield picture
                if (due := due + 1) == CLIP_SECONDS * RATE:
                    return


def _film(pictures: Iterable[Crop], out: Path) -> Path:
    """Write H.264 as a camera would, with its sensor's noise."""
    noise = np.random.default_rng(0).integers(0, 7, (7, *SIZE[::-1], 3), np.uint8)
    with av.open(str(out), "w") as container:
        stream = container.add_stream("h264", RATE, {"preset": "superfast", "bf": "0", "g": "50"})
        (stream.width, stream.height), stream.bit_rate = SIZE, 2_000_000
        for number, picture in enumerate(pictures):
            noisy = np.asarray(cv2.add(cv2.resize(picture, SIZE), noise[number % 7]), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "rgb24")))
        container.mux(stream.encode())
    return out


def _join(clips: list[Path], out: Path) -> Path:
    with av.open(str(out), "w") as container, av.open(str(clips[0])) as first:
        stream, ticks = container.add_stream_from_template(first.streams.video[0]), count()
        for clip in clips:
            with av.open(str(clip)) as source:
                for packet in filter(lambda each: each.size, source.demux(video=0)):
                    packet.stream, packet.time_base, packet.duration = stream, Fraction(1, RATE), 1
                    packet.pts = packet.dts = next(ticks)
                    container.mux(packet)
    return out


def _import(video: Path, detector: Path, server: Server, checkout: Path = ROOT) -> str:
    """The time is the whole command's, start-up included. The CPU time leaves out the server's."""
    with av.open(str(video)) as container:
        length = (container.duration or 0) / av.time_base
    name = video.stem if checkout == ROOT else f"{video.stem}, {checkout.name}"
    command = [*RESIGHT, "enrol", str(video), "--camera", name, *_options(server, detector)]
    settle(server.client)
    began, peak, cpu = time.perf_counter(), 0, 0.0
    silent = subprocess.DEVNULL
    with psutil.Popen(command, cwd=checkout, stdout=silent, stderr=silent) as process:
        while process.poll() is None:
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.05)
    speed = length / (time.perf_counter() - began)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    tracks = server.client.get("/v1/tracks", params={"camera": name, "limit": 1000}).json()
    return f"| {name} | {len(tracks['tracks'])} | {speed:.1f} | {cpu:.1f} | {peak >> 20} MiB |"


def _longest_delay(server: Server, seconds: float) -> float:
    """From when a new track's first crop was taken until it is in the gallery."""
    end, longest = time.monotonic() + seconds, 0.0
    page = server.client.get("/v1/sightings", params={"order": "newest", "limit": 1000}).json()
    known, last = {each["track"] for each in page["sightings"]}, page["max_id"]
    while time.monotonic() < end:
        time.sleep(0.1)
        for each in server.client.get("/v1/sightings", params={"after": last}).json()["sightings"]:
            if each["track"] not in known:
                age = datetime.now(UTC) - datetime.fromisoformat(each["captured_at"])
                longest = max(longest, age.total_seconds())
            known.add(each["track"])
            last = each["id"]
    return longest


if __name__ == "__main__":
    app()
