"""What the gallery knows of earlier imports of some recordings."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from app.clients.client import Client
from app.clients.uploads import Upload
from app.clients.video.recording import Recording
from app.schemas import FootageCrop
from models.crops import Box

MARGIN = 10  # Seconds for which another tracker may follow someone before or after the first.
OLD_ERASURES = (
    "it may show somebody who was erased by release 0.2.0 or earlier, which did not note from "
    "which recording; if it does not, give --despite-erasures"
)


class Place(NamedTuple):
    """A box in a file's frame, which is the same however that file is read."""

    digest: str
    frame: int
    box: Box

    def key(self, *ends: int) -> str:
        """A crop's key also has its track's frames before and after it, but none did in 0.2.0."""
        return "/".join(map(str, [self.digest, self.frame, *self.box, *ends]))


class History:
    """The earlier crops of one camera's recordings, whether they are kept or erased.

    Releases up to 0.2.0 kept only a hash of an erased key, and the times of its track. Unless the
    user vouches for them, recordings that such a track could have come from are in doubt.
    """

    def __init__(self, client: Client, recordings: Sequence[Recording], *, vouched: bool) -> None:
        self._client, self._camera = client, recordings[0].origin.camera
        earliest = min(each.existed for each in recordings)
        since = None if vouched else earliest - timedelta(seconds=MARGIN)
        known = client.footage(self._camera, sorted({each.digest for each in recordings}), since)
        self._marked, spans = set(() if vouched else known.doubtful), sorted(known.spans)
        self._firsts = [first for first, _ in spans]
        self._lasts = list(accumulate((last for _, last in spans), max))
        now = datetime.now(UTC)
        self._latest = max((last for _, last in spans if last <= now), default=None)
        self._crops = defaultdict(list)
        for crop in known.crops:
            self._crops[crop.key.partition("/")[0]].append(crop)

    def crops(self, recording: Recording) -> Iterator[tuple[Place, list[int], FootageCrop]]:
        """Its earlier crops, with their tracks' ends if those are known."""
        for crop in self._crops[recording.digest]:
            frame, x1, y1, x2, y2, *ends = map(int, crop.key.split("/")[1:])
            misfiled = recording.origin.filed and not ends  # 0.2.0 gave a tree to one camera.
            if (crop.own or misfiled) and not _is_corrected(crop, recording):
                yield Place(recording.digest, frame, Box(x1, y1, x2, y2)), ends, crop

    def doubts(self, recording: Recording) -> bool:
        """Sightings without a time got that of their enrolment, when their file existed."""
        was_untimed = recording.origin.filed or not recording.origin.start
        old = bool(was_untimed and self._latest and recording.existed <= self._latest)
        return old or recording.digest in self._marked

    def doubts_time(self, upload: Upload) -> bool:
        if not (upload.first_seen and upload.last_seen):
            return False
        margin = timedelta(seconds=MARGIN)
        begun = bisect_right(self._firsts, upload.last_seen + margin)
        return begun > 0 and upload.first_seen - margin <= self._lasts[begun - 1]

    def has_erased(self, places: Sequence[Place]) -> bool:
        """Whether an earlier release erased a crop with one of these very boxes."""
        return self._client.is_erased(self._camera, [each.key() for each in places])


def _is_corrected(crop: FootageCrop, recording: Recording) -> bool:
    """Whether it only expired, and now has another time, with which it may come back."""
    if not (crop.expired and recording.origin.start):
        return False
    return (
        not -1 <= (crop.expired - recording.origin.start).total_seconds() <= recording.duration + 1
    )
