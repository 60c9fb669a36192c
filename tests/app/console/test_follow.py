"""Following someone, from one picture to a report."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from app.cli import demo_site
from tests.app.calls import encode, enrol, eventually, listed, picture
from tests.app.console.acts import (
    FRAME,
    START,
    answers,
    choose,
    closed,
    drag_box,
    go,
    mark,
    names,
    press,
    strike,
    submit,
)
from tests.app.stores import both_stores
from tests.harness.server import Server

UNNAMED = 7


@pytest.fixture
def demo(settings):
    with Server(settings.data, bundle=settings.bundle, database=settings.database) as server:
        for camera, entries in demo_site.sightings(datetime(2027, 1, 1, 13, tzinfo=UTC)):
            labels = {
                name: [str(getattr(one, name) or "") for one in entries]
                for name in ("person", "track", "captured_at", "recording", "offset")
            }
            enrol(server.client, [encode(one.picture.crop) for one in entries], camera, **labels)
        server.client.post("/v1/site/learn").raise_for_status()
        eventually(lambda: not server.client.get("/v1/site").json()["learning"])
        yield server


def saved(page, place, name):
    with page.expect_download() as download:
        press(place, name)
    return download.value.path().read_bytes()


@both_stores
def test_from_one_picture_to_a_report_in_under_ten_clicks(visit, demo):
    with visit(demo.url) as page:
        page.add_init_script("clicks = 0; addEventListener('pointerdown', () => clicks++)")
        followed, first = page.locator(".followed"), page.locator(".candidate").first
        page.goto("/")
        choose(page, picture(UNNAMED, 0, 99))
        press(page.locator(".candidate").last, "Not them")
        expect(followed).to_contain_text("1 ruled out")
        for count in range(1, 5):
            expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
            press(first, "This is them") if count < 4 else page.keyboard.press("y")
            expect(followed.locator(".mark")).to_have_count(count)
        expect(followed.locator(".card strong")).to_have_text([*demo_site.CAMERAS])
        report = saved(page, followed, "Report").decode()
        assert page.evaluate("clicks") + 1 < 10  # One more chose the picture.
        assert report.count("<img") == 1 + 4 * 2
        assert all(words in report for words in ("Asia/Tokyo", "yard.mp4", "against a picture"))

        expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
        page.keyboard.press("z")
        expect(followed.locator(".mark")).to_have_count(3)
        page.reload()
        expect(followed).to_contain_text("1 ruled out")
        assert saved(page, followed, "Report").count(b"<img") == 3 * 2  # None was searched for.
        followed.get_by_role("link").click()
        expect(page.get_by_role("button", name="Merge")).to_be_visible()
        assert saved(page, page, "Report").count(b"<img") == 3 * 2
        assert saved(page, page, "Export").startswith(b"PK")

        go(page, "visits")
        expect(page.locator(".moves")).to_contain_text("entrance → lobby")
        assert b'"move","","entrance","lobby"' in saved(page, page, "CSV")
        assert b"A visit is a proposal" in saved(page, page.locator(".visit").first, "Report")


def test_another_operators_answer_is_overruled_only_on_purpose(page, api):
    a, b = (enrol(api, [picture(1)], camera)[0]["id"] for camera in ("door", "yard"))
    go(page, "review")
    expect(page.locator(".question")).to_be_visible()
    api.post("/v1/review/answers", json={"a": a, "b": b, "same": False})
    strike(page, "y")
    expect(page.get_by_role("dialog")).to_contain_text("took these for two people")
    assert not any(one["person"] for one in listed(api))
    submit(page, "Overrule")
    expect(page.locator(".answer strong")).to_have_text(["Same person"])
    strike(page, "z")
    expect(page.locator(".answer strong")).to_have_text(["Different"])


@pytest.fixture
def passes(api):
    """One person at three cameras, and two others. Each is a track of one sighting."""
    for number, (person, camera) in enumerate(
        [(1, "door"), (1, "hall"), (1, "yard"), (2, "lift"), (3, "stairs")]
    ):
        enrol(api, [picture(person, 0, number)], camera, captured_at=START + 60 * number)
    return api


def judge(page, camera, verb, among=".candidate"):
    expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
    with page.expect_response("**/v1/search*"):
        press(page.locator(among, has_text=camera), verb)
    expect(page.locator(".results")).to_have_attribute("aria-busy", "false")


def confirmed(page, *cameras):
    expect(page.locator(".followed .card strong")).to_have_text([*cameras])


def offered(page):
    expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
    return sorted(page.locator(".candidate strong").all_inner_texts())


def test_marks_outlast_a_filter_back_and_a_reload(page, passes):
    go(page, "search", since="2020-01-01T00:00:00Z")
    choose(page, picture(1, 0, 9))
    judge(page, "lift", "Not them")
    page.get_by_title("Drop this filter").click()
    expect(page.locator(".scope")).to_contain_text("all 5 sightings")
    assert offered(page) == ["door", "hall", "stairs", "yard"]
    for camera in ("door", "hall"):
        judge(page, camera, "This is them")
    page.go_back()
    expect(page.get_by_title("Drop this filter")).to_be_visible()
    confirmed(page, "door", "hall")

    page.reload()
    expect(page.locator(".probe")).to_contain_text("The picture was not kept")
    assert offered(page) == ["stairs", "yard"]
    mark(page, "z")
    confirmed(page, "door")
    choose(page, picture(1, 0, 9))
    expect(page.get_by_label("Taken by")).to_be_visible()
    mark(page, "z")
    assert offered(page) == ["door", "hall", "stairs", "yard"]
    mark(page, "z")
    assert "lift" in offered(page)
    assert (answers(passes), names(passes)) == ([], [None] * 5)


def test_confirmed_tracks_are_renamed_rejected_and_deleted(page, passes):
    go(page, "search")
    choose(page, picture(1, 0, 9))
    judge(page, "lift", "This is them")
    judge(page, "lift", "Not them", ".confirmed")
    assert names(passes) == [None] * 5
    for camera in ("door", "stairs", "hall", "yard"):
        judge(page, camera, "This is them")
    page.locator(".followed .card").nth(1).click()
    press(page.get_by_role("dialog"), "Rename")
    submit(page, "Rename", name="ann")
    expect(page.locator(".followed").get_by_role("link")).to_have_text("ann")

    for camera in ("stairs", "door"):
        judge(page, camera, "Not them", ".confirmed")
    assert (offered(page), names(passes)) == ([], [None, "ann", "ann", None, None])
    mark(page, "z")
    assert names(passes) == ["ann", "ann", "ann", None, None]

    for left in (["hall", "yard"], ["yard"]):
        page.locator(".followed .card").first.click()
        press(page, "Delete")
        submit(page, "Delete")
        confirmed(page, *left)
        assert offered(page) == []
    page.reload()
    confirmed(page, "yard")


def test_a_search_from_a_sighting_obeys_old_answers_and_outlasts_that_sighting(page, passes):
    door, hall = (one["id"] for one in listed(passes)[:2])
    passes.post("/v1/review/answers", json={"a": hall, "b": door, "same": False})
    go(page, "search", sighting=door)
    assert offered(page) == ["lift", "stairs", "yard"]
    judge(page, "yard", "This is them")
    mark(page, "z")
    assert answers(passes) == [False]

    judge(page, "yard", "This is them")
    page.locator(".followed .card").first.click()
    press(page, "Delete")
    submit(page, "Delete")
    closed(page)
    for act in (lambda: None, page.reload):
        act()
        expect(page.locator(".probe")).to_contain_text("has been deleted")
        confirmed(page, "yard")
        assert offered(page) == ["lift", "stairs"]


def test_the_keys_and_the_box_do_what_they_seem_to(page, passes):
    go(page, "search")
    choose(page, FRAME)
    drag_box(page, (0.25, 0.01), (0.5, 0.99))
    taken_by = page.get_by_label("Taken by")
    with page.expect_response("**/v1/search*"):
        taken_by.press("ArrowDown")
    mark(page, "y")
    expect(taken_by).to_have_value("door")
    expect(page.locator(".confirmed")).to_have_count(1)

    second = page.locator(".candidate .card").nth(1)
    second.focus()
    mark(page, "n")
    expect(second).to_be_focused()

    page.locator(".boxer").press("ArrowRight")
    mark(page, "Enter")
    expect(page.locator(".confirmed")).to_have_count(1)
    drag_box(page, (0.99, 0.99), (0.76, 0.01))
    expect(page.locator(".candidate")).to_have_count(5)
    page.go_back()
    expect(page.locator(".followed")).to_contain_text("1 ruled out")
