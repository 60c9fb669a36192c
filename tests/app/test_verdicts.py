"""A site's own bundle, in a gallery that is too small to calibrate itself."""

import cv2
import numpy as np
import pytest

from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import draw_person, write_people
from offline.foundation import load_foundation
from offline.progress import progress_bars
from offline.training import train_bundle
from tests.app.calls import encode, enrol, learn, picture, post, refusal, search

PRESENT, ABSENT = range(100, 112), range(200, 220)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    write_people(folder / "site", range(60), ["door", "yard"])
    dataset = load_dataset(folder / "site")
    corpus = Corpus(dataset, dataset.training, progress_bars())
    train_bundle(corpus, dataset.training, load_foundation(None)).save(folder / "bundle")
    return folder / "bundle"


@pytest.fixture
def site(client):
    enrol(client, [picture(person, 1) for person in PRESENT], "yard", person=[*PRESENT])
    return client


def ask(site, person, **fields):
    return search(site, [picture(person)], **{"camera": "door"} | fields)


def test_present_people_are_found_and_absent_ones_are_not(site):
    for options in ({}, {"methods": ["lomo"]}, {"fusion": "stuart", "group_by": "person"}):
        present = [ask(site, person, **options)["verdict"] for person in PRESENT]
        absent = [ask(site, person, **options)["verdict"] for person in ABSENT]
        assert present.count("match") >= len(PRESENT) / 2
        assert absent.count("no_match") >= len(ABSENT) - 3
    answer = ask(site, PRESENT[0])
    probabilities = [match["probability"] for match in answer["fused"]["matches"]]
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities[0] > 0.5 > probabilities[-1]
    assert answer["warnings"] == []
    assert ask(site, ABSENT[0], false_match_rate=0.999999)["verdict"] == "match"
    assert ask(site, PRESENT[0], since="2999-01-01T00:00:00Z")["verdict"] == "uncalibrated"


def test_the_bundle_vouches_only_for_what_it_was_calibrated_on(site):
    def reason(answer):
        assert answer["verdict"] == "uncalibrated"
        assert {match["probability"] for match in answer["fused"]["matches"]} == {None}
        return answer["warnings"][-1]

    grey = encode(np.dstack([draw_person(100)[..., 1]] * 3))
    blurred = encode(cv2.GaussianBlur(draw_person(100), (0, 0), 4))
    learn(site)
    assert "more people in grey crops" in reason(search(site, [grey], camera="door"))
    for fields in ({"camera": ""}, {"camera": "roof"}, {"false_match_rate": 0.001}):
        assert "more people in colour crops" in reason(ask(site, 100, **fields))
    enrol(site, [encode(cv2.GaussianBlur(draw_person(100, 1), (0, 0), 4))], "yard")
    assert "more people in blurred" in reason(search(site, [blurred], camera="door"))
    for rate in (0, 1, "nan"):
        reply = post(site, "/v1/search", [picture(100)], false_match_rate=rate)
        assert "false_match_rate" in refusal(reply, 422)


def test_a_gallery_of_the_training_crops_gets_cautious_verdicts(client, bundle):
    for camera in ("door", "yard"):
        files = sorted(bundle.with_name("site").glob(f"*/{camera}/*"))
        enrol(client, [file.read_bytes() for file in files], camera)
    learn(client)
    with client.app.state.service.gallery.view() as view:
        assert view.site.calibration.cautious
    assert [ask(client, person)["verdict"] for person in ABSENT].count("no_match") >= 19
