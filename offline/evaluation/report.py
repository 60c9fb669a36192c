"""An evaluation as one HTML page that needs no other file, and no network."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from models.crops import resize
from offline.datasets import Sample, read_crop
from offline.evaluation.curves import draw_curves, draw_rates, draw_reliability
from offline.evaluation.open_set import OpenSet
from offline.evaluation.results import COLUMNS, Evaluation, Row

_THUMBNAIL = (128, 64)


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
