"""What the folders above a picture say about it. Most folders that tools make are not people."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from app.clients.errors import SourceError
from models.folder_names import NO_CAMERA, NO_PERSON, NOBODY, PERSON_CLASS, SPLIT

_ROLES = ("person", "camera", "track", "-")
_MARKET_STYLE = re.compile(r"(?P<person>-1|\d+)_(?P<camera>c\d+)(s\d+)?_.+")


class Labels(NamedTuple):
    """A track is given as the path of its folder."""

    person: str | None = None
    camera: str | None = None
    track: str | None = None


class Layout(NamedTuple):
    """How a folder was read.

    Attributes:
        labels: By each picture's relative path. What is no crop of a person is missing.
        too_deep: Pictures below the levels that have a meaning.
    """

    meaning: str
    labels: dict[str, Labels]
    too_deep: Sequence[str] = ()


def read_layout(
    folder: Path, names: Sequence[str], stated: str | None, camera: str | None
) -> Layout:
    """Label pictures, given as relative paths, by the `stated` levels or else as is evident."""
    if stated:
        roles = [] if stated == "none" else stated.strip("/").split("/")
        if not set(roles) <= set(_ROLES) or any(roles.count(role) > 1 for role in _ROLES[:3]):
            raise SourceError("--folders takes none, or person, camera, track and - joined by /")
        return Layout(f"folders as {stated}", {name: _labels(name, roles) for name in names})
    return _market_style(names) or tool_crops(folder, names) or _people(folder, names, camera)


def tool_crops(folder: Path, names: Sequence[str]) -> Layout | None:
    """Read a detector's `crops/CLASS/` or a tracker's `crops/CLASS/TRACK/`, from any level."""
    above = folder.resolve().parts[-2:]
    below: dict[str, list[str]] = {}
    for name in names:
        parts = [*above, *name.split("/")[:-1]]
        if "crops" in parts:
            below[name] = parts[len(parts) - parts[::-1].index("crops") :]
    if not any(parts and PERSON_CLASS.fullmatch(parts[0]) for parts in below.values()):
        # Numbered classes look like numbered people, but a track has one class only.
        folders = {tuple(parts) for parts in below.values()}
        if not all(len(each) == 2 and "".join(each).isdecimal() for each in folders):
            return None
        if {kind for kind, _ in folders} != {"0"}:
            if any(kind == "0" for kind, _ in folders) and _each_once(folders):
                _ask(folder, "crops/0", "could be a class or a person")
            return None
    people = {
        name: parts[1:]
        for name, parts in below.items()
        if parts and (parts[0] == "0" or PERSON_CLASS.fullmatch(parts[0]))
    }
    if not people or not all("/".join(parts or "0").isdecimal() for parts in people.values()):
        return None
    labels = {
        name: Labels(track=name.rpartition("/")[0] or None if parts else None)
        for name, parts in people.items()
    }
    return Layout("a detector's or tracker's crops, of the class person", labels)


def _each_once(folders: set[tuple[str, ...]]) -> bool:
    """Whether most second-level names lie under one first-level name alone, unlike cameras."""
    counts = Counter(inner for _, inner in folders)
    return 2 * sum(count == 1 for count in counts.values()) > len(counts)


def _market_style(names: Sequence[str]) -> Layout | None:
    """Read `query/0001_c1_f0000012.jpg` and the like, as most benchmarks since Market-1501 are."""
    labels = {}
    for name in names:
        *folders, file = name.split("/")
        match = _MARKET_STYLE.fullmatch(file)
        if not (match and folders and re.fullmatch(SPLIT, folders[-1].lower())):
            return None
        if match["person"] != "-1":
            labels[name] = Labels(
                match["person"] if int(match["person"]) else None, match["camera"]
            )
    return Layout("file names as person_camera_, as in Market-1501", labels)


def _people(folder: Path, names: Sequence[str], camera: str | None) -> Layout:
    paths = {tuple(name.lower().split("/")[:-1]) for name in names}
    numbered = any(paths) and all(part.isdecimal() for path in paths for part in path)
    if numbered and re.fullmatch(r"track(let)?s?", folder.resolve().name.lower()):
        _ask(folder, max(paths)[0], "looks like a track")
    if numbered and {path[:1] for path in paths} == {("0",)} and max(map(len, paths)) > 1:
        _ask(folder, "0", "looks like a class")
    for person, *cameras in sorted(path[:2] for path in paths if path):
        if NO_PERSON.fullmatch(person) or person == (camera or "").lower():
            _ask(folder, person, "does not look like a person")
        if cameras and re.fullmatch(r"20\d\d/(0[1-9]|1[0-2])", f"{person}/{cameras[0]}"):
            _ask(folder, f"{person}/{cameras[0]}", "looks like a date")
        if cameras and NO_CAMERA.fullmatch(cameras[0]):
            _ask(folder, f"{person}/{cameras[0]}", "does not look like a camera")
    labels = {name: _labels(name, _ROLES[:2]) for name in names if name.count("/") <= 2}
    depth = max((name.count("/") for name in labels), default=2)
    meaning = f"folders as {'/'.join(_ROLES[:depth])}" if depth else "one folder"
    return Layout(meaning, labels, [name for name in names if name not in labels])


def _labels(name: str, roles: Sequence[str]) -> Labels:
    folders = name.split("/")[:-1]
    found = dict(zip(roles, folders, strict=False))
    person = None if NOBODY.fullmatch(found.get("person", "")) else found.get("person")
    track = "/".join(folders[: roles.index("track") + 1]) if "track" in found else None
    return Labels(person, found.get("camera"), track)


def _ask(folder: Path, name: str, doubt: str) -> NoReturn:
    raise SourceError(
        f"in {folder}, the folder {name!r} {doubt}. Say what each level names, as in "
        "--folders person/camera, --folders camera/-/track, or --folders none"
    )
