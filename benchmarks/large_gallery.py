"""A gallery of any size, written below HTTP from perturbed embeddings of real crops."""

import itertools
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from sqlalchemy import URL, create_engine, func, select

from app.api.service import open_service
from app.gallery.enrolment import Entry
from app.gallery.pictures import Picture
from app.settings import Settings
from app.store import cameras, sightings
from app.store.tables import crops
from benchmarks.photographs import Photographs
from models.arrays import unit
from models.crops import upright
from models.embedding import Embedding

CAMERAS = [f"camera-{number}" for number in range(20)]
_NOISE = 0.3  # Of a vector's length.
_TRACK, _LONGEST_TURN = 10, 500


class LargeGallery:
    """The cameras take turns, and a sighting is captured each second from 1970 on."""

    def __init__(self, data: Path, bundle: Path | None, photographs: Photographs) -> None:
        settings = Settings(data=data, bundle=bundle)
        with open_service(settings) as service:
            matcher = service.gallery.matcher
        self._file, self._shelf = settings.database_file, matcher.shelf
        self._empty_bytes = self._file.stat().st_size
        self._real = matcher.bundle.embed(photographs.crops, [None] * len(photographs.crops))
        pairs = zip(photographs.crops, photographs.files, strict=True)
        self._pictures = [Picture.of(crop, upright(file), file) for crop, file in pairs]
        self._random = np.random.default_rng(0)
        self._cameras, self.seconds = itertools.cycle(CAMERAS), 0
        self._engine = create_engine(URL.create("sqlite", database=str(self._file)))

    def grow(self, size: int) -> None:
        """Add sightings until there are `size`, with no journal. No server may be running."""
        with self._engine.begin() as connection:
            for pragma in ("journal_mode=OFF", "synchronous=OFF", "cache_size=-500000"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
            missing = size - cameras.total(connection)
            turn = min(max(size // (20 * len(CAMERAS)), 1), _LONGEST_TURN)
            for start in range(0, missing, turn):
                rows = self._random.integers(len(self._pictures), size=min(turn, missing - start))
                added = [self._entry(row).row(datetime.now(UTC)) for row in rows]
                files = [self._pictures[row].file for row in rows]
                sightings.add(connection, next(self._cameras), added, files)
                perturbed = {name: self._perturb(one[rows]) for name, one in self._real.items()}
                self._shelf.add(connection, [one["id"] for one in added], perturbed)
        self._engine.dispose()

    def kilobytes_per_sighting(self) -> float:
        """The file's growth, less the crops."""
        with self._engine.connect() as connection:
            sizes = select(func.count(), func.sum(func.length(crops.c.image)))
            count, crop_bytes = connection.execute(sizes).one()
        self._engine.dispose()
        return float(self._file.stat().st_size - self._empty_bytes - crop_bytes) / count / 1000

    def _entry(self, row: int) -> Entry:
        self.seconds += 1
        time = datetime.fromtimestamp(self.seconds, UTC)
        return Entry(self._pictures[row], time, track=str(self.seconds // _TRACK))

    def _perturb(self, real: Embedding) -> Embedding:
        noise = unit(self._random.standard_normal(real.vectors.shape, np.float32))
        lengths = np.linalg.norm(real.vectors, axis=1, keepdims=True)
        return Embedding(unit(unit(real.vectors) + _NOISE * noise) * lengths, real.codes)
