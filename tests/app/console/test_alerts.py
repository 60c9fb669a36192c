"""Starting watches, seeing alerts come, and picking a person whom the detector found."""

import time

import numpy as np
from playwright.sync_api import expect

from offline.datasets.drawn import HEIGHT, WIDTH, draw_person
from tests.app.calls import encode, enrol, eventually, listed, picture
from tests.app.console.acts import CAMERA, DAY, PERSON, choose, come_back, go, press, submit
from tests.harness.detector import write_detector
from tests.harness.server import Server


def test_a_person_and_a_track_are_watched_and_alerts_come_by_themselves(page, site):
    go(page, "person", name=PERSON)
    press(page, "Watch")
    expect(page.locator("output")).to_contain_text("Expect about")
    page.get_by_role("checkbox", name="door").uncheck()
    submit(page, "Start watching", note="<i>parcel")
    expect(page.locator(".watch")).to_contain_text("False alerts (automatic): about")
    expect(page.locator(".health")).to_have_text("Live")
    for camera in ("door", CAMERA):
        enrol(site, [picture(0)], camera, person=PERSON)
    expect(page.locator(".alert.new strong")).to_have_text([CAMERA])
    expect(page.locator(".alert .pill")).to_have_text(f"{PERSON} · <i>parcel")

    page.locator(".alert").click()
    press(page.get_by_role("dialog"), "Watch")
    submit(page, "Start watching")
    expect(page.locator(".watch")).to_have_count(2)
    press(page.locator(".watch").first, "End")
    submit(page, "End watch")
    expect(page.locator(".ended .watch")).to_have_count(1)


def test_a_chosen_rate_is_kept_and_what_it_catches_is_put_in_words(page, site):
    def with_catches(route):
        reply = route.fetch().json()
        route.fulfill(json={"watches": [one | {"catches": 0.68} for one in reply["watches"]]})

    page.route("**/v1/watches?running=*", with_catches)
    go(page, "person", name=PERSON)
    press(page, "Watch")
    page.get_by_label("False alerts").select_option(label="1 in 100 strangers")
    submit(page, "Start watching")
    expect(page.locator(".watch")).to_contain_text("Likely to catch about 7 passes in 10")
    (made,) = site.get("/v1/watches?running=true").json()["watches"]
    assert (made["automatic"], made["false_alert_rate"]) == (False, 0.01)


def test_a_watch_says_that_its_subject_will_expire_and_then_that_it_has(page, api):
    enrol(api, [picture(1)], person="ann", captured_at=time.time() - 1.5 * DAY)
    api.put("/v1/retention", json={"days": 2})
    go(page, "person", name="ann")
    press(page, "Watch")
    submit(page, "Start watching")
    expect(page.locator(".watch")).to_contain_text("when its subject expires")
    api.put("/v1/retention", json={"days": 1})
    eventually(lambda: not listed(api))
    come_back(page)
    expect(page.locator(".ended .watch")).to_contain_text("Its subject expired")


def test_a_person_is_picked_from_a_frame_and_watched(visit, tmp_path, tiny_bundle):
    frame = np.full((HEIGHT, 320, 3), 135, np.uint8)
    frame[:, 128 : 128 + WIDTH] = draw_person(1)
    settings = {"bundle": tiny_bundle, "detector": write_detector(tmp_path / "detector.onnx")}
    with Server(tmp_path / "data", **settings) as server, visit(server.url) as page:
        enrol(server.client, [picture(person) for person in range(3)])
        go(page, "search")
        choose(page, encode(frame))
        with page.expect_request("**/v1/search?"):
            press(page, "Person 1")
        assert page.locator(".outline").bounding_box() == page.locator(".person").bounding_box()
        press(page, "Watch")
        submit(page, "Start watching")
        expect(page.locator(".watch img")).to_have_js_property("naturalWidth", WIDTH)
