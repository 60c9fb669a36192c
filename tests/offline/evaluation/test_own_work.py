"""A researcher's methods and rules, through the command line."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli import cli
from models.errors import ResightError
from models.methods import METHODS
from offline.datasets.drawn import write_people
from tests.fixtures.tiny import write_small_bundle

MANUAL = Path(__file__).parents[3] / "docs" / "evaluation.md"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    write_people(folder / "people", range(60), ["door", "yard"])
    write_small_bundle(folder / "bundle")
    evaluate(folder, "--distances", folder / "saved")
    return folder


def evaluate(home, *options, subject=None):
    options = [*(subject or ["--bundle", home / "bundle"]), "--splits", 2, *options]
    command = ["evaluate", home / "people", "--json", home / "out.json", *options]
    result = CliRunner().invoke(cli, list(map(str, command)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads((home / "out.json").read_text())


def saved(home, number=1):
    with np.load(home / "saved" / f"split-{number}.npz") as file:
        return dict(file)


def test_saved_distances_give_the_reported_score_and_come_back_in_any_order(home, tmp_path):
    for number in (1, 2):
        one = saved(home, number)
        turned = {"probes": one["probes"][::-1], "gallery": np.roll(one["gallery"], 3)}
        distances = np.roll(one["distances_rskiss"][::-1], 3, 1) - 5
        np.savez(tmp_path / f"split-{number}.npz", distances=distances, **turned)
    scores = evaluate(home, "--add", f"again={tmp_path}")

    hits = one["gallery_people"][one["distances_rskiss"].argmin(1)] == one["probes_people"]
    assert scores["methods"]["rskiss"][1]["cmc"][0] == pytest.approx(100 * hits.mean())
    assert scores["methods"]["again"] == scores["methods"]["rskiss"]
    assert not set(one["train_people"]) & set(one["probes_people"])


def test_the_manuals_rule_and_features_reach_every_fusion_and_the_report(home, monkeypatch):
    monkeypatch.chdir(home)
    features, rule = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    exec(features, {})
    Path("rules.py").write_text(rule)
    options = ["--add", "colour=colour.npz", "--fusions", "stuart, rules.py:z_scores"]
    scores = evaluate(home, *options, "--report", home)

    assert list(scores["methods"]) == ["cvpdl", "rskiss", "colour"]
    assert list(scores["fusions"]) == ["learned", "stuart", "z_scores"]
    assert scores["methods"]["colour"][0]["cmc"][0] > 50
    assert scores["combinations"]["rskiss+colour"]["z_scores"][0]["cmc"][0] > 50
    assert len(scores["differences"]) == 6 * 5
    assert "More than chance?" in Path("index.html").read_text("utf-8")


def test_noise_gets_no_say_and_loses_by_more_than_chance(home, tmp_path):
    crops = np.concatenate([saved(home)[part] for part in ("train", "probes", "gallery")])
    noise = np.random.default_rng(0).normal(size=(len(crops), 4))
    np.savez(tmp_path / "noise.npz", crops=crops, features=noise)
    scores = evaluate(home, "--add", f"noise={tmp_path / 'noise.npz'}")

    assert scores["outside"] == {"noise": 0}
    assert scores["fusions"]["learned"] == evaluate(home)["fusions"]["learned"]
    (lost,) = (d for d in scores["differences"] if (d["ranker"], d["other"]) == ("noise", "cvpdl"))
    assert lost["points"] < -50
    assert lost["p"] < 0.001


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda f: {"distances": f["distances"][:, 1:]},
            r"shape \(30, 29\), but `probes` names 30",
        ),
        (lambda f: {"probes": f["gallery"], "gallery": f["probes"]}, "`probes` lacks 30"),
        (lambda f: {"gallery": f["gallery"][[0, *range(29)]]}, "twice"),
        (lambda f: {"distances": f["distances"] * np.nan}, "NaN or infinity, first in the row of"),
        (lambda f: {"distances": -f["distances"]}, "similarities"),
        (lambda f: {"distances": f["distances"].astype(str)}, "not numbers"),
        (lambda f: {"probes": f["probes"].astype(object)}, "pickle"),
        (lambda f: {"crops": f["probes"], "features": f["distances"]}, "either"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(home, tmp_path, change, cause):
    one = saved(home)
    right = {"probes": one["probes"], "gallery": one["gallery"]}
    right["distances"] = one["distances_cvpdl"]
    np.savez(tmp_path / "own.npz", **right | change(right))
    with pytest.raises(ResightError, match=cause):
        evaluate(home, "--add", f"own={tmp_path / 'own.npz'}", "--splits", 1)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--methods", "sift", "choose from cvpdl, rskiss"),
        ("--fusions", "borda", "FILE.py:FUNCTION"),
        ("--fusions", "numpy:borda", "cannot find"),
        ("--fusions", "numpy:sum", "one number for each column"),
        ("--add", "rskiss=a.npz", "already names"),
        ("--add", "a.npz", "NAME=PATH"),
        ("--add", f"own={MANUAL}", "not a zip file"),
    ],
)
def test_a_faulty_option_is_refused_with_the_cause(home, option, value, cause):
    with pytest.raises(ResightError, match=cause):
        evaluate(home, option, value)


def test_methods_that_are_left_out_are_not_computed(home, monkeypatch):
    for name in METHODS.keys() - {"rskiss"}:
        monkeypatch.setattr(METHODS[name], "describe", None)
    scores = evaluate(home, "--methods", "rskiss", subject=["--base", home / "bundle"])
    assert list(scores["methods"]) == ["rskiss"]
