"""The report's charts, as SVG images."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from offline.evaluation.metrics import Scores
from offline.evaluation.open_set import OpenSet

_SHOWN = 20  # Beyond this rank the curves all but merge.
_INK = "#1b2430"
# Okabe and Ito's palette, which survives colour blindness; the markers survive a grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv<"


def draw_curves(curves: Mapping[str, Sequence[Scores]], emphasised: str) -> bytes:
    """Plot each name's mean CMC over its splits, drawing one of them heavier and in black."""
    figure, axes = _blank()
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
    axes.legend(title="Rank-1", loc="lower right", edgecolor="none", markerfirst=False)
    return _svg(figure)


def draw_rates(open_set: OpenSet) -> bytes:
    """Plot false matches and people found against the false match rate that was asked for."""
    figure, axes = _blank()
    requested = [rate.requested for rate in open_set.rates]
    axes.plot(requested, [r.found for r in open_set.rates], "o-", c=_COLOURS[0], label="Found")
    wrong = [rate.false_matches for rate in open_set.rates]
    axes.plot(requested, wrong, "s-", c=_COLOURS[1], label="False matches")
    axes.plot(requested, requested, ":", c=_INK, label="Promised")
    axes.set(xlabel="Requested false match rate (%)", ylabel="Searches (%)", xscale="log")
    axes.set_xticks(requested, [f"{rate:g}" for rate in requested])
    axes.legend(edgecolor="none")
    return _svg(figure)


def draw_reliability(open_set: OpenSet) -> bytes:
    """Plot how often the first match was right against its stated probability."""
    figure, axes = _blank()
    bins = open_set.reliability
    axes.plot([0, 100], [0, 100], ":", c=_INK)
    axes.plot([one.stated for one in bins], [one.right for one in bins], "o-", c=_COLOURS[0])
    axes.set(xlabel="The first match's probability (%)", ylabel="Right (%)")
    return _svg(figure)


def _blank() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.9), layout="constrained")
    axes = figure.subplots()
    axes.grid(color="#e3e7ec")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: Figure) -> bytes:
    svg = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "resight"}):  # The same figures give the same bytes.
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
