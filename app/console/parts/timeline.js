// A person's tracks on one axis of time, with a lane for each camera.

import { h, named } from "../lib/dom.js";
import { clock, date, exact } from "../lib/format.js";

const TICKS = 5;
const SHORTEST_MS = 10 * 60_000;
const DAY_MS = 24 * 60 * 60_000;

/** `tracks` are in order of time. */
export function timeline(tracks, onPick) {
  const first = Date.parse(tracks[0].first_seen);
  const last = Math.max(...tracks.map((track) => Date.parse(track.last_seen)));
  const length = Math.max(1.1 * (last - first), SHORTEST_MS);
  const start = (first + last - length) / 2;
  const share = (time) => (Date.parse(time) - start) / length;

  function mark(track) {
    const [from, to] = [share(track.first_seen), share(track.last_seen)];
    const title = `${track.camera}, ${exact(track.first_seen)}`;
    const style = { left: `${100 * from}%`, width: `${100 * (to - from)}%` };
    return h("button.mark", { type: "button", title, style, onclick: () => onPick(track) });
  }

  function tick(_, position) {
    const time = start + (length * (position + 0.5)) / TICKS;
    return h("small", length < TICKS * DAY_MS && h("span", clock(time)), h("span", date(time)));
  }

  const lanes = [...Map.groupBy(tracks, (track) => track.camera)];
  return h(
    "div.timeline",
    { role: "group", ariaLabel: "Timeline" },
    lanes.map(([camera, own]) => [h("strong", named(camera)), h("div.lane", own.map(mark))]),
    h("div.axis", Array.from({ length: TICKS }, tick)),
  );
}
