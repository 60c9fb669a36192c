"""One pass through a run of recordings, which yields the best crops of each track as it ends."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from app.clients.uploads import Item, Skipped, Upload, Warned
from app.clients.video.recording import Run
from app.clients.video.repeats import Candidate, Place, Repeats
from app.clients.video.selection import Selector, Shot, Step
from models.crops import encode


@dataclass
class _Track:
    selector: Selector
    places: list[Place] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)


def best_crops(run: Run, steps: Iterable[Step], shots: int, repeats: Repeats) -> Iterator[Item]:
    """Yield at most `shots` items for each track, holding only the tracks that are in view."""
    tracks: dict[str, _Track] = {}
    for frame, views, ended, spans in steps:
        for view in views:
            track = tracks.setdefault(view.track, _Track(Selector(shots)))
            if view.promise > 0:
                track.selector.see(frame, view)
                place, position = repeats.see(frame.number, view.box)
                track.places.append(place)
                track.positions.append(position)
        for number, span in spans.items():
            tracks[number].selector.lasts(*span)
        for number in filter(tracks.__contains__, ended):  # Others were ignored throughout.
            found = _candidate(run, number, tracks.pop(number), repeats)
            yield from [found] if isinstance(found, Skipped) else repeats.admit(found)
    yield from repeats.finish()
    yield from run.faults
    for remark in sorted(run.remarks):
        yield Warned(f"{run.recordings[0].origin.name}: {remark}")


def _candidate(run: Run, number: str, track: _Track, repeats: Repeats) -> Candidate | Skipped:
    if not (shots := track.selector.choose()):
        outside = "no box of it covers any of the {}x{} frame".format(
            *run.recordings[0].display.size
        )
        name = run.recordings[0].origin.name
        return Skipped(f"{name}, track {number}: {track.selector.fault or outside}")
    # Ids restart with each recording, and with each run of a tracker over the same one.
    name = f"{number}@{hashlib.sha256(track.places[0].key().encode()).hexdigest()[:12]}"
    home = run.recordings[run.locate(shots[0].frame)[0]].origin.name
    uploads = {}
    for shot in shots:
        place, position = repeats.place(shot.frame, shot.box)
        key = place.key(position - track.positions[0], track.positions[-1] - position)
        upload = _upload(run, shot, key, number, *track.selector.around(shot))
        uploads[place] = upload.in_track(name, home)
    return Candidate(track.places, track.positions, uploads)


def _upload(run: Run, shot: Shot, key: str, number: str, before: float, after: float) -> Upload:
    at, frame = run.locate(shot.frame)
    origin, time = run.recordings[at].origin, run.time(shot.seconds)
    upload = Upload(
        f"{origin.name}, track {number}, frame {frame}",
        encode(shot.crop),
        origin.camera,
        key,
        captured_at=time,
        recording=origin.name,
        offset=round(run.offset(at, shot.seconds), 3),
    )
    if time:  # The clock may have been set at a seam between this crop and an end.
        first, last = run.time(shot.seconds - before), run.time(shot.seconds + after)
        assert first
        assert last
        before, after = (time - first).total_seconds(), (last - time).total_seconds()
    return upload.within(before, after)
