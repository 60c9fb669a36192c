"""CMC curves as an SVG image."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from offline.evaluation.metrics import Scores

_SHOWN = 20  # Beyond this rank the curves all but merge.
_INK = "#1b2430"
# Okabe and Ito's palette, which survives colour blindness; the markers survive a grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv<"


def draw_curves(curves: Mapping[str, Sequence[Scores]], emphasised: str) -> bytes:
    """Plot each name's mean CMC over its splits, drawing one of them heavier and in black."""
    figure = Figure(figsize=(5.2, 3.9), layout="constrained")
    axes = figure.subplots()
    ranks = np.arange(1, _SHOWN + 1)
    styles = cycle(zip(_COLOURS, _MARKERS, strict=True))
    for name, splits in curves.items():
        cmc = np.mean([split.cmc[:_SHOWN] for split in splits], axis=0)
        label = f"{name}  {cmc[0]:.1f}"
        if name == emphasised:
            axes.plot(ranks, cmc, label=label, color=_INK, linewidth=2.4, zorder=3)
        else:
            colour, marker = next(styles)
            axes.plot(ranks, cmc, label=label, color=colour, marker=marker, markersize=3.5, lw=1.3)
    axes.set(xlabel="Rank", ylabel="Probes matched (%)", xticks=[1, *range(5, _SHOWN + 1, 5)])
    axes.set_ylim(top=101)
    axes.grid(color="#e3e7ec")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="Rank-1", loc="lower right", edgecolor="none", markerfirst=False)
    svg = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "resight"}):  # The same figures give the same bytes.
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
