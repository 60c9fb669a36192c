// A picture with where and when it was taken.

import { crop } from "../lib/crops.js";
import { h, named } from "../lib/dom.js";
import { brief } from "../lib/format.js";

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
    h("small", brief(time)),
  );
}

/** The sighting that stands for a track, as far as the track tells of it. */
export function coverOf({ cover, camera, track, person, first_seen }) {
  return { id: cover, camera, track, person, captured_at: first_seen };
}
