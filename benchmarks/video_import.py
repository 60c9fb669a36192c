"""Time imports and live streams with the built-in tracker: video_import --help. Needs mediamtx."""

import re
import subprocess
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import psutil
import typer

from tests.harness.rtsp import Cameras
from tests.harness.server import RESIGHT, Server

STREAMS, CLIP_SECONDS, REPEATS = 4, 10, 4


def main(video: Path, detector: Path, seconds: int = 50) -> None:
    """Use VIDEO as it is, enlarged to 1080p at 25 frames a second, and stilled."""
    with TemporaryDirectory() as name, Server(Path(name, "data"), light=True) as server:
        folder, options = Path(name), ["--url", server.url, "--detector", str(detector)]
        with av.open(str(video)) as container:
            stream = container.streams.video[0]
            size, rate = (stream.width, stream.height), round(stream.guessed_rate or 25)
            length = (container.duration or 0) / av.time_base
        own = _encode(video, folder / "own.ts", size, rate, length)
        large = _encode(video, folder / "1080p.ts", (1920, 1080), 25, CLIP_SECONDS)
        still = _encode(video, folder / "still.ts", (1920, 1080), 25, CLIP_SECONDS, still=True)

        print(
            "| Import | Tracks | Times real time | CPU seconds | Peak memory |\n" + "|---" * 5 + "|"
        )
        print(_import(video, length, server, options))
        for clip in (large, still):
            clip.write_bytes(clip.read_bytes() * REPEATS)
            print(_import(clip, CLIP_SECONDS * REPEATS, server, options))

        columns = "Frames decoded | Looked at | Cores | Longest delay | Memory, halfway and last"
        print(f"\n| {STREAMS} streams | {columns} |\n" + "|---" * 6 + "|")
        for clip, duration in ((own, seconds), (large, seconds // 3), (still, seconds // 5)):
            print(_follow(clip, duration, server, options))


def _encode(
    video: Path, out: Path, size: tuple[int, int], rate: int, seconds: float, still: bool = False
) -> Path:
    """Write H.264 as a camera would, repeating frames to reach the rate."""
    settings = {"preset": "superfast", "bf": "0", "g": str(2 * rate)}
    with av.open(str(video)) as source, av.open(str(out), "w") as container:
        stream = container.add_stream("h264", rate, settings)
        stream.width, stream.height = size
        repeats = rate / float(source.streams.video[0].guessed_rate or rate)
        written, picture = 0, None
        for number, frame in enumerate(
            islice(source.decode(video=0), int(seconds * rate / repeats))
        ):
            if picture is None or not still:
                picture = frame.reformat(*size, "yuv420p").to_ndarray()
            while written < (number + 1) * repeats:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "yuv420p")))
                written += 1
        container.mux(stream.encode())
    return out


def _import(video: Path, length: float, server: Server, options: list[str]) -> str:
    """The time is the whole command's, start-up included."""
    command = [*RESIGHT, "enrol", str(video), "--camera", video.stem, *options]
    began, peak, cpu = time.perf_counter(), 0, 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.05)
    speed = length / (time.perf_counter() - began)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    tracks = server.client.get("/v1/tracks", params={"camera": video.stem, "limit": 1000}).json()
    return (
        f"| {video.stem} | {len(tracks['tracks'])} | {speed:.1f} | {cpu:.1f} | {peak >> 20} MiB |"
    )


def _follow(clip: Path, seconds: int, server: Server, options: list[str]) -> str:
    """Frames are counted a second, for each stream, from when it connected."""
    with Cameras(clip.parent, clip, STREAMS) as cameras:
        lines = [f'{clip.stem}-{at} = "{address}"' for at, address in enumerate(cameras.addresses)]
        (file := clip.with_suffix(".toml")).write_text("\n".join(["[cameras]", *lines]))
        command = [*RESIGHT, "follow", str(file), *options]
        with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            next(
                islice((line for line in process.stderr if "connected" in line), STREAMS - 1, None)
            )
            process.cpu_percent()
            memory, delay = [], 0.0
            for _ in range(2):
                delay = max(delay, _longest_delay(server, seconds / 2))
                memory.append(f"{process.memory_info().rss >> 20} MiB")
            cores = process.cpu_percent() / 100
            process.terminate()
            counts = re.findall(r"looked at (\d+) of (\d+)", process.stderr.read())
    looked, decoded = (min(map(int, each)) / seconds for each in zip(*counts, strict=True))
    rates = f"{decoded:.1f}/s | {looked:.1f}/s"
    return f"| {clip.stem} | {rates} | {cores:.2f} | {delay:.1f} s | {', '.join(memory)} |"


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
    typer.run(main)
