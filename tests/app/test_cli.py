import json
import subprocess
import sys

from offline.datasets.drawn import write_people


def resight(*arguments):
    command = [sys.executable, "-m", "app.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_trained_bundle_is_tested_on_new_people_and_refused_on_its_own(tmp_path):
    site, others, bundle = tmp_path / "site", tmp_path / "others", tmp_path / "bundle"
    write_people(site, range(10), ["door", "yard", "hall"], shots=2)
    write_people(others, range(100, 116), ["door", "roof"])
    trained = resight("train", site, "--out", bundle)
    assert trained.returncode == 0, trained.stderr
    assert "Estimated rank-1" in trained.stdout

    scores = tmp_path / "scores.json"
    options = ["--bundle", bundle, "--splits", 2, "--json", scores, "--report", tmp_path]
    tested = resight("evaluate", others, *options)
    assert tested.returncode == 0, tested.stderr
    first = json.loads(scores.read_text())["fusions"]["learned"][0]
    assert (first["probes"], first["unmatched"]) == (8, 0)
    assert first["cmc"][0] >= 75
    assert (tmp_path / "index.html").exists()

    assert "trained on" in resight("evaluate", site, *options).stderr
    assert "not empty" in resight("train", site, "--out", bundle).stderr


def test_data_that_cannot_train_is_reported_before_anything_is_written(tmp_path):
    write_people(tmp_path / "site", [0], ["door", "yard"])
    run = resight("train", tmp_path / "site", "--out", tmp_path / "bundle")
    assert run.returncode == 1
    assert "one person" in run.stderr
    assert "Traceback" not in run.stderr
    assert not (tmp_path / "bundle").exists()
