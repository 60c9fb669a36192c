// Person: where and when they were seen, and renaming, merging, splitting and erasing them.

import { link, refresh, replace } from "../lib/address.js";
import { call, can, get, path } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { clock, counted, date, day, exact, number, period } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { card, coverOf } from "../parts/cards.js";
import { askToDeleteAll, change, personField } from "../parts/changes.js";
import { button, heading, nameField, personNames } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { empty, toast } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { watchButton } from "../parts/watch.js";

const MOST_TRACKS = 500;
const MOST_TICKS = 6;
const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];

export async function person(params, signal) {
  const [name, after] = [params.get("name"), params.get("after")];
  const asked = { person: name, order: "newest", limit: MOST_TRACKS, after };
  const { tracks, next } = name ? await get("tracks", asked, signal) : { tracks: [] };
  if (!tracks.length) {
    const advice = "They may have been renamed, merged or erased.";
    return empty(
      "persons",
      "Nobody has this name",
      advice,
      button("See all persons", link("persons")),
    );
  }
  const { sightings, cameras, first_seen, last_seen, cover } = await get(
    path`persons/${name}`,
    {},
    signal,
  );
  tracks.sort((a, b) => Date.parse(a.first_seen) - Date.parse(b.first_seen));
  const open = (track) => openSighting(track.cover, refresh, { only: name });
  const [appearances, tools] = [h("div.days"), h("div.actions")];

  function browse() {
    showDays(appearances, tracks, (track) => trackCard(track, () => open(track)));
    const more = button("Find more", link("search", { sighting: cover }), { symbol: "search" });
    fill(tools, more, can("admin") && button("Split", chooseTracks, { symbol: "split" }));
  }

  function chooseTracks() {
    const chosen = new Set();
    const go = button("Split off", () => askToSplit(name, chosen), { kind: "primary" });
    go.disabled = true;
    showDays(appearances, tracks, (track) => {
      const element = trackCard(track, () => {
        if (!chosen.delete(track)) chosen.add(track);
        element.ariaPressed = String(chosen.has(track));
        go.disabled = !chosen.size;
      });
      element.ariaPressed = "false";
      return element;
    });
    fill(
      tools,
      h("span.muted", "Choose the tracks that show someone else."),
      button("Cancel", browse),
      go,
    );
  }

  browse();
  return [
    h("a.back", { href: link("persons") }, icon("back"), "Persons"),
    heading(
      named(name),
      `${counted(sightings, "sighting")} in ${counted(cameras.length, "camera")} · ${period(first_seen, last_seen)}`,
      watchButton({ person: name }),
      can("admin") && [
        button("Rename", () => askToRename(name), { symbol: "edit" }),
        button("Merge", () => askToMerge(name), { symbol: "merge" }),
        button("Erase", () => askToErase(name), { kind: "danger", symbol: "trash" }),
      ],
    ),
    h("section.panel", h("header", h("h2", "Timeline")), timeline(tracks, open)),
    h("section.panel", h("header", h("h2", counted(tracks.length, "track")), tools), appearances),
    next &&
      h(
        "div.end",
        button(
          `The ${number(MOST_TRACKS)} tracks before these`,
          link("person", { name, after: next }),
        ),
      ),
  ];
}

/** Tracks, which are in order of time, on one axis with a lane for each camera. */
function timeline(tracks, onPick) {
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
  const label = (time, position) => {
    const newDay = !position || date(time) !== date(ticks[position - 1]);
    return h(
      "small",
      at(time),
      step < DAY_MINUTES && h("span", clock(time)),
      newDay && h("span", date(time)),
    );
  };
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

function trackCard(track, onclick) {
  return card(
    { ...coverOf(track), person: null },
    onclick,
    track.sightings > 1 && `×${track.sightings}`,
  );
}

function showDays(place, tracks, cardFor) {
  const days = [...Map.groupBy(tracks, (track) => day(track.first_seen))].reverse();
  fill(
    place,
    days.map(([title, own]) => [h("h3", title), h("div.grid", own.map(cardFor))]),
  );
}

async function rename(name, json, message) {
  const renamed = await call("PATCH", path`persons/${name}`, { json });
  toast(message, named(renamed.name));
  replace("person", { name: renamed.name });
}

function askToRename(name) {
  ask(
    ["Rename ", named(name)],
    nameField("New name", { name: "name", value: name, required: true }),
    {
      verb: "Rename",
      submit: (values) => rename(name, values, "Renamed to "),
    },
  );
}

function askToMerge(name) {
  const suggest = async (typed) => (await personNames(typed)).filter((other) => other !== name);
  const hint = "Every sighting of both will carry this name.";
  ask(["Merge ", named(name)], nameField("Into", { name: "into", required: true, suggest, hint }), {
    verb: "Merge",
    async submit({ into }) {
      const other = await get(path`persons/${into}`); // Or else a misspelling would rename.
      await rename(name, { name: other.name, merge: true }, "Merged into ");
    },
  });
}

function askToSplit(name, tracks) {
  const title = `Split off ${counted(tracks.size, "track")}`;
  ask(title, personField("Who is it?"), {
    verb: "Split",
    async submit({ person: other }) {
      for (const track of tracks) {
        await change("PATCH", { track_id: track.id, person: name }, { person: other });
        tracks.delete(track); // If a later one fails, trying again goes on from there.
      }
      toast(other.trim() ? ["Moved to ", named(other)] : "Split off, with no name");
      refresh();
    },
  });
}

function askToErase(name) {
  const about = h(
    "p.muted",
    ["These are all that are named ", named(name), ". "],
    "Sightings of them that have no name stay, and “Find more” looks for those.",
  );
  askToDeleteAll({ person: name }, about, "Erase", () => replace("persons"));
}
