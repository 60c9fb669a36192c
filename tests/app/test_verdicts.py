import numpy as np
import pytest

from models.bundle import Bundle
from models.verdicts import most_people
from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import draw_person, write_people
from offline.foundation import load_foundation
from offline.progress import progress_bars
from offline.training import train_bundle
from tests.app.calls import encode, enrol, picture, post, refusal, search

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
    assert ask(site, PRESENT[0], since="2999-01-01T00:00:00Z")["verdict"] == "no_match"


def test_nothing_is_promised_that_the_calibration_does_not_cover(site, bundle):
    def reason(answer):
        assert answer["verdict"] == "uncalibrated"
        assert {match["probability"] for match in answer["fused"]["matches"]} == {None}
        return answer["warnings"][-1]

    grey = encode(np.dstack([draw_person(100)[..., 1]] * 3))
    assert "grey" in reason(search(site, [grey], camera="door"))
    assert "camera is not known" in reason(search(site, [picture(100)]))
    assert "'roof'" in reason(ask(site, 100, camera="roof"))
    assert "validated for 2 " in reason(ask(site, 100, false_match_rate=0.001))

    enrol(site, [picture(300, 2)], "roof")
    assert "'roof'" in reason(ask(site, 100))
    room = most_people(Bundle.load(bundle).manifest, 0.05) - len(PRESENT)
    enrol(site, [picture(300, 1)] * 2 * room, "yard", track=[*range(room)] * 2)
    assert ask(site, 100, cameras="yard")["verdict"] != "uncalibrated"
    enrol(site, [picture(301, 1)], "yard")
    assert "narrow the search" in reason(ask(site, 100, cameras="yard"))

    for rate in (0, 1, "nan"):
        reply = post(site, "/v1/search", [picture(100)], false_match_rate=rate)
        assert "false_match_rate" in refusal(reply, 422)
