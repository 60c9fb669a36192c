// Person: where and when they were seen, and renaming, merging, splitting and erasing them.

import { link, refresh, replace } from "../lib/address.js";
import { call, can, get, path } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, day, number, period } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { trackCard } from "../parts/cards.js";
import { askToDeleteAll, change, personField } from "../parts/changes.js";
import { button, heading, nameField, personNames } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { exportButton, reportButton } from "../parts/downloads.js";
import { empty, toast } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { inTime, timeline } from "../parts/timeline.js";
import { watchButton } from "../parts/watch.js";

const MOST_TRACKS = 500;

export async function person(params, signal) {
  const [name, after] = [params.get("name"), params.get("after")];
  const asked = { person: name, order: "newest", limit: MOST_TRACKS, after };
  const { tracks: found, next } = name ? await get("tracks", asked, signal) : { tracks: [] };
  const tracks = inTime(found);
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
  const open = (track) => openSighting(track.cover, refresh, { only: name });
  const [appearances, tools] = [h("div.days"), h("div.actions")];

  function browse() {
    showDays(appearances, tracks, (track) => trackCard(track, () => open(track)));
    const more = link("search", { sighting: cover, follow: cover });
    fill(
      tools,
      button("Find more", more, { symbol: "search" }),
      can("admin") && [
        button("Split", chooseTracks, { symbol: "split" }),
        exportButton({ person: name }),
      ],
    );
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
      reportButton(() => ({ person: name }), "primary"),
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
