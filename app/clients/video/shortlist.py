"""Choosing, from boxes alone, the few frames of each track whose pixels are worth a look.

Each track is cut into equal stretches, and each stretch into four parts. The most promising box
of each of the first three parts is a candidate; the fourth keeps neighbouring stretches apart.
The rows go through a temporary database, which sorts any number of them in fixed memory.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from app.clients.errors import SourceError
from app.clients.video.quality import promises
from app.clients.video.tracks import Detection
from models.crops import Box

_LEAST_SHARE = 0.4  # Of a track's best promise. Fewer crops are better than poor ones.

_TABLES = """
CREATE TABLE detections (
    frame, track, x1, y1, x2, y2, wanted, PRIMARY KEY (frame, track)
) WITHOUT ROWID;
CREATE TABLE scored (frame, track, x1, y1, x2, y2, promise);
"""
_CANDIDATES = """
CREATE TABLE candidates AS
WITH placed AS (
    SELECT *,
        (row_number() OVER life - 1) * 4 * :shots / count(*) OVER life AS part,
        first_value(printf('%d/%d/%d/%d/%d', frame, x1, y1, x2, y2)) OVER life AS entrance
    FROM scored WHERE promise > 0
    WINDOW life AS (
        PARTITION BY track ORDER BY frame ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
), leaders AS (
    SELECT frame, track, entrance, part / 4 AS stretch, x1, y1, x2, y2, max(promise) AS promise
    FROM placed WHERE part % 4 < 3 GROUP BY track, part
)
SELECT * FROM (SELECT *, max(promise) OVER (PARTITION BY track) AS best FROM leaders)
WHERE promise >= :least_share * best
"""
_IN_ORDER = """
SELECT frame, track, entrance, promise, frame = max(frame) OVER (PARTITION BY track, stretch),
    x1, y1, x2, y2
FROM candidates ORDER BY frame, track
"""


class Candidate(NamedTuple):
    """A box that may give its stretch's crop.

    Attributes:
        entrance: The frame and box where its track begins.
        last: Whether the stretch has no later candidate.
    """

    frame: int
    track: str
    entrance: str
    promise: float
    last: bool
    box: Box


class Shortlist:
    """The candidates for at most `shots` crops of each track, in a video of this size."""

    def __init__(self, detections: Iterable[Detection], size: tuple[int, int], shots: int) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self._load(detections)
        self._database.executemany("INSERT INTO scored VALUES (?,?,?,?,?,?,?)", self._score(size))
        self._database.execute(_CANDIDATES, {"shots": shots, "least_share": _LEAST_SHARE})

    def close(self) -> None:
        self._database.close()

    def __iter__(self) -> Iterator[Candidate]:
        """In order of frame."""
        for frame, track, entrance, promise, last, *box in self._database.execute(_IN_ORDER):
            yield Candidate(frame, track, entrance, promise, bool(last), Box(*box))

    def stretches(self) -> int:
        query = "SELECT count(*) FROM (SELECT DISTINCT track, stretch FROM candidates)"
        return int(self._database.execute(query).fetchone()[0])

    def unseen_tracks(self) -> list[str]:
        """Those with no box that covers any of the frame."""
        query = "SELECT track FROM scored GROUP BY track HAVING max(promise) = 0"
        return [track for (track,) in self._database.execute(query)]

    def _load(self, detections: Iterable[Detection]) -> None:
        for line, frame, track, box, wanted in detections:
            try:
                self._database.execute(
                    "INSERT INTO detections VALUES (?,?,?,?,?,?,?)", (frame, track, *box, wanted)
                )
            except sqlite3.IntegrityError:
                raise SourceError(
                    f"line {line} of the tracks gives track {track} a second box in one frame; "
                    "give each recording a file of its own"
                ) from None

    def _score(self, size: tuple[int, int]) -> Iterator[tuple[object, ...]]:
        """Boxes that are not wanted still hide the people behind them."""
        detections = self._database.execute("SELECT * FROM detections ORDER BY frame")
        for _, group in groupby(detections, itemgetter(0)):
            rows = list(group)
            scores = promises(np.array([row[2:6] for row in rows]), *size).tolist()
            for (*row, wanted), promise in zip(rows, scores, strict=True):
                if wanted:
                    yield *row, promise
