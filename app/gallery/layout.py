"""How a bundle's embeddings are laid out in a row: every method's values, end to end."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats
from models.embedding import Embedding, Embeddings

_VECTOR, _CODE = np.dtype("<f2"), np.dtype("i1")


class Layout:
    """The layout of embeddings like the specimen, which has every method."""

    def __init__(self, bundle_id: str, specimen: Embeddings) -> None:
        self.bundle_id = bundle_id
        self._vectors = {method: one.vectors.shape[1] for method, one in specimen.items()}
        self._codes = {method: one.codes.shape[1] for method, one in specimen.items()}

    def pack(self, embeddings: Embeddings) -> tuple[list[bytes], list[bytes]]:
        """Each crop's row of vectors, and each crop's row of codes."""
        vectors = np.hstack([embeddings[method].vectors for method in self._vectors])
        codes = np.hstack([embeddings[method].codes for method in self._codes])
        return _rows(vectors.astype(_VECTOR)), _rows(codes.astype(_CODE))

    def vectors(self, rows: Sequence[bytes]) -> dict[str, Floats]:
        """Each method's (n, d) float16 vectors."""
        return _columns(rows, _VECTOR, self._vectors)

    def embeddings(self, vectors: Sequence[bytes], codes: Sequence[bytes]) -> Embeddings:
        """The reverse of `pack`."""
        by_method = _columns(codes, _CODE, self._codes)
        return {
            method: Embedding(halves.astype(np.float32), np.ascontiguousarray(by_method[method]))
            for method, halves in self.vectors(vectors).items()
        }


def _rows(matrix: NDArray[Any]) -> list[bytes]:
    return [row.tobytes() for row in matrix]


def _columns(
    rows: Sequence[bytes], dtype: np.dtype[Any], widths: Mapping[str, int]
) -> dict[str, NDArray[Any]]:
    *cuts, width = accumulate(widths.values())
    matrix = np.frombuffer(bytearray().join(rows), dtype).reshape(len(rows), width)
    return dict(zip(widths, np.hsplit(matrix, cuts), strict=True))
