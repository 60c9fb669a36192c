"""Which bundle a gallery starts with, and giving its kept crops another bundle's embeddings."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from app.errors import GalleryError
from app.gallery.matcher import Matcher
from app.gallery.vectors import crops
from app.monitoring import stage
from app.schemas import Action, Sighting
from app.settings import Settings
from app.store import audit, bundles, embeddings, sightings, trainings
from app.store.database import Connection, Database
from app.store.selection import Cursor, Selection
from models.bundle import STARTER, Assessed, starter_files
from models.bundle_arrays import take_fingerprints
from models.bundle_files import ARRAYS, MANIFEST, check_files, seal
from models.crops import Crop, fingerprint
from models.embedding import take
from models.errors import BundleError
from models.manifest import Manifest
from models.parallel import batches

_log = logging.getLogger(__name__)

BATCH = 64
_EARLIER_STARTERS = {"f59077d06f11e987"}

_Files = Mapping[str, bytes]


def open_matcher(database: Database, settings: Settings, wanted: _Files | None) -> Matcher:
    """Load the gallery's own bundle. The wanted one serves if it has none, or none that loads."""
    _clean_stored(database)
    with database.read() as connection:
        active = bundles.roles(connection).active
        files = bundles.files(connection, active) if active else None
    if files is None:
        return _install(database, settings, wanted or starter_files(settings.light), None)
    try:
        return Matcher(files, database, settings)
    except BundleError as error:
        if wanted is None:
            raise GalleryError(
                f"the gallery's own copy of its bundle cannot be used: {error}. Start once with "
                f"--bundle DIR to embed its crops again; the starter is {STARTER}"
            ) from error
        _log.warning("The gallery's bundle cannot be used. Serving waits for the given one.")
        return _install(database, settings, wanted, active)


@cache
def has_better_starter(bundle_id: str) -> bool:
    """Whether a bundle is the starter of an earlier release."""
    return bundle_id in _EARLIER_STARTERS and bundle_id != id_of(starter_files(False))


def id_of(files: _Files) -> str:
    """The id of a bundle, which must be sound."""
    return check_files(files, "the bundle").id


def keep(connection: Connection, id: str, files: _Files) -> None:
    """Store a bundle. An earlier release's loses its fingerprints of a gallery, but not its id."""
    manifest = Manifest.model_validate_json(files[MANIFEST])
    if manifest.unrecorded:
        arrays, prints = take_fingerprints(files[ARRAYS])
        trainings.note_learned(connection, id, _trained_on(connection, set(prints.tolist())))
        manifest.first_checksums = manifest.checksums
        for source in manifest.unrecorded:
            source.record = id
        files = seal(
            manifest, {name: files[name] for name in manifest.checksums} | {ARRAYS: arrays}
        )
    bundles.store(connection, id, files)


def _trained_on(connection: Connection, prints: set[int]) -> list[int]:
    """The labelled sightings that have these fingerprints. A training is audited as an export."""
    exported = set().union(*audit.touched(connection, Action.EXPORT))
    read = [one.id for one in sightings.labelled(connection) if one.id in exported]
    parts = (crops(connection, read[some]) for some in batches(len(read), BATCH))
    return [id for part in parts for id, crop in part.items() if fingerprint(crop) in prints]


def _clean_stored(database: Database) -> None:
    """Keep anew those bundles that an earlier release stored with fingerprints."""
    with database.read() as connection:
        old = [id for id in bundles.ids(connection) if _holds_gallery_crops(connection, id)]
    for id in old:
        with suppress(BundleError), database.write() as connection:
            keep(connection, id_of(files := bundles.files(connection, id)), files)
    if old:
        database.scrub()


def _holds_gallery_crops(connection: Connection, id: str) -> bool:
    with suppress(ValueError):  # A damaged one is reported when it is loaded.
        text = bundles.file(connection, id, MANIFEST) or b""
        return bool(Manifest.model_validate_json(text).unrecorded)
    return False


def _install(database: Database, settings: Settings, files: _Files, old: str | None) -> Matcher:
    """Replace no bundle, or an unusable one, unless another server does so first."""
    matcher = Matcher(files, database, settings)
    with database.write() as connection:
        keep(connection, matcher.id, files)
    while reembed_batch(database, matcher):
        pass
    with database.write() as connection:
        if (active := bundles.roles(connection).active) == old != matcher.id:
            finish_and_activate(connection, matcher)
    return matcher if active in (old, matcher.id) else open_matcher(database, settings, files)


class _Batch(NamedTuple):
    reach: int
    sightings: list[Sighting]
    crops: Mapping[int, Crop]


def reembed_batch(database: Database, matcher: Matcher) -> bool:
    """Embed the next sightings that the bundle lacks. Say whether more may remain."""
    with database.read() as connection:
        batch = _next_batch(connection, matcher)
    if batch is None:
        return False
    embedded = _embed(matcher, batch)
    with database.write() as connection:
        stored = matcher.id in bundles.ids(connection)
        if not stored or embeddings.reach(connection, matcher.id) != batch.reach:
            return stored  # Another server got here first.
        _store(connection, matcher, batch, embedded)
    return len(batch.sightings) == BATCH


def finish_and_activate(connection: Connection, matcher: Matcher) -> None:
    """Embed the last few sightings and change over, in a write that no enrolment can overtake."""
    while batch := _next_batch(connection, matcher):
        _store(connection, matcher, batch, _embed(matcher, batch))
    bundles.activate(connection, matcher.id)


def _next_batch(connection: Connection, matcher: Matcher) -> _Batch | None:
    reach = embeddings.reach(connection, matcher.id)
    if not (page := sightings.page(connection, Selection(), Cursor(reach, BATCH))):
        return None
    kept = crops(connection, [one.id for one in page])
    if lost := [one.id for one in page if one.id not in kept]:
        raise GalleryError(f"the crop of sighting {lost[0]} is damaged; delete that sighting")
    return _Batch(reach, page, kept)


def _embed(matcher: Matcher, batch: _Batch) -> Assessed:
    kept, cameras = [*batch.crops.values()], [one.camera for one in batch.sightings]
    with stage("reembed"):
        return matcher.bundle.assess(kept, cameras, None, [s.condition for s in batch.sightings])


def _store(connection: Connection, matcher: Matcher, batch: _Batch, made: Assessed) -> None:
    """Qualities are given anew, since bundles differ in whether they recognise partial crops."""
    if ids := sorted(sightings.labels(connection, batch.crops)):  # Not deleted meanwhile.
        rows = [row for row, id in enumerate(batch.crops) if id in ids]
        matcher.vectors.shelf.add(connection, ids, take(made.embeddings, rows))
        sightings.set_qualities(connection, dict(zip(batch.crops, made.qualities, strict=True)))
