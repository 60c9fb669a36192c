// Person: where and when they were seen, and renaming, merging, splitting and erasing them.

import { link, replace } from "../lib/address.js";
import { call, can, get, latestOnly, path, unlessGone } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, day, number, period } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { whenChanged } from "../lib/live.js";
import { trackCard } from "../parts/cards.js";
import { button, heading, nameField, personNames } from "../parts/controls.js";
import { askToDelete } from "../parts/deletion.js";
import { ask } from "../parts/dialogs.js";
import { exportButton, reportButton } from "../parts/downloads.js";
import { askToRename, personField, rename } from "../parts/naming.js";
import { empty, taskButton, toast } from "../parts/notices.js";
import { openSighting } from "../parts/sighting.js";
import { inTime, timeline } from "../parts/timeline.js";
import { watchButton } from "../parts/watch.js";

const MOST_TRACKS = 500;

export async function person(params, signal) {
  const [name, after] = [params.get("name"), params.get("after")];
  const [page, nextSignal] = [h("div.person-page"), latestOnly(signal)];
  /** While the person is being split, the ids of the tracks that are chosen. */
  const splitting = { chosen: null };
  let shown, cover;

  async function show() {
    const request = nextSignal();
    const asked = { person: name, order: "newest", limit: MOST_TRACKS, after };
    const { tracks, next } = name ? await get("tracks", asked, request) : { tracks: [] };
    const summary = tracks.length > 0 && (await get(path`persons/${name}`, {}, request));
    if (!summary && cover) {
      const now = await get(`sightings/${cover}`, {}, request).catch(unlessGone);
      if (now?.person && now.person !== name) return replace("person", { name: now.person });
    }
    cover = summary.cover;
    const state = JSON.stringify([summary, tracks]);
    if (state !== shown) fill(page, content(summary, inTime(tracks), next, splitting));
    shown = state;
  }

  await show();
  whenChanged(show, signal);
  return page;
}

function content(
  { name, sightings, cameras, first_seen, last_seen, cover },
  tracks,
  next,
  splitting,
) {
  if (!tracks.length) {
    const advice = "They may have been renamed, merged or erased.";
    return empty(
      "persons",
      "Nobody has this name",
      advice,
      button("See all persons", link("persons")),
    );
  }
  const open = (track) => openSighting(track.cover, { only: name });
  const [appearances, tools] = [h("div.days"), h("div.actions")];

  function browse() {
    splitting.chosen = null;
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
    const chosen = (splitting.chosen ??= new Set());
    const picked = () => new Set(tracks.filter(({ id }) => chosen.has(id)));
    const go = button("Split off", () => askToSplit(name, picked(), browse), { kind: "primary" });
    go.disabled = !picked().size;
    showDays(appearances, tracks, (track) => {
      const element = trackCard(track, () => {
        if (!chosen.delete(track.id)) chosen.add(track.id);
        element.ariaPressed = String(chosen.has(track.id));
        go.disabled = !picked().size;
      });
      element.ariaPressed = String(chosen.has(track.id));
      return element;
    });
    fill(
      tools,
      h("span.muted", "Choose the tracks that show someone else."),
      button("Cancel", browse),
      go,
    );
  }

  if (splitting.chosen) chooseTracks();
  else browse();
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
        taskButton("Erase", () => askToErase(name), { kind: "danger", symbol: "trash" }),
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

function askToMerge(name) {
  const suggest = async (typed) => (await personNames(typed)).filter((other) => other !== name);
  const hint = "Every sighting of both will carry this name.";
  ask(["Merge ", named(name)], nameField("Into", { name: "into", required: true, suggest, hint }), {
    verb: "Merge",
    async submit({ into }) {
      const other = await get(path`persons/${into}`); // Or else a misspelling would rename.
      await rename(name, other.name, true);
    },
  });
}

function askToSplit(name, tracks, onSplit) {
  const title = `Split off ${counted(tracks.size, "track")}`;
  ask(title, personField("Who is it?"), {
    verb: "Split",
    async submit({ person: other }) {
      for (const track of tracks) {
        const params = { track_id: track.id, person: name };
        await call("PATCH", "sightings", { params, json: { person: other } });
        tracks.delete(track); // If a later one fails, trying again goes on from there.
      }
      toast(other.trim() ? ["Moved to ", named(other)] : "Split off, with no name");
      onSplit();
    },
  });
}

function askToErase(name) {
  const about = h(
    "p.muted",
    ["These are all that are named ", named(name), ". "],
    "Sightings of them that have no name stay, and “Find more” looks for those.",
  );
  return askToDelete(
    { person: name },
    { verb: "Erase", about, onDeleted: () => replace("persons") },
  );
}
