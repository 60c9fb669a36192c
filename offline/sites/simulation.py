"""Sites of every kind, each with probes of people who are there and of people who are not."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from models.arrays import Floats, Ints, turns, unit
from models.embedding import Embedding, join, take
from models.site.tracks import Tracks
from offline.sites.passes import REGULAR, Passes

ABSENT = 30
_MORNING = 1_780_000_000.0
_SLOT = 90  # Seconds that hold one person's two passes and the walk between them.
_ON_FOOT = 0.7  # The share of people who go straight from one camera to the next.

Times = Literal["walk", "overlap"] | None


class Kind(NamedTuple):
    """Regulars pass four to seven times, and visitors once or twice."""

    regulars: int
    visitors: int
    times: Times = None
    """Whether the cameras are a walk apart or share their view, if the passes have times."""
    one_crop: bool = False
    pace: float = 30
    """The mean seconds between two passes."""


@dataclass(frozen=True)
class Simulated:
    """Some passes as raw tracks. Those that are not enrolled are probes, and have no times."""

    tracks: Tracks
    people: Ints
    passes: Ints
    enrolled: int

    @property
    def gallery(self) -> tuple[Tracks, Ints]:
        return self.tracks[np.arange(self.enrolled)], self.people[: self.enrolled]

    @property
    def probes(self) -> tuple[Tracks, Ints]:
        return self.tracks[np.arange(self.enrolled, len(self.people))], self.people[self.enrolled :]


def simulate(passes: Passes, kind: Kind, rng: np.random.Generator) -> Simulated:
    """Everybody who has a pass left over is searched for with it."""
    people = [
        rng.permutation(passes.by_person[at]) for at in rng.permutation(len(passes.by_person))
    ]
    regulars = [at for at, own in enumerate(people) if len(own) >= REGULAR][: kind.regulars]
    people = [people[at] for at in dict.fromkeys([*regulars, *range(len(people))])]
    enrolled, probes = list[int](), []
    for place, own in enumerate(people[: kind.regulars + kind.visitors]):
        wanted = rng.integers(4, 8) if place < len(regulars) else rng.integers(1, 3)
        count = min(wanted, max(len(own) - 1, 2))
        enrolled += own[:count].tolist()
        probes += own[count:][:1].tolist()
    probes += [own[0] for own in people[kind.regulars + kind.visitors :][:ABSENT]]
    rows, size = np.array(enrolled + probes), len(enrolled)
    tracks = (passes.first_crops if kind.one_crop else passes.tracks)[rows]
    times = np.full((2, len(rows)), np.nan)
    if kind.times:
        times[:, :size] = _timetable(passes.people[enrolled], tracks.views[:size], kind, rng)
    return Simulated(
        replace(tracks, first=times[0], last=times[1]), passes.people[rows], rows, size
    )


def stretch_of(passes: Passes, size: int, rng: np.random.Generator) -> Simulated:
    """So many passes in a row, at the times that the data set gives them."""
    in_time = passes.tracks.by_time
    enrolled = in_time[rng.integers(max(len(in_time) - size, 0) + 1) :][:size]
    absent = np.flatnonzero(~np.isin(passes.people, passes.people[enrolled]))
    rows = np.append(enrolled, rng.permutation(absent)[:ABSENT])
    tracks, known = passes.tracks[rows], np.where(np.arange(len(rows)) < len(enrolled), 0, np.nan)
    tracks = replace(tracks, first=tracks.first + known, last=tracks.last + known)
    return Simulated(tracks, passes.people[rows], rows, len(enrolled))


def fragmented(
    site: Simulated, passes: Passes, pieces: Ints, rng: np.random.Generator
) -> Simulated:
    """Cut each enrolled pass into so many tracks, as a tracker does that keeps losing people.

    They vary as much as the crops of other passes do.
    """
    counts = np.append(pieces, np.ones(len(site.people) - site.enrolled, int))
    rows = np.arange(len(counts)).repeat(counts)
    tracks, embeddings = site.tracks[rows], {}
    others = rng.integers(len(passes.numbers), size=len(rows))
    for name, own in tracks.embeddings.items():
        means, crops = passes.tracks.embeddings[name], passes.crops.embeddings[name]
        noise = crops.vectors[others] - means.vectors[passes.numbers[others]]
        embeddings[name] = Embedding(own.vectors + noise * (counts[rows, None] > 1))
    step = (tracks.last - tracks.first) / counts[rows]
    first = tracks.first + step * turns(rows)
    last = np.where(counts[rows] > 1, first + step / 2, tracks.last)
    tracks = replace(tracks, embeddings=embeddings, first=first, last=last)
    return Simulated(tracks, site.people[rows], site.passes[rows], int(pieces.sum()))


def with_sitter(site: Simulated, passes: Passes, size: int, rng: np.random.Generator) -> Simulated:
    """Put first so many tracks of somebody who sits in one view throughout."""
    rows = np.append(rng.choice(np.flatnonzero(~np.isin(passes.people, site.people))), site.passes)
    (seen, _), own = site.gallery, site.tracks.embeddings
    tracks = replace(
        passes.tracks[rows],
        embeddings=join([take(passes.tracks.embeddings, rows[:1]), own]),
        first=np.append(seen.first.min(), site.tracks.first),
        last=np.append(seen.last.max(), site.tracks.last),
    )
    seated = Simulated(tracks, passes.people[rows], rows, 1 + site.enrolled)
    return fragmented(seated, passes, np.append(size, np.ones(site.enrolled, int)), rng)


def biased(site: Simulated, share: float, rng: np.random.Generator) -> Simulated:
    """Give a share of every vector's squared length to a random bias, as unknown cameras do."""
    own, views = rng.uniform(0, 0.7) * share, site.tracks.views
    return _shifted(_shifted(site, views, own, rng), 0 * views, (share - own) / (1 - own), rng)


def dressed_alike(site: Simulated, share: float, rng: np.random.Generator) -> Simulated:
    """Give a share of every vector's squared length to one of a few styles, such as dark coats."""
    people, styles = np.unique_inverse(site.people)[1], round(2 ** rng.uniform(1, 4.5))
    return _shifted(site, rng.integers(styles, size=people.max() + 1)[people], share, rng)


def _shifted(site: Simulated, kinds: Ints, share: float, rng: np.random.Generator) -> Simulated:
    """Move the tracks of each kind in a random direction."""
    embeddings = {}
    for name, one in site.tracks.embeddings.items():
        shifts = unit(rng.normal(size=(kinds.max() + 1, one.vectors.shape[1])))
        shifts *= np.linalg.norm(one.vectors, axis=1).mean()
        vectors = (1 - share) ** 0.5 * one.vectors + share**0.5 * shifts[kinds]
        embeddings[name] = Embedding(vectors.astype(np.float32))
    return replace(site, tracks=site.tracks.looking(embeddings))


def _timetable(people: Ints, views: Ints, kind: Kind, rng: np.random.Generator) -> Floats:
    """Return (2, n) first and last times. Most passes follow one in another camera, if they can."""
    slots, own = max(round(kind.pace * len(people) / _SLOT), 8), turns(people)
    first, lengths = np.empty(len(people)), rng.uniform(4, 12, len(people))
    for row in range(len(people)):
        if not own[row]:
            starts, walked = iter(_SLOT * (rng.permutation(slots) + rng.random())), True
        if walked := not walked and views[row] != views[row - 1] and rng.random() < _ON_FOOT:
            walk = lengths[row - 1] + rng.uniform(15, 30)
            first[row] = first[row - 1] + (walk if kind.times == "walk" else rng.uniform(-2, 2))
        else:
            first[row] = _MORNING + next(starts)
    return np.array([first, first + lengths])
