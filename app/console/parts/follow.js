// Following one person from a search: the tracks that are confirmed so far, and the buttons and
// keys that mark them.

import { link } from "../lib/address.js";
import { can, get } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, period } from "../lib/format.js";
import { trackCard } from "./cards.js";
import { askToRename } from "./naming.js";
import { button } from "./controls.js";
import { exportButton, reportButton } from "./downloads.js";
import { complain, toast } from "./notices.js";
import { pictureFields } from "./pictures.js";
import { openSighting } from "./sighting.js";
import { inTime, timeline } from "./timeline.js";

const MOST_TRACKS = 500;
const MOST_ANSWERS = 1000;
const TYPING_MS = 1000;

/**
 * The probe has an enrolled `sighting` or `pictures`, or neither if it has been lost.
 * `rerun` gives up any search in progress, and resolves when it has searched again.
 */
export function follower(probe, marks, rerun, signal) {
  const panel = h("section.panel.followed", { ariaLabel: "Confirmed so far" });
  let shown, acting;

  /** Draw what is confirmed, and resolve to whether that has changed. */
  async function load(request) {
    await acting;
    const anchor = await marks.findAnchor(request);
    const { id, person, track_id } = anchor ?? {};
    const own = { ...(person ? { person } : { track_id }), order: "newest", limit: MOST_TRACKS };
    const about = { sighting: id, order: "newest", limit: MOST_ANSWERS };
    const [{ tracks }, { answers }] = await Promise.all([
      anchor ? get("tracks", own, request) : { tracks: [] },
      anchor && can("admin") ? get("review/answers", about, request) : { answers: [] },
    ]);
    marks.keepTo(answers);
    const rejected = answers.filter(({ same }) => !same).length + marks.waiting.length;
    const state = JSON.stringify([tracks, rejected, marks.all.length]);
    if (state === shown) return false;
    shown = state;
    fill(panel, marks.begun && summary(person, inTime(tracks), rejected));
    return true;
  }

  function summary(person, tracks, rejected) {
    const open = (track) => openSighting(track.cover, { only: person, confirmed: true });
    const began = ({ sighting, pictures } = probe) =>
      pictures ? pictureFields(pictures) : { sighting: sighting?.id };
    const name = person && h("a", { href: link("person", { name: person }) }, named(person));
    const detail = [
      tracks.length > 0 && period(tracks[0].first_seen, tracks.at(-1).last_seen),
      rejected > 0 && `${rejected} ruled out`,
    ];
    const title = tracks.length
      ? `Confirmed: ${counted(tracks.length, "track")}`
      : "Nobody confirmed yet";
    const actions = h(
      "div.actions",
      marks.all.length > 0 && button("Undo", () => act(undo), { key: "Z", symbol: "undo" }),
      person &&
        can("admin") && [
          button("Rename", () => askToRename(person), { symbol: "edit" }),
          exportButton({ person }),
        ],
      person && reportButton(() => ({ person, ...began() }), "primary"),
    );
    const isProbe = (track) => track.id === probe.sighting?.track_id;
    function confirmed(track) {
      const others = tracks.filter((one) => one !== track);
      const part = () => marks.part(track, others.find(isProbe) ?? others[0]);
      return h(
        "div.confirmed",
        trackCard(track, () => open(track)),
        can("admin") && !isProbe(track) && h("div.marks", markButton("Not them", part)),
      );
    }
    return [
      h(
        "header",
        h(
          "div",
          h("h2", title),
          h("small", name && [name, " · "], detail.filter(Boolean).join(" · ")),
        ),
        actions,
      ),
      tracks.length > 0 &&
        h("div.route", h("div.passes", tracks.map(confirmed)), timeline(tracks, open)),
    ];
  }

  /** The candidates move after each mark, so none counts until they have. */
  async function act(action) {
    if (acting) return;
    acting = action().catch(complain);
    await Promise.all([acting, rerun()]);
    acting = null;
  }

  async function undo() {
    await marks.undo();
    toast("Undone");
  }

  /** The second half of a double click would land on the next card. */
  function markButton(text, action, key) {
    const press = ({ detail }) => detail < 2 && act(action);
    return Object.assign(button(text, press), { ariaKeyShortcuts: key });
  }

  function buttons(candidate) {
    const one = (text, same, key) => markButton(text, () => marks.add(candidate, same, probe), key);
    return (
      can("admin") && h("div.marks", one("This is them", true, "Y"), one("Not them", false, "N"))
    );
  }

  /** Y and N are about the candidate that has the focus, or else the first. */
  function onKey(key, target) {
    const place = key === "Z" ? panel : (target.closest(".candidate") ?? document);
    place.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
  }

  /** The answer's closest, less the rejections that wait. Its verdict was about its first match. */
  function sift(answer, limit) {
    const out = ({ track_id, person }) =>
      marks.waiting.some((one) => one.track_id === track_id || (person && one.person === person));
    const left = (matches) => matches.filter((match) => !out(match.sighting));
    const kept = (matches) =>
      left(matches)
        .slice(0, limit)
        .map((match, position) => ({ ...match, rank: position + 1 }));
    const { matches } = answer.fused;
    const overruled = answer.verdict === "match" && out(matches[0].sighting);
    const methods = Object.entries(answer.methods).map(([name, all]) => [name, kept(all)]);
    return {
      ...answer,
      more: answer.more || left(matches).length > limit,
      verdict: overruled ? "no_match" : answer.verdict,
      fused: { ...answer.fused, matches: kept(matches) },
      methods: Object.fromEntries(methods),
    };
  }

  shortcuts(["Y", "N", "Z"], onKey, signal);
  return { panel, load, buttons, sift };
}

/** A menu takes letters to pick a choice by its name, but only until the choice has been made. */
function shortcuts(keys, onKey, signal) {
  let [chosen, typedAt] = [null, -Infinity];
  const on = (type, handle) => addEventListener(type, handle, { signal });
  on("focusin", () => (chosen = null));
  for (const type of ["click", "change"])
    on(type, ({ target }) => (chosen = target.closest("select")));
  on("keydown", (event) => {
    const { target, key, timeStamp } = event;
    if (target.closest("dialog") || event.altKey || event.ctrlKey || event.metaKey) return;
    const isMenu = target.matches("select");
    const picking = isMenu && (target !== chosen || timeStamp - typedAt < TYPING_MS);
    if (keys.includes(key.toUpperCase()) && !picking) {
      event.preventDefault();
      if (!event.repeat) onKey(key.toUpperCase(), target);
    } else if (isMenu && key.length === 1) typedAt = timeStamp;
  });
}
