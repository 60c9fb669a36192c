"""An open page keeps up with the cameras, and with other operators."""

from playwright.sync_api import expect

from tests.app.calls import enrol, listed, picture, post, settle
from tests.app.console.acts import DAY, START, come_back, go, press


def test_an_alerts_page_that_was_opened_before_any_watch_shows_its_alerts(page, api):
    enrol(api, [picture(1)], person="ann")
    go(page, "alerts")
    expect(page.get_by_text("Nobody is being watched for")).to_be_visible()
    post(api, "/v1/watches", [], person="ann").raise_for_status()
    (seen,) = enrol(api, [picture(1)], "yard", person="ann")
    expect(page.locator(".alert.new strong")).to_have_text(["yard"])
    api.delete(f"/v1/sightings/{seen['id']}")
    come_back(page)
    expect(page.get_by_text("No alerts yet")).to_be_visible()


def test_every_list_shows_what_has_come_changed_and_gone(page, api):
    for name, nothing, shown in [
        ("gallery", "The gallery is empty", ".card"),
        ("visits", "No visits yet", ".card"),
        ("persons", "Nobody has a name yet", ".tile"),
        ("review", "Nothing to review", ".question"),
    ]:
        go(page, name)
        expect(page.get_by_text(nothing)).to_be_visible()
        enrol(api, [picture(1)], "door", person="ann")
        enrol(api, [picture(1, 1)], "yard")
        come_back(page)
        expect(page.locator(shown, has_text="ann")).to_be_visible()
        api.patch("/v1/persons/ann", json={"name": "bob"})
        come_back(page)
        expect(page.locator(shown, has_text="bob")).to_be_visible()
        for camera in ("door", "yard"):
            api.delete(f"/v1/cameras/{camera}")
        come_back(page)
        expect(page.get_by_text(nothing)).to_be_visible()


def test_a_person_and_a_search_follow_a_rename_and_an_erasure(page, site):
    go(page, "person", name="visitor-2")
    press(page, "Split")
    page.locator(".card").first.click()
    enrol(site, [picture(1)], "yard", person="visitor-2")
    come_back(page)
    expect(page.locator(".mark")).to_have_count(3)
    expect(page.locator(".card[aria-pressed=true]")).to_have_count(1)
    site.patch("/v1/persons/visitor-2", json={"name": "bob"})
    come_back(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("bob")

    go(page, "search", sighting=listed(site)[0]["id"])
    expect(page.locator(".candidate", has_text="bob")).to_have_count(3)
    site.delete("/v1/persons/bob")
    come_back(page)
    expect(page.locator(".candidate")).to_have_count(3)


def test_a_scrolled_list_keeps_its_place_and_an_idle_one_adds_nothing_to_the_log(page, api):
    first, *_ = enrol(api, [picture(1)] * 100)
    cards = page.locator(".card")
    go(page, "gallery")
    cards.last.scroll_into_view_if_needed()
    enrol(api, [picture(2)], "yard")
    api.patch(f"/v1/sightings/{first['id']}", json={"person": "ann"})
    come_back(page)
    expect(cards.last).to_contain_text("ann")
    expect(cards).to_have_count(100)
    page.evaluate("scrollTo(0, 0)")
    come_back(page)
    expect(cards.first).to_contain_text("yard")

    lists = []
    page.on("request", lambda sent: "v1/tracks" in sent.url and lists.append(sent))
    for _ in range(2):
        with page.expect_event("requestfinished", lambda sent: "revision" in sent.url):
            come_back(page)
    assert not lists


def test_review_lists_every_answer_and_asks_again_without_its_name(page, api):
    first, second, *others = (one["id"] for one in enrol(api, [picture(1)] * 32))
    api.post("/v1/review/answers", json={"a": first, "b": second, "same": True})
    for other in others:
        api.post("/v1/review/answers", json={"a": first, "b": other, "same": False})
    go(page, "review")
    page.locator(".answer").nth(23).scroll_into_view_if_needed()
    press(page.locator(".answer", has_text="Same person"), "Change")
    expect(page.locator(".question figure")).to_have_count(2)
    expect(page.locator(".question .pill")).to_have_count(0)
    expect(page.locator(":focus .question")).to_be_in_viewport()


def test_visits_open_on_the_latest_day_in_order_of_time_and_show_every_track(page, api):
    begun = START - 10 * DAY
    enrol(api, [picture(1)], person="noon", captured_at=begun + 3 * 3600)
    times = [begun + 60 * minute for minute in range(33)]
    enrol(api, [picture(2)] * 33, person="morning", captured_at=times)
    enrol(api, [picture(3)], person="imported", captured_at=begun - 5 * DAY)
    settle(api)
    go(page, "visits")
    expect(page.get_by_label("From date")).to_have_value("2026-12-22")
    expect(page.locator(".visit .card:first-child .tag")).to_have_text(["noon", "morning"])
    press(page, "Show all 33 tracks")
    expect(page.locator(".visit").last.locator(".card")).to_have_count(33)
