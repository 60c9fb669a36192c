"""One evaluation in its three forms: JSON, the terminal's table and the HTML page."""

import base64
import io
import json
import re

import pytest
from rich.console import Console

from models.crops import decode
from offline.datasets import Sample
from offline.datasets.drawn import write_people
from offline.evaluation.metrics import Outcome, score
from offline.evaluation.report import print_table, write_report
from offline.evaluation.results import Evaluation, Search


def splits(*rank1s):
    """Scores of 100 matched probes and one unmatched; those not first come seventh."""
    hit, miss = Outcome(1, 1, 1), Outcome(7, 1 / 7, 1 / 7)
    return [score([hit] * count + [miss] * (100 - count) + [None]) for count in rank1s]


@pytest.fixture
def evaluation(tmp_path):
    write_people(tmp_path, range(2), ["door", "yard"])
    probe, same, other = (tmp_path / at / "0.png" for at in ("000/door", "000/yard", "001/yard"))
    probe, same, other = (Sample(path, "", "") for path in (probe, same, other))
    return Evaluation(
        dataset="VIPeR",
        trained_on="half of its people",
        seed=3,
        default_fusion="adaptive",
        methods={"lomo": splits(40, 44), "cvpdl": splits(30, 30), "rskiss": splits(20, 22)},
        fusions={"stuart": splits(50, 52), "adaptive": splits(100, 60)},
        combinations={
            "lomo+cvpdl": {"stuart": splits(46, 48)},
            "lomo+rskiss": {"stuart": splits(43, 45)},
        },
        best=[Search(probe, [(same, True), (other, False)], 1)],
        worst=[Search(probe, [(other, False)], 1234)],
    )


def printed(evaluation):
    console = Console(file=io.StringIO(), width=80)
    print_table(evaluation, console)
    return console.file.getvalue()


def test_json_summarises_each_row_and_names_no_crop(evaluation):
    text = evaluation.model_dump_json()
    rows = {(row["name"], *row["methods"]): row for row in json.loads(text)["summary"]}

    assert rows["lomo", "lomo"]["rank1"] == pytest.approx({"mean": 42, "std": 8**0.5})
    assert rows["lomo", "lomo"]["rank10"] == {"mean": 100, "std": 0}
    assert rows["lomo", "lomo"]["paper"] == {"rank1": 37.72, "rank5": 67.59, "rank10": 80.06}
    assert rows["stuart", "lomo", "cvpdl"]["paper"]["rank1"] == 37.22
    assert rows["stuart", "lomo", "rskiss"]["paper"] is None
    assert ".png" not in text
    assert Evaluation.model_validate_json(text).summary == evaluation.summary


def test_a_row_fits_eighty_columns_with_the_paper_beside_it(evaluation):
    lines = [" ".join(line.split()) for line in printed(evaluation).splitlines()]

    assert "adaptive (default) 80.0 ± 28.3 80.0 100.0 82.9 82.9 45.2 / 75.0 / 85.7" in lines
    assert (
        "Probes with no true match: 2 of 202 over all splits. The figures leave them out." in lines
    )


def test_one_split_of_a_private_set_shows_neither_spread_nor_paper(evaluation):
    changes = {"dataset": "shop", "methods": {"lomo": splits(40)}, "fusions": {}}
    text = printed(evaluation.model_copy(update=changes))

    assert "40.0" in text
    assert "±" not in text
    assert "Paper" not in text


def test_names_are_shown_as_typed(evaluation, tmp_path):
    name = "[/bold] <script>:smile:</script>"
    named = evaluation.model_copy(update={"dataset": name, "trained_on": name})
    page = write_report(named, tmp_path).read_text("utf-8")

    assert " ".join(printed(named).split()).count(name) == 2
    assert "<script>" not in page
    assert "[/bold] &lt;script&gt;" in page


def test_the_page_is_one_file_with_its_images_inside(evaluation, tmp_path):
    index = write_report(evaluation, tmp_path / "new" / "report")
    page = index.read_text("utf-8")
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    crops = [source.split(",")[1] for source in sources if source.startswith("data:image/jpeg")]

    assert list(index.parent.iterdir()) == [index]
    assert all(source.startswith("data:") for source in sources)
    assert page.count("data:image/svg+xml") == 2
    assert [decode(base64.b64decode(crop)).shape for crop in crops] == [(128, 64, 3)] * 5
    for expected in ("lomo + cvpdl + rskiss", "lomo + rskiss", "paper: 37.2", "✓ 1", "rank 1,234"):
        assert expected in page


def test_the_page_leaves_out_what_was_not_measured(evaluation, tmp_path):
    bare = evaluation.model_copy(
        update={"fusions": {}, "combinations": {}, "best": [], "worst": []}
    )
    page = write_report(bare, tmp_path).read_text("utf-8")

    assert re.findall("<h2>(.*)</h2>", page) == ["Cumulative match curves", "Methods and fusions"]
