// Cards, each a picture with where and when it was taken, and long lists of them.

import { crop } from "../lib/crops.js";
import { fill, h, named, patch } from "../lib/dom.js";
import { date, seconds } from "../lib/format.js";
import { button } from "./controls.js";
import { failure, loading } from "./notices.js";

const SHOWN_AT_MOST = 1000; // One request can read them all again.

/** `badge` goes in the picture's top corner. */
export function card({ id, camera, person, captured_at: time }, onclick, badge) {
  return h(
    "button.card",
    { type: "button", onclick },
    h(
      "span.picture",
      crop(id),
      badge && h("span.badge", badge),
      person && h("span.tag", named(person)),
    ),
    h("strong", named(camera)),
    h("small", date(time)),
    h("small", seconds(time)),
  );
}

/** The sighting that stands for a track, as far as the track tells of it. */
export function coverOf({ id, cover, camera, person, first_seen }) {
  return { id: cover, track_id: id, camera, person, captured_at: first_seen };
}

/** A track's card, with its name only if that is asked for. */
export function trackCard(track, onclick, withName = false) {
  const person = withName && track.person;
  return card({ ...coverOf(track), person }, onclick, track.sightings > 1 && `×${track.sightings}`);
}

/**
 * A list that fetches its next page as its end nears the screen, and never grows past a bound.
 * `read(paging)` resolves to a page of the API, whose items are under `name`. `nothing()` stands
 * in for an empty list.
 *
 * `update()` reads again what is shown, and draws only the items that differ. It takes in new
 * sightings only `atTop()`, so that a user who has scrolled keeps their place.
 */
export function pager(list, { name, size, read, draw, nothing }, signal) {
  const end = h("div.end", loading());
  let [items, drawn, reading] = [[], new Map(), Promise.resolve()];
  let start, next, newest;
  const atTop = () => list.getBoundingClientRect().top >= 0;
  const inTurn = (work) => (reading = reading.then(work, work));

  async function load(kept, paging) {
    const page = await read(paging);
    if (signal.aborted) return;
    [items, next] = [[...kept, ...page[name]], page.next];
    if (!kept.length) newest = page.max_id;
    const keyed = items.map((item) => [JSON.stringify(item), item]);
    drawn = new Map(keyed.map(([key, item]) => [key, drawn.get(key) ?? draw(item)]));
    fill(list, [...drawn.values()]);
    nearEnd.disconnect();
    if (next === null) patch(end, !items.length && nothing());
    else if (items.length + size > SHOWN_AT_MOST) patch(end, button("Next page", turn));
    else {
      patch(end, loading());
      nearEnd.observe(end);
    }
  }

  function extend() {
    nearEnd.disconnect();
    inTurn(() => next !== null && load(items, { after: next, limit: size })).catch(
      (error) => signal.aborted || fill(end, failure(error, extend)),
    );
  }

  function turn() {
    [items, start] = [[], next];
    fill(list);
    fill(end, loading());
    extend();
  }

  function update() {
    return inTurn(() => {
      const limit = Math.max(items.length, size);
      return load([], { after: start, limit, max_id: atTop() ? null : newest });
    });
  }

  const nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && extend(), {
    rootMargin: "800px",
  });
  signal.addEventListener("abort", () => nearEnd.disconnect());
  extend();
  return { nodes: [list, end], update, atTop };
}
