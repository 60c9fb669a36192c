"""A labelled data set, cut into the passes that a tracker would give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.arrays import Ints, turns
from models.site.tracks import PASS_GAP, Tracks
from offline.evaluation.enrolment import Sightings

REGULAR = 5
"""Someone with so many passes can stand for a regular."""


@dataclass(frozen=True)
class Passes:
    crops: Tracks
    """Each as a raw track of its own."""
    numbers: Ints
    """Each crop's pass, from 0 up."""
    people: Ints
    """Each pass's person."""

    @classmethod
    def of(cls, sightings: Sightings) -> "Passes":
        """With no times, each two crops in a row of one person in one camera make a pass."""
        crops, people = sightings.raw, sightings.people
        order = np.lexsort((crops.first, crops.views, people))
        stays = people[order] * len(crops.camera_names) + crops.views[order]
        silences = np.diff(crops.first[order], prepend=np.nan)
        begins = np.where(np.isnan(silences), turns(stays) % 2 == 0, silences > PASS_GAP)
        begins |= turns(stays) == 0
        numbers = np.empty(len(order), int)
        numbers[order] = begins.cumsum() - 1
        return cls(crops, numbers, people[order[begins]])

    @cached_property
    def tracks(self) -> Tracks:
        """Each pass as the mean of its crops."""
        return self.crops.merged(self.numbers)

    @cached_property
    def first_crops(self) -> Tracks:
        """Each pass as one crop."""
        return self.crops[np.unique(self.numbers, return_index=True)[1]]

    @cached_property
    def by_person(self) -> list[Ints]:
        """The passes of each person who has more than one."""
        each = np.split(np.arange(len(self.people)), np.flatnonzero(np.diff(self.people)) + 1)
        return [own for own in each if len(own) > 1]

    @cached_property
    def regulars(self) -> int:
        return sum(len(own) >= REGULAR for own in self.by_person)
