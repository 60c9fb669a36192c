"""Choose the sightings that every method will score exactly."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from math import ceil

import numpy as np

from app.gallery.gallery import View
from app.gallery.records import Selection
from app.gallery.sql import sightings
from app.index.neighbours import Eligible
from app.search.probe import Probe
from app.search.query import GroupBy, Query
from models.fusion.base import shares
from models.parallel import parallel_map
from models.ranking import EXHAUSTIVE

PROPOSED = 100
"""How many sightings the methods propose between them, each by its weight in the fusion."""

MARGIN = 2
"""Each proposes at least this many times the limit, since the index's distances are rough."""

COMPANIONS, COMPANIONS_PER_GROUP = 1000, 32
"""How many more may join because they share a track or person with a proposed one."""


@dataclass(frozen=True)
class Shortlister:
    """One search's way to its candidates. Some of the ids it gives may have just been deleted."""

    view: View
    query: Query
    probe: Probe

    def shortlist(self) -> list[int]:
        """All eligible sightings if they are few, else a bounded choice."""
        eligible = self._eligible(self.probe.excluded)
        if (few := eligible.ids(most=EXHAUSTIVE)) is not None:
            return few
        chosen = self._nearest(eligible)
        if self.query.group_by is not GroupBy.SIGHTING:
            chosen += self._further_groups(chosen)
            chosen += list(islice(self._companions(chosen), COMPANIONS))
        return chosen

    def _eligible(self, excluded: Sequence[int]) -> Eligible:
        connection, matcher = self.view
        return matcher.neighbours.eligible(connection, self.query.window, np.array(excluded, int))

    def _nearest(self, eligible: Eligible) -> list[int]:
        """The union of the methods' proposals, nearest first. Each probe crop has an equal say."""
        depths = self._depths()

        def propose(method: str) -> list[int]:
            lookups = self.probe.adaptation.lookups(method, self.probe.by(method), eligible.scenes)
            found = eligible.nearest(method, lookups, depths[method])
            return _take_turns(found.tolist())[: depths[method]]

        if not eligible.scenes:
            return []
        methods = list(depths)
        proposals = dict(zip(methods, parallel_map(propose, methods), strict=True))
        return _take_turns(proposals[method] for method in depths)

    def _depths(self) -> dict[str, int]:
        bundle, methods = self.view.matcher.bundle, list(self.probe.pending)
        fusion = bundle.fusion.only(bundle.positions(methods))
        return {
            method: max(ceil(PROPOSED * share), MARGIN * self.query.limit)
            for method, share in zip(methods, shares(fusion.weights[-1]), strict=True)
        }

    def _further_groups(self, chosen: Sequence[int]) -> list[int]:
        """A few long tracks can fill every proposal: look past them until there are enough."""
        further: list[int] = []
        excluded = list(self.probe.excluded)
        groups = self._groups(chosen)
        missing = self.query.limit - len(groups)
        while groups and len(further) < missing:
            excluded += [id for group in groups for id in self._members(group)]
            groups = self._groups(self._nearest(self._eligible(excluded)))
            further += groups.values()
        return further[: max(missing, 0)]

    def _companions(self, chosen: Sequence[int]) -> Iterator[int]:
        """The groups' other sightings, nearest group first, spread evenly over a large one."""
        taken = {*self.probe.excluded, *chosen}
        for group in self._groups(chosen):
            if others := [id for id in self._members(group) if id not in taken]:
                yield from others[:: ceil(len(others) / COMPANIONS_PER_GROUP)]

    def _groups(self, ids: Sequence[int]) -> dict[Selection, int]:
        """Each group's first sighting, in the order met."""
        records = {record.id: record for record in sightings.records(self.view.connection, ids)}
        firsts: dict[Selection, int] = {}
        for id in filter(records.__contains__, ids):
            firsts.setdefault(self.query.group_by.group(records[id]), id)
        return firsts

    def _members(self, group: Selection) -> list[int]:
        if group.id is not None:
            return [group.id]
        return sightings.ids(self.view.connection, replace(group, window=self.query.window))


def _take_turns(rankings: Iterable[Sequence[int]]) -> list[int]:
    """Every ranking's first id, then every second one, and so on, without repeats."""
    turns = zip_longest(*rankings)
    return list(dict.fromkeys(id for turn in turns for id in turn if id is not None))
