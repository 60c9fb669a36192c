"""How a bundle's embeddings are laid out in a row: every method's values, end to end."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import faiss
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
        # FAISS widens float16 with vector instructions, many times faster than NumPy.
        width = sum(self._vectors.values())
        self._halves = faiss.ScalarQuantizer(width, faiss.ScalarQuantizer.QT_fp16)

    def pack(self, embeddings: Embeddings) -> tuple[list[bytes], list[bytes]]:
        """Each crop's row of vectors, and each crop's row of codes."""
        vectors = np.hstack([embeddings[method].vectors for method in self._vectors])
        codes = np.hstack([embeddings[method].codes for method in self._codes])
        return _rows(vectors.astype(_VECTOR)), _rows(codes.astype(_CODE))

    def vectors(self, rows: Sequence[bytes]) -> dict[str, Floats]:
        """Each method's (n, d) float32 vectors."""
        faiss.omp_set_num_threads(1)  # Applies to this thread. The pool already fills the cores.
        halves = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), self._halves.code_size)
        return _columns(self._halves.decode(halves), self._vectors)

    def embeddings(self, vectors: Sequence[bytes], codes: Sequence[bytes]) -> Embeddings:
        """The reverse of `pack`."""
        flat = np.frombuffer(bytearray().join(codes), _CODE)
        by_method = _columns(flat.reshape(len(codes), sum(self._codes.values())), self._codes)
        return {
            name: Embedding(own, by_method[name]) for name, own in self.vectors(vectors).items()
        }


def _rows(matrix: NDArray[Any]) -> list[bytes]:
    return [row.tobytes() for row in matrix]


def _columns(matrix: NDArray[Any], widths: Mapping[str, int]) -> dict[str, NDArray[Any]]:
    ends = accumulate(widths.values())
    return {
        method: np.ascontiguousarray(matrix[:, end - width : end])
        for (method, width), end in zip(widths.items(), ends, strict=True)
    }
