"""A deletion, naming, answer or upload does what the user saw and meant, and no more."""

import numpy as np
from playwright.sync_api import expect

from tests.app.calls import encode, enrol, kept_crop, listed, picture, post
from tests.app.console.acts import (
    DAY,
    FRAME,
    START,
    choose,
    closed,
    drag_box,
    go,
    names,
    press,
    set_time,
    strike,
    submit,
)

UPLOADS = "**/v1/cameras/*/sightings*"


def crops(count, first):
    """Each test has pictures of its own, since deleted ones cannot be uploaded again."""
    return [picture(first + number) for number in range(count)]


def begin_upload(page, *files):
    go(page, "gallery")
    press(page, "Upload")
    choose(page, *files)


def test_time_and_name_filters_apply_as_they_are_shown(page, api):
    for day in range(3):
        enrol(api, [picture(day)], captured_at=START + day * DAY, track=f"day-{day}")
    cards, delete = page.locator(".card"), page.get_by_role("button", name="Delete these")
    go(page, "gallery", camera="door")
    expect(delete).to_be_visible()
    page.get_by_label("From date").press("1")
    expect(page.get_by_role("alert")).to_contain_text("Finish the date in “From”")
    expect(delete).to_have_count(0)
    page.keyboard.press("Backspace")
    expect(cards).to_have_count(3)
    set_time(page, "Until", "", "10:00")
    expect(page.get_by_role("alert")).to_contain_text("Finish the date in “Until”")
    set_time(page, "Until", "2027-01-02")
    expect(cards).to_have_count(2)
    set_time(page, "From", "2027-01-05")
    expect(page.get_by_role("alert")).to_contain_text("“From” must come before “Until”")
    set_time(page, "From", "2027-01-02")
    page.reload()
    expect(page.get_by_label("Until date")).to_have_value("2027-01-02")
    delete.click()
    submit(page, "Delete")
    closed(page)
    assert [one["track"] for one in listed(api)] == ["day-0", "day-2"]
    expect(page.get_by_text("Nothing passes these filters")).to_be_visible()

    go(page, "gallery", track="day-0")
    expect(cards).to_have_count(1)
    page.get_by_label("Track", exact=True).fill("")
    expect(cards).to_have_count(2)


def test_a_deletion_takes_only_the_tracks_that_were_counted(page, api):
    (old,) = enrol(api, [picture(0)], "yard")
    enrol(api, [picture(1)], person="ann")
    go(page, "gallery", camera="door")
    press(page, "Delete these")
    expect(page.get_by_role("dialog")).to_contain_text("Delete 1 sighting?")
    enrol(api, [picture(2)] * 4, person="ann", track="late")
    submit(page, "Delete")
    expect(page.locator(".toast")).to_contain_text("Kept 4 sightings")

    go(page, "person", name="ann")
    press(page, "Erase")
    expect(page.get_by_role("dialog")).to_contain_text("Erase 4 sightings?")
    api.patch(f"/v1/sightings/{old['id']}", json={"person": "ann"})
    submit(page, "Erase")
    expect(page.get_by_role("alert")).to_contain_text("nothing was deleted")
    press(page, "Cancel")
    page.locator(".card", has_text="door").click()
    press(page, "Delete")
    page.get_by_label("Delete all 4 sightings").check()
    enrol(api, [picture(3)], person="ann", track="late")
    submit(page, "Delete")
    expect(page.locator(".toast")).to_contain_text("Deleted 4 sightings, and 1 that joined")
    assert [one["camera"] for one in listed(api)] == ["yard"]


def test_an_erasure_takes_the_tracks_that_it_showed_and_says_how_many(page, api):
    older, first, second = (
        enrol(api, crops(2, 2 * number), camera, track=f"erased-{number}", person=person)[0]
        for number, (camera, person) in enumerate([("yard", ""), ("door", "ann"), ("hall", "ann")])
    )

    def name(sighting, person):
        where = {"track_id": sighting["track_id"]}
        api.patch("/v1/sightings", params=where, json={"person": person}).raise_for_status()

    dialog = page.get_by_role("dialog")
    go(page, "person", name="ann")
    press(page, "Erase")
    expect(dialog).to_contain_text("Erase 4 sightings?")
    name(first, None)
    name(older, "ann")
    submit(page, "Erase")
    expect(dialog.get_by_role("alert")).to_contain_text("nothing was deleted")
    expect(dialog.get_by_title("yard")).to_be_visible()
    expect(dialog.get_by_role("button", name="Erase")).to_be_focused()
    name(second, None)
    submit(page, "Erase")
    expect(dialog).to_contain_text("Erase 2 sightings?")
    assert len(listed(api)) == 6
    submit(page, "Erase")
    expect(page.locator(".toast")).to_have_text("Deleted 2 sightings.")
    assert [one["camera"] for one in listed(api)] == ["door", "door", "hall", "hall"]


def test_a_deletion_warns_of_watches_and_offers_those_that_hold_a_picture(page, site):
    def watch(*images, **fields):
        return post(site, "/v1/watches", images, **fields).raise_for_status().json()["id"]

    def notes():
        return [one["note"] for one in site.get("/v1/watches").json()["watches"]]

    watch(sighting=listed(site)[-1]["id"], note="track")
    for note in ("theirs", "a twin's"):
        watch(picture(1), note=note)
    dialog = page.locator("dialog:has(form)")
    go(page, "gallery")
    page.locator(".card").first.click()
    press(page, "Delete")
    page.get_by_label("Delete all 2 sightings").check()
    expect(dialog).to_contain_text("This ends 1 watch, and deletes the alerts.")
    press(page, "Cancel")

    go(page, "person", name="visitor-2")
    press(page, "Erase")
    expect(dialog.locator(".affected img")).to_have_count(2)
    dialog.get_by_label("theirs").check()
    submit(page, "Erase")
    expect(page.locator(".toast")).to_have_text("Deleted 4 sightings. Erased 1 picture watch.")
    assert notes() == ["track", "a twin's"]

    go(page, "alerts")
    press(page.locator(".watch", has_text="twin"), "End")
    page.get_by_label("Delete it too").check()
    submit(page, "End watch")
    expect(page.locator(".watch")).to_have_count(1)
    assert notes() == ["track"]


def test_naming_a_track_of_a_made_up_person_names_them_all(page, api):
    a, b = (enrol(api, [picture(1)], camera)[0]["id"] for camera in ("door", "yard"))
    api.post("/v1/review/answers", json={"a": a, "b": b, "same": True})
    go(page, "gallery")
    for name, expected in {"ann": ["ann", "ann"], "bob": ["bob", "ann"]}.items():
        page.locator(".card").first.click()
        press(page, "Name")
        submit(page, "Save", person=name)
        expect(page.locator(".card .tag")).to_have_text(expected)
        expect(page.locator(".card").first).to_be_focused()


def test_a_persons_page_leaves_anothers_part_of_a_track(page, api):
    enrol(api, crops(4, 0), person=["ann", "ann", "bob", "bob"], track="shared")
    go(page, "gallery")
    page.locator(".card").click()
    press(page, "Name")
    expect(page.get_by_label("including those named bob")).not_to_be_checked()

    go(page, "person", name="ann")
    page.locator(".card").click()
    press(page, "Name")
    submit(page, "Save", person="cy")
    closed(page)
    assert names(api) == ["cy", "cy", "bob", "bob"]
    go(page, "person", name="cy")
    page.locator(".card").click()
    press(page, "Delete")
    page.get_by_label("Delete all 2 sightings").check()
    submit(page, "Delete")
    closed(page)
    assert names(api) == ["bob", "bob"]


def test_a_track_is_told_from_another_with_the_same_number(page, api):
    for day in (0, 8):
        enrol(api, crops(2, day), track="7", captured_at=START + day * DAY)
    go(page, "gallery")
    page.locator(".card").first.click()
    press(page, "Name")
    expect(page.get_by_label("Name all 2 sightings")).to_be_checked()
    enrol(api, crops(1, 10), track="7", captured_at=START + 8 * DAY)
    submit(page, "Save", person="ann")
    expect(page.locator(".card .tag")).to_have_text(["ann"])
    assert names(api) == [None, None, "ann", "ann", "ann"]


def test_review_answers_and_undoes_only_what_was_seen(page, api):
    for person in range(3):
        for camera, name in enumerate(["door", "yard"]):
            enrol(api, [picture(person, camera)], name, track=f"review-{person}")
    answers = []
    page.on("request", lambda sent: "review/answers" in sent.url and answers.append(sent.method))
    go(page, "review")
    same = page.get_by_role("button", name="Same person")
    expect(same).to_be_enabled()
    # The second tap lands just as the next pair appears.
    same.evaluate("""(button) => new Promise((done) => {
        const shown = document.querySelector(".question");
        const watcher = new MutationObserver(() => {
            watcher.disconnect();
            setTimeout(() => done(button.click()));
        });
        watcher.observe(shown, { childList: true });
        button.click();
    })""")
    strike(page, "s")
    strike(page, "z")
    expect(page.locator(".toast")).to_have_text("Undone")
    assert [one for one in answers if one != "GET"] == ["POST"]

    (given,) = set(names(api)) - {None}
    api.patch(f"/v1/persons/{given}", json={"name": "Ann"})
    strike(page, "z")
    expect(page.locator(".answer")).to_have_count(0)
    assert names(api).count("Ann") == 1


def test_an_upload_leaves_out_what_is_no_picture_and_stores_nothing_twice(page, api):
    def lose_reply(route):
        route.fetch()
        route.abort()

    pictures = crops(20, 100)
    gif = encode(np.zeros((20, 8, 3), np.uint8), "GIF")  # Only the server refuses this.
    page.route(UPLOADS, lose_reply, times=1)
    begin_upload(page, *pictures[:18], b"notes", gif, *pictures[18:])
    submit(page, "Upload", camera="door")
    expect(page.locator(".cause")).to_contain_text("cannot be reached")
    submit(page, "Upload")
    report = page.get_by_role("dialog", name="Stored 20 of 22 files")
    expect(report.get_by_role("alert")).to_have_count(2)
    press(report, "OK")

    page.reload()
    begin_upload(page, *pictures[:2])
    submit(page, "Upload", camera="door", person="ann")
    expect(page.get_by_role("alert").first).to_contain_text("keeps its name")
    assert names(api) == [None] * 20


def test_an_upload_adds_up_choices_and_tells_what_became_of_them(page, api):
    (erased,) = enrol(api, crops(1, 400), track="barred")
    api.delete(f"/v1/sightings/{erased['id']}").raise_for_status()
    begin_upload(page, *crops(1, 401))
    choose(page, *crops(2, 402))
    expect(page.locator(".chosen")).to_contain_text("3 pictures")
    submit(page, "Upload", camera="door", track="barred")
    expect(page.locator(".cause")).to_contain_text("its name is barred")
    submit(page, "Upload")
    expect(page.locator(".toast")).to_have_text("Stored 3 pictures")
    assert [one["track"] for one in listed(api)] == ["barred-2"] * 3

    begin_upload(page, *crops(2, 403))
    submit(page, "Upload", camera="door")
    expect(page.get_by_role("dialog", name="Stored 1 of 2")).to_contain_text("was there already")
    press(page, "OK")

    api.put("/v1/retention", json={"days": 30}).raise_for_status()
    begin_upload(page, *crops(1, 405))
    submit(page, "Upload", camera="door", time="2001-01-01T09:00")
    expect(page.get_by_role("dialog", name="Stored 1 of 1")).to_contain_text("Retention will")


def test_a_box_that_was_moved_by_keyboard_is_the_one_that_is_stored(page, api):
    begin_upload(page, FRAME)
    drag_box(page, (0.25, 0.25), (0.5, 0.75))
    page.keyboard.press("Shift+ArrowRight")
    press(page, "Done")
    expect(page.locator(".tray button")).to_be_focused()
    submit(page, "Upload", camera="keyboard")
    closed(page)
    assert [kept_crop(api, one).size for one in listed(api)] == [(69, 64)]


def test_an_upload_outlasts_a_stray_click_and_owns_up_when_stopped(page, api):
    held = []
    page.route(UPLOADS, lambda route: held.append(route), times=1)
    begin_upload(page, *crops(17, 200))
    with page.expect_request(UPLOADS):
        submit(page, "Upload", camera="door")
    page.mouse.click(2, 300)
    press(page, "Cancel")
    closed(page)
    held[0].continue_()
    expect(page.get_by_role("dialog", name="Stored 16 of 17 files")).to_contain_text("stopped")


def test_a_frame_is_stored_only_by_its_box_and_a_mistake_can_be_put_right(page, api):
    for mistake in (True, False):
        begin_upload(page, picture(300), FRAME)
        submit(page, "Upload", camera="porch")
        expect(page.locator(".cause")).to_contain_text("Mark the person")
        assert not listed(api)
        drag_box(page, (0.25, 0.25), (0.5, 0.75))
        submit(page, "Upload")
        closed(page)
        assert [kept_crop(api, one).size for one in listed(api)] == [(64, 128), (64, 64)]
        go(page, "gallery", camera="porch")
        press(page, "Delete these")
        page.get_by_label("Added by mistake").set_checked(mistake)
        submit(page, "Delete")
        expect(page.get_by_text("The gallery is empty")).to_be_visible()
    begin_upload(page, picture(300))
    submit(page, "Upload", camera="porch")
    expect(page.get_by_role("alert")).to_contain_text("cannot return")
