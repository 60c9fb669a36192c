"""Open the console's main journeys once on a synthetic gallery: python -m benchmarks.console DIR

The gallery is kept in the folder for the next run, beside a screenshot of each step.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from playwright.sync_api import Page, expect, sync_playwright

from app.settings import Settings
from offline.datasets.drawn import draw_person
from tests.harness.calls import jpeg
from tests.harness.server import Server
from tests.harness.synthetic import SyntheticGallery

_PEOPLE, _PATIENCE_MS = 1000, 120_000


def main(folder: Path, sightings: int = 1_000_000, light: bool = True) -> None:
    """Print the seconds that each step takes. Any error in a page ends the run."""
    data = folder / "data"
    with _timed("Write the gallery"):
        crops = [draw_person(person) for person in range(min(_PEOPLE, sightings // 100))]
        SyntheticGallery(Settings(data=data, light=light), crops).grow(sightings)
    with Server(data) as server, sync_playwright() as playwright:
        print(f"{server.seconds_to_ready:8.2f}  Start the server")
        with _timed("Learn the site and link every day"):
            server.client.post("/v1/site/learn").raise_for_status()
            while server.client.get("/v1/site").json()["learning"]:
                time.sleep(0.5)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(base_url=server.url), list[object]()
        page.set_default_timeout(_PATIENCE_MS)
        expect.set_options(timeout=_PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("response", lambda reply: faults.extend([] if reply.ok else [reply.url]))
        start = time.perf_counter()
        for title in _journeys(page):
            print(f"{time.perf_counter() - start:8.2f}  {title}")
            page.screenshot(path=folder / f"{title}.png")
            if faults:
                raise SystemExit(f"{title}: {faults}")
            start = time.perf_counter()
        print(f"The server holds {server.megabytes():,.0f} MB.")


def _journeys(page: Page) -> Iterator[str]:
    """Yield each step's title once its result is on the screen."""
    for address, ready in {
        "status": ".bars",
        "gallery": ".card img",
        "persons": ".tile",
        "visits": ".chart",
        "visits?all=1": ".chart",
        "review": ".question",
        "search": ".drop",
    }.items():
        page.goto("about:blank")
        page.goto(f"/#/{address}")
        page.locator(ready).first.wait_for()
        if address.startswith("visits"):
            page.locator(".visit").first.wait_for()
        yield f"Open {address.replace('?all=1', ' of all time')}"
    probe = jpeg(draw_person(1, shot=1))
    page.locator("[type=file]").set_input_files(
        {"name": "probe.jpg", "mimeType": "image/jpeg", "buffer": probe}
    )
    page.locator(".candidate").first.wait_for()
    yield "Search by a picture"
    for verb in ("This is them", "Not them"):
        unnamed = page.locator(".candidate:not(:has(.tag))").first
        with page.expect_response("**/v1/search*"):
            unnamed.get_by_role("button", name=verb).click()
        expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
        yield verb
    with page.expect_download():
        page.get_by_role("button", name="Report").click()
    yield "Report"
    page.goto("/#/person?name=person-1")
    page.get_by_role("button", name="Rename").wait_for()
    yield "Open a person"


@contextmanager
def _timed(title: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{time.perf_counter() - start:8.2f}  {title}")


if __name__ == "__main__":
    typer.run(main)
