"""Crops sorted into `person/camera/` folders."""

import os
import re
from pathlib import Path
from typing import NoReturn

from models.folder_names import NO_CAMERA, NO_PERSON, NOBODY
from offline.datasets.dataset import Sample, label
from offline.errors import DatasetError

# Formats that cannot be decoded are here too, so that they are reported and not passed over.
_IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic", ".avif")
_NOTES = (".txt", ".md", ".json", ".xml", ".xmp", ".csv", ".yaml", ".yml")
_LITTER = re.compile(  # Thumbnails, bins and snapshots of operating systems and file servers.
    r"\..*|(eh)?thumbs\.db(:.*)?|desktop\.ini|icon\r|.*:zone\.identifier|.*@syno(eastream|resource)"
    r"|__macosx|__pycache__|\$recycle\.bin|recycler|system volume information|lost\+found"
    r"|@(eadir|recycle|__thumb|recently-snapshot|sharesnap|tmp|transcode)|[#~](recycle|snapshot)"
    r"|.*(~|\.(tmp|part|crdownload|bak))|~\$.*|.*\.sync-conflict-.*"
    r"|network trash folder|temporary items|dfsrprivate|_vti_cnf",
    re.IGNORECASE,
)
_LAYOUTS = "person/camera/ folders of crops, a CSV manifest, or a known benchmark's folder"


def visible_files(folder: Path) -> list[str]:
    """List what lies below a folder, less hidden files, as sorted relative paths with slashes."""
    found: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        parts = Path(parent).relative_to(folder).parts
        above = [folder.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
        folders[:] = [one for one in folders if not (_LITTER.fullmatch(one) or _loops(above, one))]
        found += ("/".join((*parts, name)) for name in files if not _LITTER.fullmatch(name))
    return sorted(found)


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGES)


def is_crop(name: str) -> bool:
    """Every file in a `person/camera/` folder is a crop, notes apart."""
    return name.count("/") == 2 and not name.lower().endswith(_NOTES)


def read_folders(folder: Path, files: list[str]) -> list[Sample]:
    """Take the crops, and refuse images elsewhere."""
    samples = []
    for name in files:
        if is_crop(name):
            person, camera, _ = name.split("/")
            if (
                NO_PERSON.fullmatch(person)
                or NOBODY.fullmatch(person)
                or NO_CAMERA.fullmatch(camera)
            ):
                raise DatasetError(
                    f"{folder}: {person}/{camera} does not look like a person and a camera; "
                    "move or rename it, or list the crops in a CSV manifest"
                )
            samples.append(Sample(folder / name, label(person), label(camera)))
        elif is_image(name):
            raise DatasetError(
                f"{folder}: {name} is not in a person/camera/ folder; give {_LAYOUTS}"
            )
    if not samples:
        raise DatasetError(f"{folder} holds no images; give {_LAYOUTS}")
    return samples


def _loops(above: list[Path], name: str) -> bool:
    """Whether a link leads back up, which would list everything again and again."""
    link = above[-1] / name
    return link.is_symlink() and any(map(link.samefile, above))


def _raise(error: OSError) -> NoReturn:
    raise error
