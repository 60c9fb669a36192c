"""From recordings to what is enrolled: tracking them, run by run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from rich.markup import escape
from rich.progress import Progress

from app.cli.importing import say, some
from app.clients.client import Client
from app.clients.errors import SourceError
from app.clients.times import TimeReader
from app.clients.uploads import Item, Skipped, Warned
from app.clients.video.file_names import time_in_name
from app.clients.video.frames import Frames
from app.clients.video.recording import Origin, Recording, Run, inspect, runs
from app.clients.video.regions import Regions
from app.clients.video.repeats import OLD_ERASURES, History, Repeats
from app.clients.video.rows import format_row
from app.clients.video.selection import Step
from app.clients.video.track_crops import best_crops
from app.clients.video.trees import beside, read_tree

Tracker = Callable[[Frames, Regions], Iterator[Step]]

_BESIDE = 300  # Seconds on either side of an import, in which earlier tracks are looked for.
_ADVICE = (
    "If there are people, see the picture with `resight regions`. If it lies on its side or "
    "upside down, give --rotate. If it is a time-lapse, give --fps, as in 0.2 for a frame taken "
    "every five seconds. People are also missed who are tiny, never move, or stand in a polygon "
    "of --ignore."
)


@dataclass(frozen=True)
class VideoImport:
    """The recordings found in `path`. Of several, one that cannot be read is skipped.

    Attributes:
        faults: The files that were refused by their names.
        vouched: Whether the user says that nobody in them was erased by an earlier release.
    """

    path: Path
    origins: Sequence[Origin]
    faults: Sequence[Skipped]
    times: TimeReader
    fps: float | None
    turns: int
    regions: Regions
    shots: int
    tracker: Tracker
    save_tracks: Path | None
    client: Client
    vouched: bool

    def uploads(self, bars: Progress) -> Iterator[Item]:
        yield from self.faults
        empty: list[str] = []
        for _, origins in groupby(self.origins, lambda each: each.camera):
            recordings, faults = self._inspect(list(origins), bars)
            yield from faults
            if not recordings:
                continue
            before, after = self._beside(recordings[0], -1)[::-1], self._beside(recordings[-1], 1)
            history = History(self.client, [*before, *recordings, *after], vouched=self.vouched)
            if doubted := [each.origin.name for each in recordings if history.doubts(each)]:
                say(f"Nobody new will be enrolled from {some(doubted)}: {OLD_ERASURES}.")
            own, nobody = runs(recordings, self.fps), list[str]()
            for run in own:
                repeats = Repeats(run, history, before * (run is own[0]), after * (run is own[-1]))
                yield from best_crops(run, self._steps(run, bars, nobody), self.shots, repeats)
            # A recorder keeps much that shows nobody, and one camera's files all lie the same way.
            if len(nobody) == len(own) or not recordings[0].origin.filed:
                empty += nobody
        if empty:
            yield Warned(f"nobody was found in {some(empty)}. {_ADVICE}")

    def _inspect(
        self, origins: list[Origin], bars: Progress
    ) -> tuple[list[Recording], list[Skipped]]:
        recordings, faults = [], []
        bar = bars.add_task(escape(f"Checking {origins[0].camera}"), total=len(origins))
        for origin in origins:
            try:
                recordings.append(inspect(origin, self.fps, self.turns))
            except SourceError as error:
                if origin.path == self.path:
                    raise
                faults.append(Skipped(str(error)))
            bars.advance(bar)
        bars.remove_task(bar)
        for size in {each.display.size for each in recordings}:
            self.regions.check(*size)
        return recordings, faults

    def _beside(self, recording: Recording, way: int) -> list[Recording]:
        """The few minutes of a recording's run that come before or after it, nearest first."""
        origin, found = recording.origin, [recording]
        with suppress(SourceError):
            for path in beside(origin.path, way) if origin.start else ():
                tree = read_tree(path, path)
                start = (tree and tree.start(self.times)) or time_in_name(path.stem, self.times)
                if not start or sum(each.duration for each in found[1:]) >= _BESIDE:
                    break
                other = inspect(replace(origin, path=path, start=start), self.fps, self.turns)
                if not Recording.is_followed_by(*[found[-1], other][::way]):
                    break
                found.append(other)
        return found[1:]

    def _steps(self, run: Run, bars: Progress, empty: list[str]) -> Iterator[Step]:
        """Track a run, show how far that has come, and add its name to `empty` if it is."""
        name, found = run.recordings[0].origin.name, False
        bar = bars.add_task(escape(name), total=sum(each.length for each in run.recordings) or None)
        steps = self.tracker(run, self.regions)
        for step in self._saving(run, steps, self.save_tracks) if self.save_tracks else steps:
            bars.update(bar, completed=step.frame.number)
            found = found or bool(step.views)
            yield step
        bars.remove_task(bar)
        if not found:
            empty.append(name)

    def _saving(self, run: Run, steps: Iterator[Step], target: Path) -> Iterator[Step]:
        """Each recording gets a file of its own, in its own frames and pixels."""
        for at, own in groupby(steps, lambda step: run.locate(step.frame.number)[0]):
            path, display = run.recordings[at].origin.path, run.recordings[at].display
            file = target if path == self.path else target / f"{path.relative_to(self.path)}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("w", encoding="utf-8") as rows:
                for step in own:
                    _, frame = run.locate(step.frame.number)
                    for view in step.views:
                        rows.write(format_row(frame, view.track, display.to_stored(view.box)))
                    yield step
