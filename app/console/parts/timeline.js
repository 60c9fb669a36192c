// Where someone was, across cameras and time.

import { h, named } from "../lib/dom.js";
import { clock, date, exact } from "../lib/format.js";

const MOST_TICKS = 6;
const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];

export function inTime(tracks) {
  return tracks.toSorted((a, b) => Date.parse(a.first_seen) - Date.parse(b.first_seen));
}

/** Tracks, which are in order of time, on one axis with a lane for each camera. */
export function timeline(tracks, onPick) {
  const first = Date.parse(tracks[0].first_seen);
  const last = Math.max(...tracks.map((track) => Date.parse(track.last_seen)));
  const length = Math.max(1.1 * (last - first), 4 * MINUTE_MS);
  const start = (first + last - length) / 2;
  const percent = (span) => `${(100 * span) / length}%`;

  function mark(track) {
    const [from, to] = [track.first_seen, track.last_seen].map(Date.parse);
    const title = `${track.camera}, ${exact(from)}`;
    const style = { left: percent((from + to) / 2 - start), width: percent(to - from) };
    return h("button.mark", { type: "button", title, style, onclick: () => onPick(track) });
  }

  // Ticks fall on round times by the local clock, so that their labels are exact.
  const least = length / MINUTE_MS / MOST_TICKS;
  const step =
    TICK_MINUTES.find((one) => one >= least) ?? DAY_MINUTES * Math.ceil(least / DAY_MINUTES);
  const ticks = [];
  for (let minutes = 0, time = 0; time < start + length; minutes += step) {
    time = new Date(start).setHours(0, minutes, 0, 0);
    if (time > start && time < start + length) ticks.push(time);
  }
  const at = (time) => ({ style: { left: percent(time - start) } });
  // A narrow axis shows every other label, so over several days each must have its date.
  const oneDay = date(start) === date(start + length);
  const label = (time, position) =>
    h(
      "small",
      at(time),
      step < DAY_MINUTES && h("span", clock(time)),
      (!position || !oneDay) && h("span", date(time)),
    );
  const lane = ([camera, own]) => [
    h("strong", named(camera)),
    h(
      "div.lane",
      ticks.map((time) => h("span.tick", at(time))),
      own.map(mark),
    ),
  ];
  return h(
    "div.timeline",
    { role: "group", ariaLabel: "Timeline" },
    [...Map.groupBy(tracks, (track) => track.camera)].map(lane),
    h("div.axis", ticks.map(label)),
  );
}
