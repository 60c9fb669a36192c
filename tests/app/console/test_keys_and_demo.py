import re
import sys
from contextlib import closing

from playwright.sync_api import expect

from app.limits import Scope
from app.settings import Settings
from app.store import keys
from app.store.opening import open_database
from tests.app.calls import enrol, picture
from tests.app.clients.processes import Daemon
from tests.app.console.acts import choose, drag_box, go, mark, press, submit
from tests.harness.server import Server


class Demo(Daemon):
    def stop(self):
        self._process.terminate()
        self._process.wait()


def sign_in(page, secret):
    page.get_by_label("API key").fill(secret)
    page.keyboard.press("Enter")


def test_a_key_is_asked_for_and_decides_what_is_offered(visit, tmp_path, tiny_bundle):
    data = tmp_path / "data"
    with (
        Server(data, bundle=tiny_bundle) as server,
        closing(open_database(Settings(data=data))) as database,
        visit(server.url) as page,
    ):
        enrol(server.client, [picture(1)])
        with database.write() as connection:
            secrets = {scope: keys.create(connection, f"<b>{scope}", [scope]) for scope in Scope}
        page.clock.install()
        go(page, "gallery")
        sign_in(page, "resight_wrong")
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        sign_in(page, secrets["search"])
        page.locator(".card:has(img)").click()
        expect(page.get_by_role("link", name="Search from this")).to_be_visible()
        expect(page.get_by_role("button", name=re.compile("Delete|Upload"))).to_have_count(0)
        expect(page.locator("nav a")).to_have_text(
            ["Search", "Gallery", "Visits", "Persons", "Alerts", "Status"]
        )
        go(page, "review")
        expect(page.get_by_text("This key cannot do that")).to_be_visible()

        press(page, "Sign out")
        sign_in(page, secrets["enrol"])
        expect(page.locator("nav a")).to_have_text(["Upload", "Status"])
        press(page, "Upload")
        choose(page, picture(3))
        submit(page, "Upload", camera="yard", person="ann")
        expect(page.locator(".toast")).to_have_text("Stored 1 picture")

        press(page, "Sign out")
        sign_in(page, secrets["admin"])
        expect(page.locator(".account")).to_contain_text("<b>admin")
        go(page, "gallery")
        expect(page.get_by_role("button", name="Upload")).to_be_visible()
        go(page, "search", sighting=1)
        page.get_by_role("link", name="New search").click()
        choose(page, picture(2))
        expect(page.locator(".fused .card img")).to_have_count(2)
        with database.write() as connection:
            keys.revoke(connection, "<b>admin")
        page.clock.fast_forward("00:10")  # Nobody touches the tab.
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        assert page.evaluate("sessionStorage.length + localStorage.length") == 0

        searches = []
        page.on("request", lambda sent: "v1/search" in sent.url and searches.append(sent))
        sign_in(page, secrets["search"])
        for _ in range(3):  # Nor does Back lead to what the last user looked at.
            expect(page.locator(".invitation")).to_be_visible()
            page.go_back()
        expect(page.locator(".invitation")).to_be_visible()
        assert not searches

        policy = server.client.get("/").headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


def test_the_demo_gives_verdicts_and_leaves_nothing_behind(visit, tmp_path):
    log, scratch, real = tmp_path / "log", tmp_path / "scratch", tmp_path / "real.db"
    scratch.mkdir()
    variables = {"TMPDIR": str(scratch), "RESIGHT_DATABASE": f"sqlite:///{real}"}
    command = [sys.executable, "-m", "app.cli", "demo"]
    with Demo(command, log, lambda demo: demo.said("Ctrl+C"), **variables):
        with visit(re.search(r"http://\S+", log.read_text())[0]) as page:
            go(page, "search")
            press(page, "A stranger")
            expect(page.locator(".verdict h2")).to_have_text("No match stands out")
            page.go_back()
            press(page, "A visitor")
            for _ in range(2):
                mark(page, "y")
            expect(page.locator(".followed").get_by_role("link")).to_have_text("visitor-2")
            expect(page.get_by_role("alert")).to_have_count(0)
            page.go_back()
            press(page, "A whole frame")
            drag_box(page, (0.06, 0.13), (0.27, 0.9))
            expect(page.locator(".verdict h2")).to_contain_text("Likely also at")
            expect(page.locator(".fused .chance").first).to_contain_text("%")
            page.get_by_text("What each method found").click()
            methods = page.locator(".strip").count()
            page.locator(".fused .card", has_text="visitor-3").first.hover()
            expect(page.locator(".card.linked")).to_have_count(1 + methods)
            page.get_by_text("Ranking").click()
            page.get_by_role("checkbox", name="Colour and texture").uncheck()
            expect(page.locator(".strip")).to_have_count(methods - 1)
        assert list(scratch.glob("resight-demo-*"))
    assert not list(scratch.glob("resight-demo-*"))
    assert not real.exists()
