"""Zeroing the unused middle of SQLite's pages, which `secure_delete` overlooks.

When SQLite rebalances a tree, it can leave old copies of rows between a page's pointers and its
cells. Deleting such a row later misses the copy. SQLite never reads that gap, so zeros there
change nothing for any reader. Only pages that are still in the log are touched, so recovery mends
a write that a power cut tears. The offsets are those of SQLite's file format, which is stable.
"""

import os
import struct
import threading
from collections import defaultdict
from io import FileIO
from pathlib import Path

MAX_PAGES = 2**25 - 1
"""Pages outside a tree start with a page number. Up to here, none can look like a tree's header."""

_TREE_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # By a page's first byte.
_TREE_HEADER = struct.Struct(">B2xHH")  # Kind, number of cells, start of the cells.
_FILE_HEADER = struct.Struct(">20xB31xI")  # Bytes reserved in a page; nonzero with auto-vacuum.
_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # Page size, and a salt that is new with each restart.
_FRAME_HEADER = struct.Struct(">I20x")  # Page number.
_LOCK_BYTE = 2**30

_descriptors: defaultdict[tuple[int, int], dict[FileIO, bool]] = defaultdict(dict)
"""Each file's descriptors, and whether each is in use. They are closed together, because closing
any one drops every lock that SQLite holds on the file in this process."""
_registering = threading.Lock()


class Gaps:
    """Keeps a database file's gaps zero, if told of each whole checkpoint before the next write."""

    def __init__(self, file: Path) -> None:
        self.log = Path(f"{file}-wal")
        with _registering:
            self._file = FileIO(file, "r+")
            status = os.fstat(self._file.fileno())
            self._siblings = _descriptors[status.st_dev, status.st_ino]
            self._siblings[self._file] = True
        self._salt, self._wiped = b"", 0

    def close(self) -> None:
        """Call this only once the connections that it served are closed."""
        with _registering:
            self._siblings[self._file] = False
            while self._siblings and not any(self._siblings.values()):
                self._siblings.popitem()[0].close()

    def wipe(self, frames: int) -> None:
        """Clean the pages of a log that has this many frames.

        The caller holds SQLite's write lock, and every frame is in the file already. Otherwise
        another program's checkpoint could put cells where a gap has just been seen.
        """
        if frames <= 0:
            return
        with self.log.open("rb", buffering=0) as log:  # SQLite keeps no lock on this file.
            size, salt = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size))
            pages: set[int] = set()
            for frame in range(self._wiped if salt == self._salt else 0, frames):
                log.seek(_LOG_HEADER.size + frame * (_FRAME_HEADER.size + size))
                pages.update(_FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size)))
        pages -= self._look_alikes(pages, size)
        if sum(self._wipe_page((page - 1) * size, size) for page in sorted(pages)):
            os.fsync(self._file.fileno())
        self._salt, self._wiped = salt, frames

    def _look_alikes(self, pages: set[int], size: int) -> set[int]:
        """Those that may pass for a tree's, in a file that another program has reshaped."""
        if os.fstat(self._file.fileno()).st_size > MAX_PAGES * size:
            return pages
        reserved, auto_vacuum = _FILE_HEADER.unpack(self._at(0).read(_FILE_HEADER.size))
        if not auto_vacuum:
            return set()
        period, locking = (size - reserved) // 5 + 1, _LOCK_BYTE // size + 1
        pointer_maps = {page - (page - 2) % period for page in pages}
        return {page + (page == locking) for page in pointer_maps}

    def _wipe_page(self, offset: int, size: int) -> bool:
        page = self._at(offset).read(size)
        if len(page) < size or page[0] not in _TREE_HEADER_BYTES:
            return False
        kind, cells, end = _TREE_HEADER.unpack_from(page)
        start = _TREE_HEADER_BYTES[kind] + 2 * cells
        zeros = bytes(len(page[start:end]))
        if end > size or page[start:end] == zeros:
            return False
        self._at(offset + start).write(zeros)
        return True

    def _at(self, offset: int) -> FileIO:
        self._file.seek(offset)
        return self._file
