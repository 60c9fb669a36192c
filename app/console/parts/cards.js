// Cards, each a picture with where and when it was taken, and long lists of them.

import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { date, seconds } from "../lib/format.js";
import { button } from "./controls.js";
import { failure, loading } from "./notices.js";

const SHOWN_AT_MOST = 1200;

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
 * `fetchPage(after)` resolves to `{items, next}`. `nothing()` stands in for an empty list.
 */
export function pager(list, fetchPage, nothing, signal) {
  const end = h("div.end");
  let after;

  async function extend() {
    nearEnd.disconnect();
    fill(end, loading());
    try {
      const { items, next } = await fetchPage(after);
      if (signal.aborted) return;
      list.append(...items);
      after = next;
      if (next === null) fill(end, !list.children.length && nothing());
      else if (list.children.length < SHOWN_AT_MOST) nearEnd.observe(end);
      else fill(end, button("Next page", turn));
    } catch (error) {
      if (!signal.aborted) fill(end, failure(error, extend));
    }
  }

  function turn() {
    fill(list);
    extend();
  }

  const nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && extend(), {
    rootMargin: "800px",
  });
  signal.addEventListener("abort", () => nearEnd.disconnect());
  extend();
  return [list, end];
}
