"""The folders in which recorders keep their recordings, which tell the camera and the time."""

import glob
import re
from bisect import bisect_left
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from app.clients.times import TimeReader
from app.clients.video.recording import is_video

_FIELDS = {
    "CAMERA": r"(?P<camera>[^/]+)",
    "LABEL": r"(?P<label>[^/]+?)",  # A camera that is named by its device, or by a number.
    "YYYY": r"(?P<year>20\d\d)",
    "YY": r"(?P<year>\d\d)",
    "MM": r"(?P<month>\d\d)",
    "DD": r"(?P<day>\d\d)",
    "hh": r"(?P<hour>\d\d)",
    "mm": r"(?P<minute>\d\d)",
    "ss": r"(?P<second>\d\d)",
    "ANY": r"[^/]*",
}
# Where a layout has no fields for the time, the file's name has it whole.
_LAYOUTS = {
    r"YYYY-MM-DD/hh/CAMERA/mm\.ss": "Frigate",
    r"YYYY-MM/DD/hh/CAMERA/mm\.ss": "Frigate before 0.12",
    r"(CAMERA/)?YYYY-MM-DD/hh-mm-ss": "motionEye",
    r"CAMERA/\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d-\d{6}": "MediaMTX",
    r"videos2?/ANY/CAMERA/\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d": "Shinobi",
    r"CAMERA/\d{8}[AP]M/(?P=camera)[-_]?\d{8}-\d{6}ANY": "Synology",
    r"events/LABEL/YY/MM/DD/hh/mm/ss/\d+-video": "ZoneMinder",
    r"(?P<label>([^/]+/)?YYYY-MM-DD/(\d{3}/)?)"
    r"(dav/)?(\d\d(hour)?/)?hh\.mm\.ss-\d\d\.\d\d\.\d\d\[ANY": "Dahua",
    r"(?P<label>[^/]*_ch\d+)_(main|sub\d?|extra\d?)_\d{14}_\d{14}": "Dahua",
    r"\d{4}/\d\d/\d\d/(?P<label>[^/]+_\d\d)_\d{14}": "Reolink",
    r"record/YYYYMMDD/hh/mm": "Wyze",
}
_PATTERNS = {
    re.compile(
        r"(?<=/)" + re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], layout) + r"\.\w+$"
    ): recorder
    for layout, recorder in _LAYOUTS.items()
}
_PARTS = "year", "month", "day", "hour", "minute", "second"


class Filed(NamedTuple):
    """What a recorder's tree says of one file.

    Attributes:
        name: As much of its path as the layout spans.
        fixed: Whether the camera's name is surely the one that people know it by.
        written: Its start, with a zone only if the recorder always uses that one.
    """

    recorder: str
    name: str
    camera: str | None
    fixed: bool
    written: datetime | None

    def start(self, times: TimeReader) -> datetime | None:
        if not self.written or self.written.tzinfo:
            return self.written
        return times.local(self.written, self.name)


def read_tree(file: Path, root: Path) -> Filed | None:
    """Recognise a recorder's layout, from whichever of its levels is given as `root`."""
    root = root.parent if root == file else root
    above = root.resolve()
    path = (above / file.relative_to(root)).as_posix()
    for pattern, recorder in _PATTERNS.items():
        if not (found := pattern.search(path)):
            continue
        fields = found.groupdict()
        try:
            written = _written(fields, in_utc=recorder == "Frigate")
        except ValueError:
            continue
        camera, fixed = fields.get("camera"), recorder.startswith("Frigate")
        if camera and not fixed:
            # Any folder would fit these layouts, so the one that was given is not taken.
            fixed = found.start("camera") > len(above.as_posix())
            camera = camera if fixed else None
        # Dahua's date lies between the device and its channel.
        label = re.sub(r"/?\d{4}-\d\d-\d\d/", " ", fields.get("label") or "").strip("/ ")
        return Filed(recorder, found[0], camera or label or None, fixed, written)
    return None


def beside(file: Path, way: int) -> list[Path]:
    """The same camera's files before (-1) or after (1) one, nearest first, to the next folder."""
    file = file.parent.resolve() / file.name

    def camera(path: Path) -> str | None:
        filed = read_tree(path, Path(path.anchor))
        return filed.camera if filed else re.sub(r"\d", "0", path.name)

    tree = read_tree(file, file)
    above = file.parents[tree.name.count("/") if tree else 0]
    shape = re.sub(r"\d|[AP](?=M$)", "?", glob.escape(str(file.parent.relative_to(above))))
    own, alike = camera(file), [above] if above == file.parent else above.glob(shape)
    folders = sorted(each for each in alike if camera(each / file.name) == own)
    at = bisect_left(folders, file.parent)
    near = (each for folder in folders[max(at - 1, 0) : at + 2] for each in folder.glob("*"))
    files = sorted(each for each in near if is_video(each.name) and camera(each) == own)
    return [each for each in files[::way] if (each > file if way > 0 else each < file)]


def _written(fields: dict[str, str | None], *, in_utc: bool) -> datetime | None:
    if "year" not in fields:
        return None
    year, month, day, hour, minute, second = (int(fields.get(part) or 0) for part in _PARTS)
    return datetime(2000 + year % 100, month, day, hour, minute, second, 0, UTC if in_utc else None)
