"""Pool each sighting's patch codes into its vector, and drop the codes."""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import safetensors.numpy
import sqlalchemy as sa
from alembic import op
from numpy.typing import NDArray
from safetensors import SafetensorError

revision = "005"
down_revision = "004"

_STRIPES, _COLUMNS, _ATOMS, _SHARE = 12, 8, 16, 0.3
_WEIGHTS = np.exp(-8 * ((np.arange(_COLUMNS) + 0.5) / _COLUMNS - 0.5) ** 2).astype(np.float32)
_PAGE = sa.text("""
    SELECT v.id, v.data, v.checksum, c.data, c.checksum
    FROM vectors v JOIN codes c ON c.id = v.id AND c.bundle = v.bundle
    WHERE v.bundle = :bundle AND v.id > :after ORDER BY v.id LIMIT 1000""")
_UPDATE = sa.text(
    "UPDATE vectors SET data = :data, checksum = :checksum WHERE id = :id AND bundle = :bundle"
)


def upgrade() -> None:
    """No crop is embedded again. What was derived from the vectors is left to the jobs."""
    connection = op.get_bind()
    for bundle in connection.scalars(sa.text("SELECT id FROM bundles")).all():
        if layout := _layout(connection, bundle):
            _convert(connection, bundle, *layout)
            connection.execute(
                sa.text("DELETE FROM track_vectors WHERE bundle = :b"), {"b": bundle}
            )
    op.drop_table("codes")
    for name in sa.inspect(connection).get_table_names():
        if name.startswith("graph_"):
            op.drop_table(name)
    op.execute("DELETE FROM sites")
    op.execute("UPDATE gallery SET linked_site = 0")


def _layout(connection: sa.Connection, bundle: str) -> tuple[int, int, float] | None:
    """The byte at which the patch level goes, a row of codes' size, and the level's weight.

    None if the bundle has no such level, or is damaged. Its opening will report that.
    """
    query = sa.text("SELECT name, data FROM bundle_files WHERE bundle = :bundle")
    files, place = {row.name: row.data for row in connection.execute(query, {"bundle": bundle})}, 0
    with suppress(KeyError, ValueError, SafetensorError):
        arrays = safetensors.numpy.load(bytes(files["arrays.safetensors"]))
        for name, method in json.loads(bytes(files["manifest.json"]))["methods"].items():
            for number, metric in enumerate(method["metrics"]):
                size = arrays[f"{name}/{number}/encoders"].shape[2]
                if metric["feature"] == "patches":
                    return 2 * place, 24 * _COLUMNS * size, metric["weight"]
                place += size
    return None


def _convert(connection: sa.Connection, bundle: str, place: int, size: int, weight: float) -> None:
    """A damaged row stays as it is. It is then too short, and is made anew from its crop."""
    after = 0
    while page := connection.execute(_PAGE, {"bundle": bundle, "after": after}).all():
        sound = [row for row in page if len(row[3]) == size and _intact(*row)]
        parts, rows = _pooled([row[3] for row in sound], size, weight), []
        for (id, old, checksum, *_), part in zip(sound, parts, strict=True):
            data = old[:place] + part.tobytes() + old[place:]
            due = None if checksum is None else zlib.crc32(data, id)
            rows.append({"id": id, "bundle": bundle, "data": data, "checksum": due})
        if rows:
            connection.execute(_UPDATE, rows)
        after = page[-1][0]


def _intact(id: int, *blobs: Any) -> bool:
    pairs = zip(blobs[::2], blobs[1::2], strict=True)
    return all(due in (None, zlib.crc32(data, id)) for data, due in pairs)


def _pooled(blobs: Sequence[bytes], size: int, weight: float) -> NDArray[np.float16]:
    shape = len(blobs), _STRIPES, 24 // _STRIPES, _COLUMNS, size // (24 * _COLUMNS)
    codes = np.frombuffer(b"".join(blobs), np.int8).reshape(shape)[..., -_ATOMS:]
    stripes = (_WEIGHTS @ codes.sum(2, np.float32)).reshape(len(blobs), _STRIPES * _ATOMS)
    lengths = np.maximum(np.linalg.norm(stripes, axis=1, keepdims=True), 1e-12)
    return np.asarray(stripes / lengths * (_SHARE * weight) ** 0.5, "<f2")
