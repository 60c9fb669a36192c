"""Zeroing the unused middle of SQLite's pages, which `secure_delete` overlooks.

When SQLite rebalances a tree, it can leave old copies of rows between a page's pointers and its
cells. Deleting such a row later misses the copy. SQLite never reads that gap, so zeros there
change nothing for any reader, whether or not they survive a crash. The offsets are those of
SQLite's file format, which is stable.
"""

import os
import struct
from pathlib import Path

MAX_PAGES = 2**25 - 1
"""Pages outside a tree start with a page number. Up to here, none can look like a tree's header."""

_TREE_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # By a page's first byte.
_TREE_HEADER = struct.Struct(">B2xHH")  # Kind, number of cells, start of the cells.
_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # Page size, and a salt that is new with each restart.
_FRAME_HEADER = struct.Struct(">I20x")  # Page number.


class Gaps:
    """Keeps a database file's gaps zero, if told of every checkpoint before the next write."""

    def __init__(self, file: Path) -> None:
        self.log = Path(f"{file}-wal")
        self._file = file.open("r+b", buffering=0)
        self._salt, self._wiped = b"", 0

    def close(self) -> None:
        """Call this last: closing any descriptor of a file drops SQLite's locks on it."""
        self._file.close()

    def wipe(self, frames: int) -> None:
        """Clean the pages that a checkpoint has copied from the log's first frames."""
        if frames <= 0:
            return
        with self.log.open("rb", buffering=0) as log:
            page_size, salt = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size))
            pages: set[int] = set()
            for frame in range(self._wiped if salt == self._salt else 0, frames):
                log.seek(_LOG_HEADER.size + frame * (_FRAME_HEADER.size + page_size))
                pages.update(_FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size)))
        if sum(self._wipe_page((page - 1) * page_size, page_size) for page in sorted(pages)):
            os.fsync(self._file.fileno())
        self._salt, self._wiped = salt, frames

    def _wipe_page(self, offset: int, size: int) -> bool:
        self._file.seek(offset)
        page = self._file.read(size)
        if len(page) < size or page[0] not in _TREE_HEADER_BYTES:
            return False
        kind, cells, end = _TREE_HEADER.unpack_from(page)
        start = _TREE_HEADER_BYTES[kind] + 2 * cells
        zeros = bytes(len(page[start:end]))
        if page[start:end] == zeros:
            return False
        self._file.seek(offset + start)
        self._file.write(zeros)
        return True
