import json

from typer.testing import CliRunner

from app.cli import cli
from models.bundle import STARTER
from offline.datasets.drawn import write_people


def test_a_manifests_times_teach_walks_and_link_visits(tmp_path):
    write_people(tmp_path, range(60), ["door", "yard"])
    lines = [
        f"{person:03}/{camera}/0.png,{person},{camera},{1_800_000_000 + 97 * person + walk}"
        for person in range(60)
        for camera, walk in (("door", 0), ("yard", 30 + person % 5))
    ]
    (tmp_path / "site.csv").write_text("\n".join(["path,person,camera,captured_at", *lines]))
    options = ["--bundle", STARTER, "--splits", 1, "--json", tmp_path / "out.json"]
    options += ["--report", tmp_path]
    result = CliRunner().invoke(cli, list(map(str, ["evaluate", tmp_path / "site.csv", *options])))

    assert "With travel times" in result.output, result.exception
    assert "Visits and watches" in (tmp_path / "index.html").read_text()
    scores = json.loads((tmp_path / "out.json").read_text())
    rank1 = {heading: splits[0]["cmc"][0] for heading, splits in scores["timed"].items()}
    assert rank1["With times shuffled"] == scores["fusions"]["learned"][0]["cmc"][0]
    assert rank1["With travel times"] >= rank1["With times shuffled"]
    assert (scores["following"]["tracks"], scores["following"]["people"]) == (60, 30)
    assert scores["following"]["recall"] > 90
    assert scores["following"]["precision"] > 75  # Two pairs of these people dress alike.
