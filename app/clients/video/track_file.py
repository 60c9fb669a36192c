"""A tracker's output: which of its rows are people, what its boxes mean, and its frames in order.

The rows go through a temporary database, which sorts any number of them in fixed memory.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from app.clients.errors import SourceError
from app.clients.video.frames import Display, Frame, Frames
from app.clients.video.regions import Regions
from app.clients.video.rows import read_rows
from app.clients.video.selection import Step, View, promises
from models.boxes import Layout, to_corners
from models.folder_names import PERSON_CLASS

_TABLE = """
CREATE TABLE rows (
    line, frame, track, a, b, c, d, confidence, kind, visibility, dropped, PRIMARY KEY (frame, line)
) WITHOUT ROWID
"""
_IN_ORDER = """
SELECT frame, track, dropped, frame = last, a, b, c, d FROM rows
LEFT JOIN (SELECT track, max(frame) AS last FROM rows WHERE dropped IS NULL GROUP BY track)
USING (track) ORDER BY frame, line
"""
_MEANINGS = {"size": "left, top, width, height", "corners": "corners", "centre": "centre and size"}


class TrackFile:
    """Raises `SourceError`, naming the option that settles it, where the file has two meanings."""

    def __init__(
        self,
        file: Path,
        display: Display,
        first_frame: int = 1,
        classes: Sequence[str] = (),
        layout: Layout | None = None,
    ) -> None:
        self._file, self._display, self._shift = file, display, 1 - first_frame
        self._database = sqlite3.connect("")
        self._database.execute(_TABLE)
        named = None
        for line, frame, track, numbers, named, *more in read_rows(file):  # noqa: B007
            if frame < first_frame:
                self._refuse(
                    f"there is no frame {frame}; to count from 0, give --first-frame 0", line
                )
            values = line, frame, track, *numbers, *more
            self._database.execute("INSERT INTO rows VALUES (?,?,?,?,?,?,?,?,?,?,NULL)", values)
        self._layout = layout or named or self._unnamed_layout()
        if self._one("max(max(abs(a), abs(b), abs(c), abs(d))) <= 1.5 FROM rows"):
            self._refuse("its boxes are fractions of the frame; give pixels")
        self._drop_rows([each.casefold() for each in classes])
        if twice := self._all(
            "max(line), track FROM rows WHERE dropped IS NULL GROUP BY frame, track "
            "HAVING count(*) > 1 LIMIT 1"
        ):
            cause = "has a second box in one frame; give each recording a file of its own"
            self._refuse(f"track {twice[0][1]} {cause}", twice[0][0])

    def close(self) -> None:
        self._database.close()

    def summary(self) -> list[str]:
        """Say how the file was read, and count each kind of row that was dropped."""
        tracks = self._one("count(DISTINCT track) FROM rows WHERE dropped IS NULL")
        return [
            f"Reading {self._file}: {tracks:,} tracks, with boxes as {_MEANINGS[self._layout]}.",
            *(f"Leaving out {count:,} rows {cause}." for cause, count in self._dropped()),
        ]

    def steps(self, frames: Frames, regions: Regions) -> Iterator[Step]:
        """Pair each frame with its boxes. Those that were dropped still hide people behind them."""
        pictures, size = iter(frames), self._display.size
        frame = next(pictures, None)
        origin = int(self._layout == "size")  # MOTChallenge counts pixels from 1.
        for written, group in groupby(self._database.execute(_IN_ORDER), itemgetter(0)):
            number, rows = written + self._shift, list(group)
            while frame and frame.number < number:
                frame = next(pictures, None)
            boxes = [
                self._display.to_shown(to_corners(self._layout, (a - origin, b - origin, c, d)))
                for *_, a, b, c, d in rows
            ]
            corners = np.array(boxes, float)
            scores, ignored = promises(corners, *size).tolist(), regions.ignores(corners, *size)
            views = [
                View(track, boxes[at], scores[at])
                for at, (_, track, dropped, *_) in enumerate(rows)
                if not dropped and not ignored[at]
            ]
            ended = [track for _, track, dropped, last, *_ in rows if last and not dropped]
            if frame and frame.number == number:
                seen = (view.track for view in views if view.promise > 0)
                yield Step(frame, views, ended, dict.fromkeys(seen, (frame.seconds, frame.seconds)))
            else:
                frames.remarks.add("it lacks some of the frames that the tracks name")
                yield Step(_missing(number), views, ended, {})

    def _unnamed_layout(self) -> Layout:
        """Corners, read as sizes, overhang the frame or grow as a person moves right or down."""
        width, height = self._display.stored
        if self._one(
            f"min(c > a AND d > b) AND avg(c <= {width} * 1.1 AND d <= {height} * 1.1) > 0.9 AND ("
            f"avg(a + c > {width} * 1.1 OR b + d > {height} * 1.1 OR c > 1.2 * d) > 0.5"
            " OR max(c - a) - min(c - a) < (max(c) - min(c)) / 2"
            " OR max(d - b) - min(d - b) < (max(d) - min(d)) / 2) FROM rows"
        ):
            self._refuse("its boxes look like corners; give --boxes corners, or --boxes size")
        return "size"

    def _drop_rows(self, classes: list[str]) -> None:
        if self._one("min(track LIKE '-%') FROM rows"):
            cause = "its ids are -1: these are detections, which a tracker must link"
            self._refuse(cause, self._one("min(line) FROM rows"))
        self._drop("with no id", "track LIKE '-%'")
        # Some trackers round confidence down to 0. Ground truth, in which 0 means "ignore this",
        # has no class 0, and has either other rows or a visibility.
        if self._one(
            "NOT max(kind = '0' AND visibility IS NOT NULL) "
            "AND (max(confidence != 0) OR min(coalesce(visibility, -1) BETWEEN 0 AND 1)) FROM rows"
        ):
            self._drop("with confidence 0", "confidence = 0")
        kinds = [
            kind for (kind,) in self._all("DISTINCT kind FROM rows WHERE dropped IS NULL LIMIT 999")
        ]
        # In MOT15 that column is a place in the world.
        if kinds and classes != ["all"] and not any("." in kind for kind in kinds):
            names = self._class_names(kinds)
            people = self._people(names, classes)
            for kind in names.keys() - people:
                self._drop(f"of the class {names[kind]}", "kind = ?", kind)
        if not self._one("max(dropped IS NULL) FROM rows"):
            causes = ", ".join(f"{count:,} {cause}" for cause, count in self._dropped())
            self._refuse(f"no row is left to enrol ({causes})")

    def _class_names(self, kinds: list[str]) -> dict[str, str]:
        """CVAT lists its classes, from 1, in a file beside `gt.txt`."""
        labels, names = self._file.with_name("labels.txt"), {}
        if labels.is_file() and "0" not in kinds:
            lines = labels.read_text(encoding="utf-8-sig", errors="replace").casefold().splitlines()
            listed = filter(None, map(str.strip, lines))
            names = {str(number): name for number, name in enumerate(listed, 1)}
        return {kind: names.get(kind, kind) for kind in sorted(kinds)}

    def _people(self, names: dict[str, str], classes: list[str]) -> set[str]:
        if classes:
            return {kind for kind, name in names.items() if {kind, name} & set(classes)}
        if people := {kind for kind, name in names.items() if PERSON_CLASS.fullmatch(name)}:
            return people
        numbers = set(names.values()) - {"-1"}
        if numbers <= {"1"}:  # None given, or MOTChallenge's number and no other.
            return set(names)
        if "0" not in numbers or "1" in numbers:
            listed = ", ".join(list(names.values())[:10])
            self._refuse(f"it has the classes {listed}; say which is people with --class")
        return {"-1", "0"}  # COCO's number.

    def _drop(self, cause: str, condition: str, *values: str) -> None:
        update = f"UPDATE rows SET dropped = ? WHERE dropped IS NULL AND {condition}"
        self._database.execute(update, (cause, *values))

    def _dropped(self) -> list[Any]:
        return self._all("dropped, count(*) FROM rows WHERE dropped IS NOT NULL GROUP BY dropped")

    def _all(self, query: str) -> list[Any]:
        return self._database.execute(f"SELECT {query}").fetchall()

    def _one(self, query: str) -> Any:
        return self._all(query)[0][0]

    def _refuse(self, cause: str, line: int | None = None) -> NoReturn:
        self.close()
        raise SourceError(f"{self._file}{f', line {line}' if line else ''}: {cause}")


def _missing(number: int) -> Frame:
    def pixels() -> NoReturn:
        raise SourceError(f"the recording has no image for frame {number}")

    return Frame(number, 0, pixels)
