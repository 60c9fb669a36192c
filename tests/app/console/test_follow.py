"""From one picture to a report, on the demo's site."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from app.cli import demo_site
from tests.app.calls import encode, enrol, eventually, listed, picture
from tests.app.console.acts import choose, go, press, strike, submit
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
        followed.get_by_role("link").click()
        expect(page.get_by_role("button", name="Rename")).to_be_visible()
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
