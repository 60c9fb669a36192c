"""Time a video's import against decoding plus enrolment, and its memory: video_import --help"""

import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import psutil
import typer

from app.clients.client import Client
from app.clients.enrolment import enrol_all
from app.clients.video.recording import Recording, open_frames
from app.clients.video.shortlist import Shortlist
from app.clients.video.tracks import read_tracks
from app.schemas import Sighting
from offline.datasets.drawn import HEIGHT
from tests.harness.filmed import FPS, write_recording
from tests.harness.server import RESIGHT, Server

START = datetime(2027, 1, 1, tzinfo=UTC)
CROSSING_SECONDS, SHOTS, JOBS = 10, 4, 3


def main(seconds: int = 60, longer: int = 4, width: int = 1280, height: int = 720) -> None:
    """Import a drawn recording, and one that is several times longer."""
    with TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        url = server.url
        warm_up = Path(folder, "warm-up.mp4")
        _enrol_only(warm_up, write_recording(warm_up, range(8)), url)
        print("| Video | Crops | Decoding | Enrolment | Import | Ratio | Peak memory |")
        print("|---" * 7 + "|")
        for length in (seconds, seconds * longer):
            video = Path(folder, f"{length}.mp4")
            people = range(length // CROSSING_SECONDS * (height // HEIGHT))
            tracks = write_recording(video, people, 0, (width, height), CROSSING_SECONDS * FPS)
            decoding = _decode_only(video)
            crops, enrolment = _enrol_only(video, tracks, url)
            whole, memory = _import(video, tracks, url)
            print(
                f"| {length} s | {crops} | {decoding:.1f} s | {enrolment:.1f} s | {whole:.1f} s "
                f"| {whole / (decoding + enrolment):.2f} | {memory / 2**20:.0f} MiB |"
            )


def _decode_only(video: Path) -> float:
    """The least that decoding can cost: on every core, and with no conversion to RGB."""
    began = time.perf_counter()
    with av.open(str(video)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass
    return time.perf_counter() - began


def _enrol_only(video: Path, tracks: Path, url: str) -> tuple[int, float]:
    """Enrol the crops that the import will choose, from memory, and time only that."""
    with (
        closing(open_frames(video, None)) as frames,
        closing(Shortlist(read_tracks(tracks, 1), frames.size, SHOTS)) as shortlist,
    ):
        uploads = list(Recording(frames, "ready-made", START).best_crops(shortlist))
    with closing(Client(url)) as client:
        began = time.perf_counter()
        enrolled = sum(isinstance(each, Sighting) for each in enrol_all(client, uploads, JOBS))
        return enrolled, time.perf_counter() - began


def _import(video: Path, tracks: Path, url: str) -> tuple[float, int]:
    """Return the whole command's seconds, start-up included, and its peak resident bytes."""
    options = ["--tracks", tracks, "--camera", "imported", "--start", START, "--url", url]
    command = [*RESIGHT, "enrol", *map(str, [video, *options, "--shots", SHOTS, "--jobs", JOBS])]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, peak


if __name__ == "__main__":
    typer.run(main)
