"""The recordings that `resight enrol` is given: when each began, and where its tracks come from."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from rich.markup import escape
from rich.progress import Progress

from app.cli.importing import say
from app.clients.client import Client
from app.clients.errors import SourceError, printable
from app.clients.layouts import tool_crops
from app.clients.times import TimeReader
from app.clients.uploads import Item, Skipped
from app.clients.video.frames import Frames
from app.clients.video.recording import (
    Recording,
    is_video,
    need_video_extra,
    open_frames,
    time_in_name,
)
from app.clients.video.rows import format_row
from app.clients.video.selection import Step
from app.limits import MAX_NAME_LENGTH
from offline.datasets.folders import is_image, visible_files

Tracker = Callable[[Frames], Iterator[Step]]


def find_recordings(path: Path, only: str | None, is_one: bool) -> list[Path]:
    """List the recordings that a path holds. With none, it is to be read as crops."""
    if not path.is_dir():
        return [path] if is_one or only == "videos" or is_video(path.name) else []
    if only == "images":
        return []
    names = visible_files(path)
    videos, images = list(filter(is_video, names)), list(filter(is_image, names))
    if only == "videos" and not videos:
        raise SourceError(f"{path} holds no videos")
    if only or (videos and not images):
        return [path / name for name in videos]
    if is_one:
        return [path]
    if videos and not tool_crops(path, images):
        raise SourceError(f"{path} holds images and videos; give --only images or --only videos")
    return []


def key_prefixes(files: list[Path]) -> set[str]:
    """Return what the keys of these recordings' crops begin with."""
    prefixes = set()
    for file in files:
        try:
            with closing(open_frames(file, fps=1)) as frames:
                prefixes.add(f"{frames.digest}/")
        except SourceError as error:
            say(f"Skipped {error}")
    return prefixes


def start_times(
    files: list[Path], start: str | None, times: TimeReader
) -> dict[Path, datetime | None]:
    """Settle and print every start. A file's modification time is never taken for one."""
    starts: dict[Path, datetime | None] = {}
    for file in files:
        if start:
            time, origin = times.read(start), "--start"
        elif named := time_in_name(file, times):
            time, origin = named, "its name"
        elif tagged := _time_in_metadata(file):
            time, origin = tagged, "its metadata"
        else:
            starts[file] = None
            say(f"{file} has no start time: its sightings get the time of enrolment. See --start.")
            continue
        starts[file] = time
        say(f"{file} starts at {time.astimezone(times.zone or UTC).isoformat()}, by {origin}.")
    return starts


def _time_in_metadata(file: Path) -> datetime | None:
    if file.is_dir():
        return None
    need_video_extra("av")
    from app.clients.video.decoding import creation_time

    return creation_time(file)


@dataclass(frozen=True)
class Recordings:
    """One camera's recordings, found in `path`. Of several, one that cannot be read is skipped."""

    path: Path
    starts: dict[Path, datetime | None]
    camera: str
    fps: float | None
    shots: int
    tracker: Tracker
    save_tracks: Path | None
    client: Client

    def uploads(self, bars: Progress) -> Iterator[Item]:
        for file in self.starts:
            try:
                with closing(open_frames(file, self.fps)) as frames:
                    yield from self._uploads(file, frames, bars)
            except SourceError as error:
                if file == self.path:
                    raise
                yield Skipped(str(error))

    def _uploads(self, file: Path, frames: Frames, bars: Progress) -> Iterator[Item]:
        inside = Path(file.resolve().name) if file == self.path else file.relative_to(self.path)
        name = printable(inside.as_posix())[-MAX_NAME_LENGTH:]
        bar = bars.add_task(escape(name), total=frames.length or None)
        steps = self.tracker(frames)
        if saved := self.save_tracks:
            steps = _saving(steps, saved if file == self.path else saved / f"{inside}.txt")

        def shown() -> Iterator[Step]:
            for step in steps:
                bars.update(bar, completed=step.frame.number)
                yield step

        recording = Recording(name, frames, self.camera, self.starts[file], self.client.is_erased)
        yield from recording.best_crops(shown(), self.shots)
        bars.remove_task(bar)


def _saving(steps: Iterator[Step], file: Path) -> Iterator[Step]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as rows:
        for step in steps:
            rows.writelines(format_row(step.frame.number, *view[:2]) for view in step.views)
            yield step
