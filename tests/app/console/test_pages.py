import hashlib

import numpy as np
import pytest
from playwright.sync_api import expect

from models.fusion import FUSIONS
from offline.datasets.drawn import draw_person
from tests.app.calls import enrol, kept_crop, listed, picture
from tests.app.console.acts import (
    CAMERA,
    DAY,
    FRAME,
    PERSON,
    START,
    TRACK,
    choose,
    closed,
    drag_box,
    go,
    hand_over,
    names,
    press,
    set_time,
    strike,
    submit,
)


def test_searching_by_crop_frame_and_sighting(page, site):
    fused = page.locator(".fused .card")
    go(page, "search")
    choose(page, b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("<u>.png")
    hand_over(page, "paste", picture(0, 0, 5))
    expect(fused.first).to_contain_text(PERSON)
    expect(fused).to_have_count(6)
    expect(page.locator(".scope")).to_have_text("Searched all 12 sightings")

    page.get_by_text("Ranking").click()
    fusion = page.get_by_label("Combine the methods")
    assert {one.get_attribute("value") for one in fusion.locator("option").all()} == {*FUSIONS}
    with page.expect_response("**/v1/search*") as reply:
        fusion.select_option("stuart")
    assert reply.value.json()["fused"]["rule"] == "stuart"
    page.get_by_text("All cameras").click()
    page.get_by_role("checkbox", name=CAMERA).check()
    expect(fused.locator("strong")).to_have_text([CAMERA] * 3)
    set_time(page, "Until", "2027-01-01", "09:30")
    expect(page.get_by_text("Nothing to compare with")).to_be_visible()
    page.get_by_role("checkbox", name=CAMERA).uncheck()
    expect(fused.locator("strong")).to_have_text(["door"] * 3)

    hand_over(page, "drop", FRAME)
    drag_box(page, (0.5, 0.99), (0.25, 0.01))
    expect(fused.first).to_contain_text("visitor-2")
    fused.first.click()
    page.get_by_role("link", name="Search from this").click()
    expect(fused).to_have_count(5)  # Its own track is left out.
    page.go_back()
    expect(fused.locator("strong")).to_have_text(["door"] * 3)
    expect(fused.first).to_contain_text("visitor-2")


def test_a_verdict_says_what_is_known_and_never_that_someone_is_absent(page, site):
    probe = listed(site)[0]["id"]
    answer = site.post("/v1/search", data={"sighting": probe, "cameras": CAMERA}).json()
    page.route("**/v1/search*", lambda route: route.fulfill(json=answer))
    go(page, "search", sighting=probe)
    for verdict, probability, words in [
        ("match", 0.9, f"Likely also at {CAMERA}"),
        ("no_match", 0.5, "Possible: judge by eye"),
        ("no_match", 0.49, "No match stands outThe person may still be among the results"),
        ("uncalibrated", None, f"Closest: {CAMERA}"),
    ]:
        answer["verdict"], answer["fused"]["matches"][0]["probability"] = verdict, probability
        page.reload()
        expect(page.locator(".verdict")).to_contain_text(words)


def test_a_search_outlasts_a_reload_but_its_picture_does_not(page, site):
    fused, scope = page.locator(".fused .card"), page.locator(".scope")
    go(page, "search", sighting=listed(site)[0]["id"], group_by="sighting", limit=4)
    press(page, "Show more")
    set_time(page, "From", "2027-01-01", "09:30")
    expect(scope).to_contain_text("Searched 6 sightings")
    page.get_by_role("link", name="Persons").click()
    expect(page.locator(".tile")).to_have_count(2)
    page.get_by_role("link", name="Search", exact=True).click()
    page.reload()
    expect(fused).to_have_count(6)
    assert "limit=24" in page.url

    with page.expect_response("**/v1/search*"):
        hand_over(page, "drop", picture(1, 0, 5), picture(1, 0, 6))
    digest = hashlib.sha256(picture(1, 0, 5) + picture(1, 0, 6)).hexdigest()
    assert digest in [one["probe"] for one in site.get("/v1/audit?order=newest").json()["entries"]]
    page.reload()
    expect(page.get_by_text("was not kept")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
    choose(page, picture(1, 0, 5))
    scope.get_by_role("link", name="From Jan 1, 2027").click()
    expect(scope).to_have_text("Searched all 12 sightings")


def test_a_box_is_placed_moved_and_resized_and_a_scroll_leaves_it(visit, server, site):
    phone = {"viewport": {"width": 380, "height": 700}, "has_touch": True, "is_mobile": True}
    with visit(server.url, **phone) as page:
        touches, outline = page.context.new_cdp_session(page), page.locator(".outline")

        def corners():
            sides = "({ style }) => [style.top, style.right, style.bottom, style.left]"
            return [float(side.removesuffix("%")) for side in outline.evaluate(sides)]

        def swipe(target, across, down, share=0.5):
            target.scroll_into_view_if_needed()
            area = target.bounding_box()
            x, y = area["x"] + share * area["width"], area["y"] + area["height"] / 2
            for kind, part in [("Start", 0), ("Move", 0.5), ("Move", 1), ("End", None)]:
                points = [] if part is None else [{"x": x + part * across, "y": y + part * down}]
                event = {"type": f"touch{kind}", "touchPoints": points}
                touches.send("Input.dispatchTouchEvent", event)

        go(page, "search")
        choose(page, FRAME)
        page.locator(".boxer").tap()
        expect(page.locator(".fused")).to_be_visible()
        top, right, bottom, left = corners()
        swipe(outline, 40, 0)
        moved = corners()
        assert moved[3] > left + 5
        assert moved[1] + moved[3] == pytest.approx(right + left, abs=0.01)
        swipe(page.locator(".se"), 30, 20)
        pulled = corners()
        assert (pulled[0], pulled[3]) == (top, moved[3])
        assert pulled[1] < moved[1]
        assert pulled[2] < bottom
        swipe(page.locator(".boxer"), 20, -80, share=0.1)
        page.wait_for_function("() => scrollY > 0")
        assert corners() == pulled


def test_the_timeline_puts_a_mark_at_its_time(page, api):
    for seconds in (0, 120, 233):
        enrol(api, [picture(1)], person="Ann Lee", captured_at=START + seconds)
    go(page, "gallery", person="lee")
    page.get_by_role("link", name="Ann Lee").click()
    expect(page.locator(".card").first).to_contain_text("2027")
    go(page, "person", name="Ann Lee")
    mark = page.locator(".mark").nth(1).bounding_box()
    label = page.locator(".axis small", has_text="9:02").bounding_box()
    assert mark["x"] + mark["width"] / 2 == pytest.approx(label["x"] + label["width"] / 2, abs=1)


def test_browsing_naming_and_deleting(page, site):
    cards = page.locator(".card")
    go(page, "gallery")
    expect(cards.locator("img")).to_have_count(6)
    cards.first.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{TRACK}2")
    press(page, "Name")
    submit(page, "Save", person="<i>new")
    expect(cards.first).to_contain_text("<i>new")
    assert names(site)[-2:] == ["<i>new"] * 2

    page.get_by_label("Sightings").check()
    page.get_by_label("Person", exact=True).fill(PERSON)
    page.keyboard.press("Enter")
    expect(cards).to_have_count(4)
    page.reload()
    cards.first.click()
    press(page, "Delete")
    submit(page, "Delete")
    expect(cards).to_have_count(3)
    set_time(page, "From", "2027-01-01", "09:30")
    expect(page.get_by_text("1 sighting with these filters")).to_be_visible()
    press(page, "Delete these")
    submit(page, "Delete")
    expect(page.get_by_text("Nothing passes these filters")).to_be_visible()
    assert [one["camera"] for one in listed(site, person=PERSON)] == ["door"] * 2
    assert len(listed(site)) == 10


def test_uploading_into_an_empty_gallery(page, api):
    for name, notice in {
        "search": "The gallery is empty",
        "visits": "No visits yet",
        "persons": "Nobody has a name yet",
        "review": "Nothing to review",
        "gallery": "The gallery is empty",
    }.items():
        go(page, name)
        expect(page.get_by_role("heading", name=notice)).to_be_visible()
    press(page, "Upload")
    choose(page, FRAME)
    drag_box(page, (0.25, 0.25), (0.5, 0.75))
    submit(page, "Upload", camera=CAMERA, person=PERSON, time="2027-01-01T09:00")
    expect(page.locator(".card")).to_have_count(1)
    (stored,) = listed(api, camera=CAMERA, person=PERSON)
    assert stored["captured_at"] == "2027-01-01T00:00:00Z"
    assert np.array_equal(kept_crop(api, stored), draw_person(1, 0, 5)[32:96])


def test_a_long_list_is_fetched_as_it_is_scrolled(page, api):
    enrol(api, [picture(1)] * 130)
    go(page, "gallery")
    cards = page.locator(".card")
    expect(cards.first.locator("img")).to_be_visible()
    expect(cards).to_have_count(120)
    expect(cards.last.locator("img")).to_have_count(0)
    cards.last.scroll_into_view_if_needed()
    expect(cards).to_have_count(130)


def test_renaming_merging_splitting_and_erasing_a_person(page, site):
    title = page.get_by_role("heading", level=1)
    go(page, "persons")
    page.get_by_role("link", name=PERSON).click()
    expect(page.locator(".timeline strong")).to_have_text(["door", CAMERA])
    press(page, "Rename")
    submit(page, "Rename", name="visitor-2")
    expect(page.get_by_role("alert")).to_contain_text("already")
    expect(page.get_by_label("merge them")).to_be_visible()
    submit(page, "Rename", name="<s>")
    expect(title).to_have_text("<s>")

    press(page, "Merge")
    submit(page, "Merge", into="misspelt")
    expect(page.get_by_role("alert")).to_contain_text("Nobody is named “misspelt”")
    submit(page, "Merge", into="visitor-2")
    expect(page.locator(".mark")).to_have_count(4)

    press(page, "Split")
    for position in (0, 2):
        page.locator(".card").nth(position).click()
    press(page, "Split off")
    submit(page, "Split", person=PERSON)
    expect(page.locator(".mark")).to_have_count(2)
    assert names(site) == [PERSON, PERSON, "visitor-2", "visitor-2", None, None] * 2

    go(page, "person", name=PERSON)
    expect(title).to_have_text(PERSON)
    press(page, "Erase")
    submit(page, "Erase")
    closed(page)
    expect(page.locator(".tile strong")).to_have_text(["visitor-2"])
    assert names(site) == ["visitor-2", "visitor-2", None, None] * 2


def change_answer(page):
    expect(page.locator(".answer")).to_contain_text("Different")
    page.reload()
    press(page, "Change")


def test_reviewing_from_the_keyboard(page, api):
    for camera, name in enumerate(["door", CAMERA]):
        enrol(api, [picture(1, camera)], name, track=TRACK)
    question, finished = page.locator(".question"), page.get_by_text("Nothing to review")
    go(page, "review")
    for key, labelled in (("y", True), ("n", False)):
        expect(question).to_contain_text(CAMERA)
        strike(page, key)
        expect(finished).to_be_visible()
        assert len(set(names(api))) == 1
        assert all(names(api)) == labelled
        strike(page, "z") if labelled else change_answer(page)
        expect(question).to_be_visible()
        assert names(api) == [None, None]
    strike(page, "s")
    press(page, "Show the skipped pairs")
    expect(question).to_be_visible()


def test_status_follows_a_switch_and_a_lost_server_is_explained(page, site):
    progress = site.get("/v1/bundle/switch").json() | {"pending": "next", "embedded": 5}
    page.route("**/v1/bundle/switch*", lambda route: route.fulfill(json=progress))
    bundle = site.get("/v1/bundle").json() | {"better_starter": True}
    page.route(
        lambda url: url.rstrip("?").endswith("v1/bundle"), lambda route: route.fulfill(json=bundle)
    )
    go(page, "status")
    expect(page.get_by_role("link", name=CAMERA)).to_be_visible()
    figures = page.locator(".figures .panel", has_not_text="People met").locator("strong")
    expect(figures).to_have_text(["12", "2", "2", "1"])
    expect(page.get_by_text("5 of 12 sightings are ready")).to_be_visible()
    progress["pending"] = None
    expect(page.get_by_text("A better starter is one switch away")).to_be_visible()
    page.unroute_all()
    enrol(site, [picture(3)], "yard", person="new")
    expect(figures).to_have_text(["13", "3", "3", "1"])
    expect(page.get_by_role("progressbar")).to_have_count(0)
    page.route("**/v1/**", lambda _: None)
    expect(page.locator(".health")).to_have_text("Not answering")
    expect(page.get_by_role("alert")).to_contain_text("These figures are from")

    page.route("**/v1/**", lambda route: route.abort())
    go(page, "gallery")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute_all()
    press(page, "Try again")
    expect(page.locator(".card")).to_have_count(7)


def test_every_page_fits_a_phone_in_the_dark(visit, server, site):
    long = "W" * 200
    enrol(site, [picture(3)], long, person=long)
    phone = {"viewport": {"width": 340, "height": 700}, "has_touch": True, "color_scheme": "dark"}
    with visit(server.url, **phone) as page:
        for name, params, ready in [
            ("search", {"sighting": listed(site)[0]["id"]}, ".fused"),
            ("gallery", {"camera": long}, ".grid .card"),
            ("visits", {}, ".visit"),
            ("persons", {}, ".tile"),
            ("person", {"name": long}, ".timeline"),
            ("review", {}, ".question"),
            ("status", {}, ".bars"),
        ]:
            go(page, name, **params)
            expect(page.locator(ready).first).to_be_visible()
            expect(page.get_by_role("link", name="Status")).to_be_in_viewport()
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, name
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")


def test_a_phone_shows_each_day_of_a_timeline_and_all_of_an_uploads_time(visit, server, api):
    for days in (0, 2.3):
        enrol(api, [picture(1)], person="ann", captured_at=START - 3600 * 6 + days * DAY)
    with visit(server.url, viewport={"width": 340, "height": 700}, has_touch=True) as page:
        go(page, "person", name="ann")
        labels = page.locator(".axis small:visible")
        expect(labels).to_contain_text(["Jan 1", "Jan 2"])
        assert all("Jan" in one for one in labels.all_inner_texts())
        go(page, "gallery")
        press(page, "Upload")
        time = page.get_by_label("Time", exact=True)
        time.fill("2027-12-28T22:58")
        given = time.bounding_box()["width"]
        time.evaluate("({ style }) => (style.width = 'max-content')")
        assert given >= time.bounding_box()["width"]
