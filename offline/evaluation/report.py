"""An evaluation as a table in the terminal, and as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from models.crops import resize
from offline.datasets import Sample, read_crop
from offline.evaluation.metrics import Scores
from offline.evaluation.results import COLUMNS, Difference, Evaluation, Row
from offline.evaluation.site import OpenSet

_THUMBNAIL = (128, 64)
_SHOWN = 20  # Beyond this rank the curves all but merge.
_INK = "#1b2430"
# Okabe and Ito's palette, which survives colour blindness; the markers survive a grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv<"


def print_table(evaluation: Evaluation, console: Console) -> None:
    """Print each method and each fusion of them all. Combinations are left to the report."""
    rows = [row for row in evaluation.summary if row.kind != "combination"]
    compared = any(row.paper for row in rows)
    table = _table("")
    for heading in [*COLUMNS, "Paper: 1 / 5 / 10"] if compared else COLUMNS:
        table.add_column(heading, justify="right", no_wrap=True)
    for number, row in enumerate(rows):
        if number == len(evaluation.methods):
            table.add_section()
        default = row.kind == "fusion" and row.name == evaluation.default_fusion
        cells = [f"{row.name} (default)" if default else row.name, *evaluation.cells(row)]
        cells += [row.paper_cell] if compared else []
        table.add_row(*map(Text, cells), style="bold" if default else None)
    table.add_section()
    for row in evaluation.timed_rows:
        table.add_row(*map(Text, [row.name, *evaluation.cells(row)]))
    console.print(Text(evaluation.dataset, "bold"), Text(evaluation.setting), "", table, sep="\n")
    console.print("", *(Text(note, "dim") for note in evaluation.notes), sep="\n")
    if differences := evaluation.against_best:
        heading = f"Rank-1 against {differences[0].other}, the best method, by a paired test"
        console.print("", Text(heading, "bold"), _differences(differences), sep="\n")
    if open_set := evaluation.open_set:
        console.print("", Text("Verdicts with half of the people absent", "bold"), sep="\n")
        console.print(_verdicts(open_set), Text(open_set.setting, "dim"), sep="\n")
    if following := evaluation.following:
        console.print("", Text("Visits and watches", "bold"), *following.sentences, sep="\n")


def _differences(differences: Sequence[Difference]) -> Table:
    table = _table("", "Points", "p", "More than chance")
    for one in differences:
        real = "yes" if one.real else "no"
        table.add_row(Text(one.ranker), f"{one.points:+.1f}", one.p_cell, real)
    return table


def _verdicts(open_set: OpenSet) -> Table:
    table = _table("Requested rate", "False matches", "Found")
    for rate in open_set.rates:
        table.add_row(f"{rate.requested:g}", f"{rate.false_matches:.1f}", f"{rate.found:.1f}")
    return table


def _table(*headings: str) -> Table:
    """A column with no heading holds names, and the others figures."""
    columns = (Column(one, justify="right" if one else "left") for one in headings)
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )


def write_report(evaluation: Evaluation, folder: Path) -> Path:
    """Write `index.html` into the folder and return its path. The page holds the crops it shows."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thumbnail"] = _thumbnail
    summary = evaluation.summary
    page = environment.get_template("report.html").render(
        evaluation=evaluation,
        columns=COLUMNS,
        methods=[row for row in summary if row.kind == "method"],
        fusions=[row for row in summary if row.kind == "fusion"],
        combinations=_by_methods(summary) if evaluation.combinations else {},
        differences={(one.ranker, one.other): one for one in evaluation.differences},
        charts=_charts(evaluation),
        verdict_charts=_verdict_charts(evaluation.open_set) if evaluation.open_set else {},
    )
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "index.html"
    index.write_text(page, encoding="utf-8")
    return index


def _by_methods(summary: list[Row]) -> dict[str, dict[str, Row]]:
    """Arrange the fused rows by their methods, the largest sets first, and then by rule."""
    table: dict[str, dict[str, Row]] = {}
    for row in sorted(summary, key=lambda row: -len(row.methods)):
        if row.kind != "method":
            table.setdefault(" + ".join(row.methods), {})[row.name] = row
    return table


def _charts(evaluation: Evaluation) -> dict[str, str]:
    default = evaluation.default_fusion
    fused = {rule: splits for rule, splits in evaluation.fusions.items() if rule == default}
    groups = {"Each method": fused | evaluation.methods, "Each fusion": evaluation.fusions}
    return {
        caption: _data_url("image/svg+xml", draw_curves(curves, emphasised=default))
        for caption, curves in groups.items()
        if curves
    }


def _verdict_charts(open_set: OpenSet) -> dict[str, str]:
    charts = {"Verdicts": draw_rates(open_set), "Probabilities": draw_reliability(open_set)}
    return {caption: _data_url("image/svg+xml", svg) for caption, svg in charts.items()}


def _thumbnail(sample: Sample) -> str:
    jpeg = io.BytesIO()
    Image.fromarray(resize(read_crop(sample), *_THUMBNAIL)).save(jpeg, "JPEG", quality=88)
    return _data_url("image/jpeg", jpeg.getvalue())


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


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
