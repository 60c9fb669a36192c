"""The people whom a site has met, and the cameras' statistics with one vote for each of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from models.adaptation import CROWD, SAMPLE, Adaptation, CameraMode, summarise
from models.arrays import Floats, Ints, group_means, hash_order, squared_distances, turns
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import take
from models.parallel import batches
from models.site.tracks import Tracks

_TRACKS_EACH = 4  # Of one person in one camera mode: enough to show them from each side.
_FOLDS, _HELD_OUT = 4, 100  # So many people give a spread to within a few percent.


@dataclass(frozen=True)
class Population:
    """Some raw tracks, and a number for the person whom each is taken to show."""

    bundle: Bundle
    tracks: Tracks
    who: Ints

    @classmethod
    def empty(cls, bundle: Bundle) -> "Population":
        return cls(bundle, Tracks.untimed({}, [], []), np.empty(0, int))

    def __getitem__(self, rows: Ints) -> "Population":
        return Population(self.bundle, self.tracks[rows], self.who[rows])

    @cached_property
    def people(self) -> float:
        """How many people a typical person's camera mode has met."""
        counts = np.bincount(np.unique([self.tracks.mode_numbers, self.who], axis=1)[0])
        return float((counts**2).sum() / max(counts.sum(), 1))

    @cached_property
    def adaptation(self) -> Adaptation:
        """Each person is in the crowd of strangers once, so that they do not crowd themselves."""
        modes, statistics = self.tracks.modes, {}
        order = np.argsort(hash_order(np.arange(len(modes))))
        first, numbers = turns(self.who[order]) == 0, self.tracks.mode_numbers[order]
        for number in np.unique(numbers):
            own = numbers == number
            rows = np.append(order[own & first], order[own & ~first])
            sample, crowd = take(self.tracks.embeddings, rows), min((own & first).sum(), CROWD)
            statistics[modes[rows[0]]] = summarise(self.bundle, sample, crowd, self.who[rows])
        return Adaptation(self.bundle, statistics)

    def correct(self, *raw: Tracks) -> Tracks:
        """Take each track's camera out of it. Several lots go end to end, by the first's methods.

        A camera that has met nobody becomes unknown, and is corrected as the one that its track
        most resembles. It then keeps no more of the site's bias than a held-out person does.
        """
        tracks = reduce(Tracks.beside, raw)
        modes = [mode for one in raw for mode in self._modes(one)]
        cameras = tracks.cameras.copy()
        cameras[self._unmet(tracks)] = ""
        corrected = self.adaptation.correct(tracks.embeddings, modes)
        return replace(tracks, embeddings=corrected, cameras=cameras)

    def _modes(self, raw: Tracks) -> list[CameraMode]:
        modes, unmet = raw.modes.copy(), self._unmet(raw)
        for rows in (unmet[some] for some in batches(len(unmet), 1024)):
            names, means = self.tracks.camera_names, self._camera_means
            each = (squared_distances(e.vectors[rows], means[n]) for n, e in raw.embeddings.items())
            for row, camera in zip(rows, names[np.argmin(sum(each), 1)].tolist(), strict=True):
                modes[row] = modes[row]._replace(camera=camera)
        return modes

    def _unmet(self, raw: Tracks) -> list[int]:
        met = self._cameras
        return [row for row, name in enumerate(raw.cameras.tolist()) if met and name not in met]

    @cached_property
    def _cameras(self) -> set[str]:
        return {*self.tracks.cameras.tolist()}

    @cached_property
    def _camera_means(self) -> dict[str, Floats]:
        vectors = (one.vectors for one in self.tracks.embeddings.values())
        return dict(
            zip(self.tracks.embeddings, group_means(self.tracks.views, *vectors), strict=True)
        )

    def folds(self) -> Iterator[tuple["Population", Tracks]]:
        """The rest of the people, with a track of each who is held out from them."""
        _, firsts, who = np.unique(self.who, return_index=True, return_inverse=True)
        places = np.argsort(np.argsort(hash_order(firsts)))
        if len(places) > 1:
            size = min(-(-len(places) // _FOLDS), _HELD_OUT)
            for start in range(0, min(len(places), _HELD_OUT), size):
                held = (start <= places) & (places < start + size)
                yield self[np.flatnonzero(~held[who])], self.tracks[firsts[held]]


def choose_voters(tracks: Tracks, who: Ints) -> Ints:
    """The rows that stand for each camera mode's people. Nobody has two before all have one."""
    order = np.argsort(hash_order(np.arange(len(tracks))))
    order = order[tracks.qualities[order] != Condition.BLANK]
    modes = tracks.mode_numbers[order]
    own = turns(modes * (who.max(initial=0) + 1) + who[order])
    taken = np.lexsort((hash_order(who[order]), own))[: (own < _TRACKS_EACH).sum()]
    return np.sort(order[taken[turns(modes[taken]) < SAMPLE]])
