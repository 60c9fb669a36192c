"""Choose the sightings that every method will score exactly."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from app.gallery.index import Index
from app.gallery.records import Selection, Sighting
from app.gallery.store import Snapshot
from app.search.query import GroupBy, Query
from models.embedding import Embeddings
from models.ranking import EXHAUSTIVE

NEAREST = 200
"""How many sightings each method proposes, unless the limit is higher."""

COMPANIONS, COMPANIONS_PER_GROUP = 1000, 32
"""How many more may join because they share a track or person with a proposed one."""


@dataclass(frozen=True)
class Shortlister:
    """One search's view of the gallery.

    The index may be a change ahead of the snapshot or behind it. It only proposes ids: the
    snapshot decides which exist.
    """

    index: Index
    snapshot: Snapshot
    query: Query
    probe: Embeddings
    excluded: Sequence[int]

    def shortlist(self) -> list[Sighting]:
        """All eligible sightings if they are few, else a bounded choice; in order of id."""
        eligible = self.index.eligible(self.query.window, self.excluded)
        if len(eligible) <= EXHAUSTIVE:
            return self.snapshot.sightings(eligible.tolist())
        chosen = self._nearest(self.excluded)
        companions: Iterable[int] = ()
        if self.query.group_by is not GroupBy.SIGHTING:
            chosen += self._further_groups(chosen)
            companions = islice(self._companions(chosen), COMPANIONS)
        return self.snapshot.sightings([*(sighting.id for sighting in chosen), *companions])

    def _nearest(self, excluded: Sequence[int]) -> list[Sighting]:
        """The union of the methods' proposals, nearest first. Each probe crop has an equal say."""
        depth = max(self.query.limit, NEAREST)
        proposals = []
        for method, embedding in self.probe.items():
            found = self.index.nearest(
                method, embedding.vectors, depth, self.query.window, excluded
            )
            proposals.append(_take_turns(found.tolist())[:depth])
        ids = _take_turns(proposals)
        existing = {sighting.id: sighting for sighting in self.snapshot.sightings(ids)}
        return [existing[id] for id in ids if id in existing]

    def _further_groups(self, chosen: Sequence[Sighting]) -> list[Sighting]:
        """A few long tracks can fill every proposal: look past them until there are enough."""
        further: list[Sighting] = []
        excluded = list(self.excluded)
        groups = self._groups(chosen)
        missing = self.query.limit - len(groups)
        while groups and len(further) < missing:
            excluded += [id for group in groups for id in self._members(group)]
            groups = self._groups(self._nearest(excluded))
            further += groups.values()
        return further[: max(missing, 0)]

    def _companions(self, chosen: Sequence[Sighting]) -> Iterator[int]:
        """The groups' other sightings, nearest group first, spread evenly over a large one."""
        taken = {*self.excluded, *(sighting.id for sighting in chosen)}
        for group in self._groups(chosen):
            if others := [id for id in self._members(group) if id not in taken]:
                yield from others[:: -(-len(others) // COMPANIONS_PER_GROUP)]

    def _groups(self, sightings: Iterable[Sighting]) -> dict[Selection, Sighting]:
        """Each group's first sighting, in the order met."""
        firsts: dict[Selection, Sighting] = {}
        for sighting in sightings:
            firsts.setdefault(self.query.group_by.group(sighting), sighting)
        return firsts

    def _members(self, group: Selection) -> list[int]:
        if group.id is not None:
            return [group.id]
        return self.snapshot.ids(replace(group, window=self.query.window))


def _take_turns(rankings: Iterable[Sequence[int]]) -> list[int]:
    """Every ranking's first id, then every second one, and so on, without repeats."""
    turns = zip_longest(*rankings)
    return list(dict.fromkeys(id for turn in turns for id in turn if id is not None))
