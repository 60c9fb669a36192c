"""Status: what the site has learned, and training without a shell."""

from playwright.sync_api import expect

from tests.app.calls import enrol, eventually, picture, settle
from tests.app.console.acts import CAMERA, go, press
from tests.harness.server import Server


def test_status_maps_the_walks_and_says_how_many_people_were_met(page, site):
    walks = [{"from": "door", "to": CAMERA, "seconds": 41, "pairs": 212}]
    learned = site.get("/v1/site").json() | {"walks": walks, "people": {"colour": 40, "grey": 9}}
    page.route("**/v1/site?*", lambda route: route.fulfill(json=learned))
    go(page, "status")
    expect(page.locator(".map .walk text")).to_have_text("41 s")
    expect(page.locator(".map .camera")).to_have_count(2)
    expect(page.locator(".walks")).to_contain_text(f"door to {CAMERA}")
    figure = page.locator(".figures .panel", has_text="People met").locator("strong")
    expect(figure).to_have_text("About 49")
    expect(page.get_by_text("About 49: 40 in colour crops and 9 in grey crops")).to_be_visible()
    learned["people"] = {}
    page.reload()
    expect(figure).to_have_text("None yet")


def test_training_is_begun_compared_and_switched_to_by_buttons(page, site):
    go(page, "status")
    panel = page.get_by_role("region", name="Train on confirmed people")
    panel.get_by_role("button", name="Train").click()
    expect(panel.get_by_role("alert")).to_contain_text("at least 4 people")
    panel.get_by_role("button", name="Dismiss").click()
    expect(panel.get_by_role("alert")).to_have_count(0)
    expect(panel.get_by_role("button", name="Train")).to_be_focused()

    report = {"people": 9, "crops": 18, "conclusion": "unclear", "rank1": None, "map": None}
    done = {"state": "done", "bundle": "next", "report": report | {"summary": ["No telling."]}}
    page.route("**/v1/bundle/training?*", lambda route: route.fulfill(json=done))
    expect(panel).to_contain_text("No telling.")
    expect(panel).not_to_contain_text("%")
    with page.expect_request("**/v1/bundle/training/switch*") as sent:
        panel.get_by_role("button", name="Switch to it").click()
    assert sent.value.method == "POST"
    site.delete("/v1/bundle/training").raise_for_status()


def test_a_discarded_bundle_is_not_offered_for_going_back(visit, tmp_path):
    with Server(tmp_path / "data", light=True) as server, visit(server.url) as page:
        api = server.client
        for view, camera in enumerate(["door", "yard"]):
            enrol(api, [picture(n, view) for n in range(8)], camera, person=list(range(8)))
        api.post("/v1/bundle/training").raise_for_status()
        eventually(lambda: api.get("/v1/bundle/training").json()["state"] != "running")
        for route in ("training/switch", "revert"):
            api.post(f"/v1/bundle/{route}").raise_for_status()
            settle(api)
        go(page, "status")
        back = page.get_by_role("button", name="Go back")
        expect(back).to_be_visible()
        press(page, "Discard")
        expect(back).to_have_count(0)


def test_a_bundle_that_saw_no_labels_shows_no_accuracy_or_people(page, site):
    source = {"dataset": "own", "used_for": "metrics", "people": 0, "crops": 600, "terms": ""}
    accuracy = {"rank1": {}, "probes": 0, "gallery_people": 0}
    bundle = site.get("/v1/bundle").json() | {"sources": [source], "accuracy": accuracy}
    page.route("**/v1/bundle?*", lambda route: route.fulfill(json=bundle))
    go(page, "status")
    expect(page.locator(".source small")).to_have_text("For the metrics: 600 crops")
    expect(page.get_by_text("Accuracy where it was trained")).to_have_count(0)
