"""The recordings that `resight enrol` is given: which camera took each, and when it began."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from app.cli.importing import say, some
from app.clients.errors import SourceError, printable
from app.clients.layouts import read_layout, tool_crops
from app.clients.times import AmbiguousTimeError, TimeReader
from app.clients.uploads import Skipped
from app.clients.video.file_names import time_in_name
from app.clients.video.recording import Origin, is_video, need_video_extra, reading
from app.clients.video.trees import Filed, read_tree
from app.limits import MAX_NAME_LENGTH
from offline.datasets.dataset import label
from offline.datasets.folders import is_image, visible_files


def find_recordings(
    path: Path, only: str | None, is_one: bool, labelled: bool = False
) -> list[Path]:
    """List the recordings that a path holds. With none, it is to be read as crops.

    Args:
        is_one: Whether an option says that the path is a recording.
        labelled: Whether the user said what its folders name.
    """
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
    if labelled:
        return []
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
            with reading(file, fps=1) as frames:
                prefixes.add(f"{frames.digest()}/")
        except SourceError as error:
            say(f"Skipped {error}")
    return prefixes


def list_origins(
    path: Path,
    files: Sequence[Path],
    times: TimeReader,
    camera: str | None = None,
    folders: str | None = None,
    start: str | None = None,
) -> tuple[list[Origin], list[Skipped]]:
    """Settle and print every camera and start. The origins come in order of those two."""
    trees = {file: read_tree(file, path) for file in files}
    cameras = _cameras(path, trees, folders)
    known = set(cameras.values()) - {""}
    if not camera and not known:
        raise SourceError(
            "a recording does not name its camera; give --camera, "
            "or --folders camera if its folder does"
        )
    # A tree may know its one camera only by a number, which --camera can then replace.
    fixed = len(known) > 1 or folders or any(tree and tree.fixed for tree in trees.values())
    if camera and fixed and known - {label(camera)}:
        raise SourceError(
            f"{path} holds recordings of {some(known)}, which contradicts --camera; leave that "
            "out, choose one with --only-camera, or give --folders none if they are all of one"
        )
    origins, faults = [], []
    for file, tree in trees.items():
        try:
            if not (its_camera := camera or cameras[file]):
                raise SourceError("nothing names its camera; give it apart, with --camera")
            time = _start(file, tree, times, start)
        except SourceError as error:
            if file == path or isinstance(error, AmbiguousTimeError):
                raise SourceError(f"{file}: {error}") from None
            faults.append(Skipped(f"{file}: {error}"))
            continue
        name = printable(max(_inside(file, path), tree.name if tree else "", key=len))
        filed = bool(tree or cameras[file])
        origins.append(Origin(file, name[-MAX_NAME_LENGTH:], its_camera, time, filed))
    origins.sort(key=lambda each: (each.camera, not each.start, each.start or 0))
    _say_trees([each for each in origins if trees[each.path] and each.start], trees, times)
    return origins, faults


def of_camera(path: Path, files: Sequence[Path], camera: str, folders: str | None) -> list[Path]:
    cameras = _cameras(path, {file: read_tree(file, path) for file in files}, folders)
    if not (own := [file for file in files if cameras[file] == label(camera)]):
        raise SourceError(f"{path} has no camera {camera}; its cameras: {some(cameras.values())}")
    return own


def _cameras(path: Path, trees: dict[Path, Filed | None], folders: str | None) -> dict[Path, str]:
    """Each file's camera, by the levels that the user named or else by its tree, or ""."""
    if not folders:
        return {file: label((tree and tree.camera) or "") for file, tree in trees.items()}
    if not set(folders.strip("/").split("/")) <= {"camera", "-", "none"}:
        raise SourceError("for recordings, --folders takes none, or camera and - joined by /")
    names = {file: _inside(file, path) for file in trees}
    labels = read_layout(path, list(names.values()), folders, None).labels
    return {file: label(labels[name].camera or "") for file, name in names.items()}


def _inside(file: Path, path: Path) -> str:
    return file.resolve().name if file == path else file.relative_to(path).as_posix()


def _start(file: Path, tree: Filed | None, times: TimeReader, start: str | None) -> datetime | None:
    """A file's modification time is never taken for its start."""
    if start:
        time, origin = times.read(start), "--start"
    elif tree and (filed := tree.start(times)):
        return filed
    elif named := time_in_name(file.stem if is_video(file.name) else file.name, times):
        time, origin = named, "its name"
    elif tagged := _time_in_metadata(file):
        time, origin = tagged, "its metadata"
    else:
        say(f"{file} has no start time: its sightings get the time of enrolment. See --start.")
        return None
    if not tree:
        say(f"{file} starts at {_shown(time, times)}, by {origin}.")
    return time


def _time_in_metadata(file: Path) -> datetime | None:
    if file.is_dir():
        return None
    need_video_extra("av")
    from app.clients.video.decoding import creation_time

    return creation_time(file)


def _say_trees(
    origins: Iterable[Origin], trees: dict[Path, Filed | None], times: TimeReader
) -> None:
    """A tree has thousands of files, so each camera gets one line."""
    for camera, group in groupby(origins, attrgetter("camera")):
        own = list(group)
        recorders = some(tree.recorder for each in own if (tree := trees[each.path]))
        first, last = (_shown(each.start, times) for each in (own[0], own[-1]) if each.start)
        say(
            f"Camera {camera} has {len(own):,} recordings in a tree like that of {recorders}. "
            f"The first starts at {first}, and the last at {last}."
        )


def _shown(time: datetime, times: TimeReader) -> str:
    return time.astimezone(times.zone or UTC).isoformat()
