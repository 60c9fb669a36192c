"""A data set: image files, each labelled with a person and a camera."""

import unicodedata
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

import numpy as np

from models.arrays import Ints
from models.crops import Box, Crop, decode
from models.errors import CropError
from offline.errors import DatasetError


class Protocol(Enum):
    """How a data set is divided into training crops, probes and a gallery."""

    ONE_PROBE = auto()  # Half the people are tested: one crop is the probe, the rest the gallery.
    TWO_VIEWS = auto()  # Half the people are tested, with one crop from each of two cameras.
    FIXED = auto()  # The authors' own division, by folder.


@dataclass(frozen=True)
class Sample:
    """One image of one person: a whole file, or a box in it.

    Attributes:
        content: The file's bytes, if it is on no disk. `path` then only names it in messages.
        captured_at: As a manifest spells it.
    """

    path: Path
    person: str
    camera: str
    box: Box | None = None
    content: bytes | None = field(default=None, repr=False)
    captured_at: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples in a fixed order. A sample's position in it is its row.

    Attributes:
        terms: Limits on the data's use, which whatever learns from it inherits; may be empty.
        training: The rows that a bundle may learn from.
        root: The folder that saved splits give their paths from.
    """

    name: str
    samples: list[Sample]
    terms: str
    training: Ints
    root: Path = Path()
    protocol: Protocol = Protocol.ONE_PROBE

    @cached_property
    def people(self) -> Ints:
        """(n,) each row's person, numbered in the sorted order of their names."""
        return np.unique_inverse([sample.person for sample in self.samples])[1]

    @cached_property
    def cameras(self) -> Ints:
        """(n,) each row's camera, as an index into `camera_names`."""
        return np.unique_inverse([sample.camera for sample in self.samples])[1]

    @cached_property
    def camera_names(self) -> list[str]:
        return sorted({sample.camera for sample in self.samples})

    @property
    def single_camera(self) -> bool:
        """Whether two crops from one camera must do as a pair, there being no other."""
        return len(self.camera_names) == 1


def label(text: str) -> str:
    """Trim and normalise a name, which macOS and Windows would spell with different code points."""
    return unicodedata.normalize("NFC", text).strip()


def read_crop(sample: Sample) -> Crop:
    """Decode a sample's file exactly as the service decodes an upload."""
    try:
        return decode(sample.content or sample.path.read_bytes(), sample.box)
    except OSError as error:
        raise DatasetError(f"{sample.path}: {error.strerror}") from error
    except CropError as error:
        raise DatasetError(f"{sample.path}: {error}") from error
