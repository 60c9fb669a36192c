"""What verdicts, watches, visits and Review all ask: how alike are these, for this site?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.arrays import Floats, Ints
from models.prior import Prior
from models.site.looks import Looks, Pairs, camera_shares
from models.site.population import Population
from models.site.site import UNLEARNED, Site, subset
from models.site.strangers import Strangers
from models.site.tracks import Tracks, Weights


@dataclass(frozen=True)
class Scorer:
    """A site, with the tracks of the people whom it has met. It takes raw tracks."""

    population: Population
    site: Site = UNLEARNED

    @property
    def prior(self) -> Prior:
        return self.population.bundle.prior

    def strangers(self, weights: Weights) -> Strangers:
        """For some of the methods. They are the prior's until the site has been learned."""
        return self.site.strangers.get(subset(weights)) or self.expected_strangers

    @cached_property
    def expected_strangers(self) -> Strangers:
        """The prior's, which also suit vectors with no correction."""
        return Strangers.learn(self.prior.strangers, 0)

    def correct(self, *raw: Tracks) -> Tracks:
        """Correct and refine, as `Population.correct` does."""
        corrected = self.population.correct(*raw)
        return corrected.looking(self.site.refinement(corrected.embeddings))

    def compare(
        self, ours: Tracks, we: Ints, theirs: Tracks, they: Ints, subsets: Sequence[Weights]
    ) -> list[Pairs]:
        """For each subset of the methods, pair each set of our tracks with each set of theirs.

        `we` and `they` number the tracks' sets, which are taken in order of number.
        """
        both, count = self.correct(ours, theirs), len({*we.tolist()})
        sets = np.concatenate([np.unique_inverse(we)[1], count + np.unique_inverse(they)[1]])
        names = {*ours.cameras.tolist(), *theirs.cameras.tolist()}
        shares = camera_shares(sets, both.known_views, len(names))
        a, b = slice(count), slice(count, None)
        cameras = shares[a] @ shares[b].T
        each = (Looks.of(both, weights).pooled(sets) for weights in subsets)
        return [Pairs.every(one.take(a), one.take(b), cameras) for one in each]

    def log_shares(
        self, ours: Tracks, we: Ints, theirs: Tracks, they: Ints, weights: Weights
    ) -> Floats:
        """For those pairs, the logarithm of the share of strangers who would look as alike."""
        (pairs,) = self.compare(ours, we, theirs, they, [weights])
        return self.strangers(weights).log_shares(pairs)

    def worth(self, weights: Weights) -> float:
        """The default fusion's distance over which close strangers become e times rarer."""
        methods = self.population.bundle.methods
        lengths = (weight * methods[name].squared_length for name, weight in weights.items())
        return 2 * sum(lengths) * self.strangers(weights).scale

    def bonus(self, probe: Tracks, gallery: Tracks, weights: Weights) -> Floats:
        """Return what travel time takes off each (probe, gallery) distance of the default fusion.

        A gap that makes a match e times likelier has the `worth` of looks that do the same.
        """
        return self.worth(weights) * self.site.walks.evidence(probe, gallery)
