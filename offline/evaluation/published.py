"""Rank-1, rank-5 and rank-10 as published by Lejbølle et al. (2018), Tables 1, 2 and 4.

The paper's rank aggregation is `stuart` and its score-level fusion is `adaptive`. Both fuse its
three methods, with metrics learned on the data set's own training people.
"""

from collections.abc import Iterable

SOURCE = "Lejbølle et al., 2018"

_ROWS = {
    "VIPeR": {
        "lomo": (37.72, 67.59, 80.06),
        "cvpdl": (28.23, 55.41, 70.54),
        "ffn": (30.70, 57.72, 69.15),
        "stuart": (45.63, 75.06, 85.16),
        "adaptive": (45.24, 75.02, 85.70),
        "ffn+lomo stuart": (43.86, 73.89, 84.34),
        "ffn+lomo adaptive": (43.73, 73.81, 84.08),
        "cvpdl+ffn stuart": (39.40, 68.04, 79.59),
        "cvpdl+ffn adaptive": (37.85, 67.56, 78.96),
        "cvpdl+lomo stuart": (37.22, 69.84, 81.61),
        "cvpdl+lomo adaptive": (39.94, 71.06, 83.01),
    },
    "CUHK01": {
        "lomo": (41.77, 66.19, 74.86),
        "cvpdl": (53.44, 78.85, 86.95),
        "ffn": (32.28, 56.95, 66.73),
        "stuart": (70.35, 88.46, 93.29),
        "adaptive": (64.67, 83.81, 89.35),
        "ffn+lomo stuart": (47.35, 73.19, 80.88),
        "ffn+lomo adaptive": (47.17, 71.39, 78.99),
        "cvpdl+ffn stuart": (65.86, 86.85, 93.02),
        "cvpdl+ffn adaptive": (58.60, 80.11, 86.78),
        "cvpdl+lomo stuart": (67.06, 87.16, 91.89),
        "cvpdl+lomo adaptive": (63.86, 84.42, 89.74),
    },
    "PRID450S": {
        "stuart": (77.56, 93.47, 96.09),
        "adaptive": (68.76, 88.49, 93.47),
    },
}
_FUSED = "cvpdl+ffn+lomo"


def published(dataset: str, name: str, methods: Iterable[str] = ()) -> dict[str, float] | None:
    """Look up a method, or a fusion of the given methods (by default, the paper's three)."""
    fused = "+".join(sorted(methods))
    figures = _ROWS.get(dataset, {}).get(name if fused in ("", _FUSED) else f"{fused} {name}")
    return dict(zip(("rank1", "rank5", "rank10"), figures, strict=True)) if figures else None
