"""How well Resight knows who is who at some sites."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from models.arrays import Ints
from models.bundle import Bundle
from models.site.learning import learn_scorer
from models.site.linking import link
from models.site.site import fusion_weights
from models.site.verdicts import DEFAULT_RATE, stranger_shares
from offline.evaluation.enrolment import Enrolled
from offline.evaluation.site import judge_each
from offline.sites.simulation import Simulated


@dataclass(frozen=True)
class Tally:
    """Counts that can be added up over sites."""

    sites: int = 0
    people: int = 0
    visits: int = 0
    in_range: int = 0
    """The sites whose stated range held their number of people."""
    right_pairs: int = 0
    linked_pairs: int = 0
    true_pairs: int = 0
    absent: int = 0
    false_matches: int = 0
    present: int = 0
    found: int = 0
    """The searches that said `match`, with the right person first."""
    strangers: int = 0
    false_alerts: int = 0
    """Of the strangers' passes, for a watch on one track at the default rate of a quiet site."""
    caught: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def figures(self) -> dict[str, float]:
        """In percent, but for the count's ratio to the truth."""
        shares = {
            "Found": (self.found, self.present),
            "False matches": (self.false_matches, self.absent),
            "Precision": (self.right_pairs, self.linked_pairs),
            "Recall": (self.right_pairs, self.true_pairs),
            "Range holds": (self.in_range, self.sites),
            "Caught": (self.caught, self.present),
            "False alerts": (self.false_alerts, self.strangers),
        }
        percents = {
            name: 100 * part / whole if whole else np.nan for name, (part, whole) in shares.items()
        }
        return percents | {"Count": self.visits / self.people}


def tally_visits(people: Ints, strict: Ints, likely: Ints, loose: Ints) -> Tally:
    """Compare each track's true person with its visit in three linkings."""
    truth, most, visits, fewest = (len(np.unique(one)) for one in (people, strict, likely, loose))
    pairs = _pairs(likely, people), _pairs(likely), _pairs(people)
    return Tally(1, truth, visits, int(fewest <= truth <= most), *pairs)


def tally_verdicts(present: Sequence[bool], right: Sequence[bool], match: Sequence[bool]) -> Tally:
    """For each search: was the person there, did they come first, and did it say `match`?"""
    there, said = np.array(present, bool), np.array(match, bool)
    return Tally(
        absent=int((~there).sum()),
        false_matches=int((said & ~there).sum()),
        present=int(there.sum()),
        found=int((said & np.array(right, bool)).sum()),
    )


def measure(bundle: Bundle, site: Simulated, ignored: int = 0) -> Tally:
    """Learn, link, search and watch as the service does.

    Args:
        ignored: The first so many tracks, a sitter's, do not count in the figures for visits.
    """
    (tracks, people), (probes, asked) = site.gallery, site.probes
    scorer, weights = learn_scorer(bundle, tracks), fusion_weights(bundle)
    *linkings, _ = link(scorer, tracks)
    enrolled = Enrolled.of(bundle, tracks.beside(probes), len(tracks), len(probes), len(tracks))
    same = asked[:, None] == people
    trials = judge_each(scorer, enrolled, same, np.ones_like(same), linkings[1])
    present, right, chances, _ = zip(*trials, strict=True)
    searched = tally_verdicts(present, right, [one <= DEFAULT_RATE for one in chances])

    watched = ignored + np.unique(people[ignored:], return_index=True)[1]
    alerts = (
        stranger_shares(scorer, tracks[watched], people[watched], probes, weights) <= DEFAULT_RATE
    )
    same = people[watched, None] == asked
    watching = Tally(
        strangers=int((~same).sum()),
        false_alerts=int(alerts[~same].sum()),
        caught=int(alerts[same].sum()),
    )
    return tally_visits(*(one[ignored:] for one in (people, *linkings))) + searched + watching


def _pairs(*labels: Ints) -> int:
    """How many pairs agree in every one of the labels."""
    counts = np.unique(labels, axis=1, return_counts=True)[1]
    return int((counts * (counts - 1)).sum()) // 2
