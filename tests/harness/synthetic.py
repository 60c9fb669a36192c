"""A gallery of any size, written below HTTP from perturbed embeddings of some crops."""

import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import URL, create_engine, func, select

from app.api.service import open_service
from app.gallery.enrolment import Entry
from app.gallery.gallery import Gallery
from app.gallery.pictures import Picture
from app.gallery.probe import Query, prepare
from app.gallery.tracks import seen
from app.settings import Settings
from app.store import cameras, sightings
from app.store.selection import Selection
from app.store.tables import crops as crop_files
from models.arrays import Ints, unit
from models.conditions import Condition
from models.crops import Crop, encode
from models.embedding import Embedding, join
from models.parallel import batches
from models.ranking import Probe, compare

CAMERAS = [f"camera-{number}" for number in range(20)]
"""The last sees only at night."""
TRACK = 10
_TRACK_NOISE, _SHOT_NOISE = 0.25, 0.15  # Of a vector's length.
_LONGEST_TURN, _NIGHT_CROPS = 200, 64
_LISTED = 2000


def grey(crop: Crop) -> Crop:
    """As a camera sees it at night."""
    return np.repeat(crop.mean(2, keepdims=True), 3, 2).astype(np.uint8)


class SyntheticGallery:
    """The cameras take turns, and a sighting is captured each second from 1970 on.

    A track is near-copies of one crop, and every other track has a person. `regulars` is the share
    of tracks that show one of the first four crops. The crops that are kept are placeholders.
    Those who pass the first camera pass the second in its turn, which makes a walk.
    """

    def __init__(self, settings: Settings, crops: Sequence[Crop], regulars: float = 0) -> None:
        with open_service(settings) as service:
            self._matcher = service.gallery.matcher
        self._file, self._regulars = settings.database_file, regulars
        self._empty_bytes = self._file.stat().st_size
        self._by_day, self._at_night = len(crops), min(len(crops), _NIGHT_CROPS)
        every = [*crops, *map(grey, crops[:_NIGHT_CROPS])]
        self._real = self._matcher.bundle.embed(every, [None] * len(every))
        self._random = np.random.default_rng(0)
        self._noise = {  # Drawing it afresh would take longer than all the rest.
            name: unit(self._random.standard_normal((4096, one.vectors.shape[1]), np.float32))
            for name, one in self._real.items()
        }
        self._cameras, self.seconds = itertools.cycle(CAMERAS), 0
        self._engine = create_engine(URL.create("sqlite", database=str(self._file)))

    def grow(self, size: int) -> None:
        """Add sightings until there are `size`, with no journal. No server may be running."""
        with self._engine.begin() as connection:
            for pragma in ("journal_mode=OFF", "synchronous=OFF", "cache_size=-500000"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
            missing, shown = size - cameras.total(connection), np.empty(0, int)
            turn = TRACK * min(max(size // (20 * TRACK * len(CAMERAS)), 1), _LONGEST_TURN)
            for start in range(0, missing, turn):
                camera, count = next(self._cameras), min(turn, missing - start)
                night = camera == CAMERAS[-1]
                if camera != CAMERAS[1] or len(shown) != count:
                    shown = self._choose(-(-count // TRACK), night).repeat(TRACK)[:count]
                pixel = np.zeros((1, 1, 3), np.uint8)
                picture = Picture(
                    pixel, Condition.GREY if night else Condition.COLOUR, encode(pixel)
                )
                rows = [self._row(picture, n, crop) for n, crop in enumerate(shown.tolist())]
                grown = sightings.add(connection, camera, rows, [picture.file] * count)
                perturbed = {name: self._perturbed(name, shown) for name in self._real}
                self._matcher.vectors.shelf.add(connection, [row["id"] for row in rows], perturbed)
                self._matcher.vectors.pool(connection, grown)
        self._engine.dispose()

    def kilobytes_per_sighting(self) -> float:
        """The file's growth, less the crops."""
        with self._engine.connect() as connection:
            sizes = select(func.count(), func.sum(func.length(crop_files.c.image)))
            count, crop_bytes = connection.execute(sizes).one()
        self._engine.dispose()
        return float(self._file.stat().st_size - self._empty_bytes - crop_bytes) / count / 1000

    def _choose(self, count: int, night: bool) -> Ints:
        among = np.where(self._random.random(count) < self._regulars, 4, 2**31)
        chosen = self._random.integers(among.clip(max=self._at_night if night else self._by_day))
        return np.asarray(chosen + night * self._by_day)

    def _row(self, picture: Picture, place: int, crop: int) -> dict[str, Any]:
        self.seconds += 1
        time, track = datetime.fromtimestamp(self.seconds, UTC), self.seconds - place % TRACK
        person = f"person-{crop}" if track // TRACK % 2 else None
        return Entry(picture, time, person, str(track)).row(time) | {"quality": picture.condition}

    def _perturbed(self, name: str, shown: Ints) -> Embedding:
        real, noise = self._real[name][shown], self._noise[name]
        of_shot, of_track = self._random.integers(len(noise), size=(2, len(shown)))
        of_track = of_track[::TRACK].repeat(TRACK)[: len(shown)]
        moved = unit(real.vectors) + _TRACK_NOISE * noise[of_track] + _SHOT_NOISE * noise[of_shot]
        return Embedding(self._matcher.bundle.methods[name].normalise(moved))


class Exhaustive:
    """Ranks a gallery that no longer changes, without its index."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        with gallery.view() as (connection, matcher, corrections):
            ids = sightings.ids(connection, Selection())
            rows, parts = [], []
            for some in batches(len(ids), 20_000):
                own, stored = matcher.vectors.of_sightings(connection, ids[some])
                rows += [one._replace(data=None) for one in own]
                parts.append(corrections.correct(stored).embeddings)
        self._ids, self._tracks = np.array(ids), seen(rows, join(parts))

    def rankings(self, query: Query) -> dict[str, dict[int, float]]:
        """Each method's first ids with their distances, and the fusion's under "fused"."""
        with self._gallery.view() as view:
            probe = prepare(view, query)
            eligible = {*sightings.ids(view.connection, query.within)}.difference(probe.excluded)
        tracks = self._tracks.looking(view.site.refinement(self._tracks.embeddings))
        (compared,) = compare(view.scorer, [Probe(probe.crops, probe.tracks)], tracks, self._ids)
        each = {name: compared.by_method(name) for name in compared.names}
        allowed, found = np.isin(self._ids, list(eligible)), {}
        for name, (rows, distances) in (each | {"fused": compared.fused(query.fusion)[0]}).items():
            first = np.flatnonzero(allowed[rows])[:_LISTED]
            found[name] = dict(zip(self._ids[rows[first]].tolist(), distances[first], strict=True))
        return found
