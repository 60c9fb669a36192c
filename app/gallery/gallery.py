"""Changes to the gallery: commit, update the index, and only then acknowledge."""

import io
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PIL import Image

from app.errors import GalleryError, NotFoundError
from app.gallery.database import Database
from app.gallery.index import Index
from app.gallery.keys import already_enrolled
from app.gallery.records import Entry, Selection, Sighting
from app.gallery.store import Snapshot, Transaction
from models.bundle import Bundle
from models.crops import Crop
from models.embedding import Embeddings, take
from models.parallel import parallel_map

CROP_MEDIA_TYPE = "image/png"

_log = logging.getLogger(__name__)


class Gallery:
    """All sightings, as embedded by one bundle. Safe to share between threads."""

    def __init__(self, file: Path, bundle: Bundle) -> None:
        self.bundle = bundle
        self._database = Database(file)
        self._writer = threading.Lock()  # Gives the index its changes in the order of commits.
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._adopt_bundle(file)
            self.index = self._build_index()
            on_failure.pop_all()

    def close(self) -> None:
        """Let a change in progress finish, and release the file."""
        with self._writer:
            self._database.close()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Read one consistent state. Keep it brief, since a deletion waits for it."""
        with self._database.read() as connection:
            yield Snapshot(connection)

    def enrol(self, camera: str, entries: Sequence[Entry]) -> list[Sighting]:
        """Store all the entries or none. One whose key is known gives its first sighting."""
        with self.snapshot() as snapshot:
            known = already_enrolled(snapshot, camera, entries)
        new = [entry for position, entry in enumerate(entries) if position not in known]
        if not new:
            return _merge(known, [])
        embeddings = self.bundle.embed([entry.crop for entry in new], [camera] * len(new))
        return _merge(known, self.add(camera, new, embeddings))

    def add(self, camera: str, entries: Sequence[Entry], embeddings: Embeddings) -> list[Sighting]:
        """Enrol entries that have been embedded already."""
        images = parallel_map(_encode, [entry.crop for entry in entries])
        with self._writer:
            with self._transaction() as transaction:
                known = already_enrolled(transaction, camera, entries)  # A retry may have won.
                rows = [row for row in range(len(entries)) if row not in known]
                if not rows:
                    return _merge(known, [])
                embeddings = take(embeddings, rows)
                added = transaction.insert(
                    camera, [entries[r] for r in rows], [images[r] for r in rows], embeddings
                )
            with self._updating_index():
                self.index.add(added, {method: e.vectors for method, e in embeddings.items()})
        return _merge(known, added)

    def label(self, id: int, labels: Mapping[str, str | None]) -> Sighting:
        """Set or clear a sighting's person and track."""
        with self._writer:
            with self._transaction() as transaction:
                if labels:
                    transaction.label(id, labels)
                sighting = transaction.sighting(id)
            self._database.scrub()
        return sighting

    def erase(self, selection: Selection) -> None:
        """Delete the selected sightings, of which there must be at least one."""
        with self._writer:
            with self._transaction() as transaction:
                ids = transaction.delete(selection)
            if not ids:
                raise NotFoundError(f"there is no sighting with {selection}")
            with self._updating_index():
                self.index.remove(ids)
            self._database.scrub()

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        with self._database.write() as connection:
            yield Transaction(connection)

    @contextmanager
    def _updating_index(self) -> Iterator[None]:
        """The commit stands, so an index that failed to follow it is replaced."""
        try:
            yield
        except Exception:
            _log.exception("The index could not be updated, and is being rebuilt.")
            self.index = self._build_index()

    def _adopt_bundle(self, file: Path) -> None:
        ours = self.bundle.manifest.id
        with self._transaction() as transaction:
            theirs = transaction.bundle_id()
            if theirs == ours:
                return
            if transaction.count(Selection()):
                raise GalleryError(
                    f"{file} holds vectors of bundle {theirs}, which cannot be compared with those "
                    f"of bundle {ours}; serve it with its own bundle, or choose another data folder"
                )
            transaction.set_bundle_id(ours)

    def _build_index(self) -> Index:
        methods = self.bundle.methods
        index = Index({name: method.dimensions for name, method in methods.items()})
        with self.snapshot() as snapshot:
            for batch in snapshot.batches(4096):
                ids = [sighting.id for sighting in batch]
                index.add(batch, {name: snapshot.vectors(ids, name) for name in methods})
        return index


def _encode(crop: Crop) -> bytes:
    """Lossless, so that the kept file gives the very crop that was embedded."""
    file = io.BytesIO()
    Image.fromarray(crop).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _merge(known: Mapping[int, Sighting], added: Sequence[Sighting]) -> list[Sighting]:
    """Put the known sightings at their positions, and the added ones in the gaps."""
    gaps = iter(added)
    return [known.get(position) or next(gaps) for position in range(len(known) + len(added))]
