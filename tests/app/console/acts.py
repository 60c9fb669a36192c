"""What a user does in the console, and names that would break a careless page or address."""

from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import expect

from offline.datasets.drawn import draw_person
from tests.app.calls import encode, listed

PERSON = '<img src=x onerror="alert(1)">/../?a=1&b#%41'
CAMERA = "</option><script>alert(2)</script>"
TRACK = "<b>'t"
START = 1_798_761_600  # 09:00 on 1 January 2027, in the tests' time zone.
DAY = 86_400
FRAME = encode(np.hstack([draw_person(person, 0, 5) for person in range(4)]))


def names(api):
    return [one["person"] for one in listed(api)]


def answers(api):
    return [one["same"] for one in api.get("/v1/review/answers").json()["answers"]]


def go(page, name, /, **params):
    page.goto(f"/#/{name}?{urlencode(params)}")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def strike(page, key):
    """Press one of Review's keys, once it is offered."""
    expect(page.locator(f"[aria-keyshortcuts={key.upper()}]")).to_be_enabled()
    page.keyboard.press(key)


def mark(page, key):
    """Press one of a search's keys, and let the candidates settle before and after."""
    settled = page.locator(".results[aria-busy=false] .verdict")
    expect(settled).to_be_visible()
    with page.expect_response("**/v1/search*"):
        page.keyboard.press(key)
    expect(settled).to_be_visible()


def come_back(page):
    """Return to the tab, which spares the wait until it next asks what has changed."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def set_time(page, end, date, time=""):
    page.get_by_label(f"{end} date").fill(date)
    page.get_by_label(f"{end} time").fill(time)


def submit(page, verb, **fields):
    """Fill in the dialog that is on top, and confirm it."""
    dialog = page.locator("dialog:has(form)")
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    press(dialog, verb)


def closed(page):
    expect(page.get_by_role("dialog")).to_have_count(0)


def choose(page, *images):
    files = [{"name": "<u>.png", "mimeType": "image/png", "buffer": one} for one in images]
    page.locator("[type=file]").set_input_files(files)


def hand_over(page, how, *images):
    """Paste or drop pictures."""
    script = """([how, files]) => {
        const data = new DataTransfer();
        for (const bytes of files) data.items.add(new File([new Uint8Array(bytes)], "picture.png"));
        document.querySelector("main").dispatchEvent(how === "paste"
            ? new ClipboardEvent(how, { bubbles: true, clipboardData: data })
            : new DragEvent(how, { bubbles: true, dataTransfer: data }));
    }"""
    expect(page.locator(".invitation, .search")).to_be_visible()
    page.evaluate(script, [how, [list(one) for one in images]])


def drag_box(page, start, end):
    """Each corner is a share of the frame's width and of its height."""
    page.locator(".boxer").hover()
    frame = page.locator(".boxer").bounding_box()
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
        act()
