// Following one person from a search. Each mark is an answer on the server, so the address needs
// only `follow`: a sighting whose person is all that has been confirmed.

import { link } from "../lib/address.js";
import { call, can, get } from "../lib/api.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, period } from "../lib/format.js";
import { sendAnswer } from "./answers.js";
import { trackCard } from "./cards.js";
import { button } from "./controls.js";
import { exportButton, reportButton } from "./downloads.js";
import { complain, toast } from "./notices.js";
import { pictureFields } from "./pictures.js";
import { openSighting } from "./sighting.js";
import { inTime, timeline } from "./timeline.js";

const MOST_TRACKS = 500;
const MOST_ANSWERS = 200;

/** The probe is an enrolled `sighting`, or `pictures`. `rerun` searches again, and may be awaited. */
export function follower({ sighting, pictures }, asked, rerun, signal) {
  const panel = h("section.panel.followed", { ariaLabel: "Confirmed so far" });
  /** This page's marks, for undoing. One with no `id` awaits a first confirmed track. */
  const marks = [];
  let [rejected, busy] = [[], false];

  /** Draw what is confirmed, and resolve to the fields of a search from all of it, if any. */
  async function load(request) {
    const anchor = asked.follow && (await get(`sightings/${asked.follow}`, {}, request));
    const { person, track_id } = anchor || {};
    const about = { sighting: asked.follow, order: "newest", limit: MOST_ANSWERS };
    const own = { ...(person ? { person } : { track_id }), order: "newest", limit: MOST_TRACKS };
    const [{ tracks }, { answers }] = await Promise.all([
      anchor ? get("tracks", own, request) : { tracks: [] },
      anchor && can("admin") ? get("review/answers", about, request) : { answers: [] },
    ]);
    rejected = [
      ...answers.filter(({ same }) => !same).flatMap(({ a, b }) => [a[0], b[0]]),
      ...marks.filter(({ id }) => !id).map(({ candidate }) => candidate),
    ].filter((one) => one.track_id !== track_id && !(person && one.person === person));
    fill(panel, (anchor || marks.length > 0) && summary(person, inTime(tracks)));
    return anchor && { sighting: asked.follow, probe: "person" };
  }

  function summary(person, tracks) {
    const open = (track) => openSighting(track.cover, rerun, { only: person });
    const probe = () => (pictures ? pictureFields(pictures) : { sighting: sighting.id });
    const name = person && h("a", { href: link("person", { name: person }) }, named(person));
    const detail = [
      tracks.length > 0 && period(tracks[0].first_seen, tracks.at(-1).last_seen),
      rejected.length > 0 && `${rejected.length} ruled out`,
    ];
    const title = tracks.length
      ? `Confirmed: ${counted(tracks.length, "track")}`
      : "Nobody confirmed yet";
    const actions = h(
      "div.actions",
      marks.length > 0 && button("Undo", () => act(undo), { key: "Z", symbol: "undo" }),
      person && can("admin") && exportButton({ person }),
      person && reportButton(() => ({ person, ...probe() }), "primary"),
    );
    const cards = tracks.map((track) => trackCard(track, () => open(track)));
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
      tracks.length > 0 && h("div.route", h("div.passes", cards), timeline(tracks, open)),
    ];
  }

  /** The candidates move after each mark, so none counts until they have. */
  async function act(action) {
    if (busy) return;
    busy = true;
    await action().catch(complain);
    await rerun();
    busy = false;
  }

  async function mark(candidate, same) {
    const [before, a] = [asked.follow, asked.follow ?? sighting?.id];
    if (!a && !same) return marks.push({ candidate, before });
    const recorded = await sendAnswer(a ? { a, b: candidate.id, same } : { a: candidate.id, same });
    if (!recorded) return;
    asked.follow = a ?? candidate.id;
    const waiting = marks.filter(({ id }) => !id);
    marks.push({ candidate, before, id: recorded.id, waiting });
    for (const one of waiting) {
      one.id = (await sendAnswer({ a: asked.follow, b: one.candidate.id, same: false })).id;
    }
  }

  async function undo() {
    const { id, before, waiting = [] } = marks.at(-1);
    const withdraw = (id) =>
      id &&
      call("DELETE", `review/answers/${id}`).catch((error) => {
        if (error.status !== 404) throw error;
      });
    await withdraw(id);
    marks.pop();
    asked.follow = before;
    for (const one of waiting) {
      await withdraw(one.id);
      one.id = null;
    }
    toast("Undone");
  }

  /** Y and N are about the candidate that has the focus, or else the first. */
  function onKey(event) {
    const typing = event.target.closest("input, select, dialog");
    if (typing || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
    const key = event.key.toUpperCase();
    if (!["Y", "N", "Z"].includes(key)) return;
    const place = key === "Z" ? panel : (event.target.closest(".candidate") ?? document);
    place.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
  }

  function buttons(candidate) {
    const one = (text, same, key) => {
      // The second half of a double click would land on the next candidate.
      const press = ({ detail }) => detail < 2 && act(() => mark(candidate, same));
      return Object.assign(button(text, press), { ariaKeyShortcuts: key });
    };
    return (
      can("admin") && h("div.marks", one("This is them", true, "Y"), one("Not them", false, "N"))
    );
  }

  /** The answer, less those who were ruled out. Its verdict was about its first match. */
  function sift(answer) {
    const out = ({ track_id, person }) =>
      rejected.some((one) => one.track_id === track_id || (person && one.person === person));
    const left = (matches) => matches.filter((match) => !out(match.sighting));
    const kept = (matches) =>
      left(matches)
        .slice(0, asked.limit)
        .map((match, position) => ({ ...match, rank: position + 1 }));
    const { matches } = answer.fused;
    const overruled = answer.verdict === "match" && out(matches[0].sighting);
    const methods = Object.entries(answer.methods).map(([name, all]) => [name, kept(all)]);
    return {
      ...answer,
      more: answer.more || left(matches).length > asked.limit,
      verdict: overruled ? "no_match" : answer.verdict,
      fused: { ...answer.fused, matches: kept(matches) },
      methods: Object.fromEntries(methods),
    };
  }

  function stop() {
    marks.length = 0;
    asked.follow = null;
    fill(panel);
  }

  addEventListener("keydown", onKey, { signal });
  return { panel, load, buttons, sift, stop, spare: () => rejected.length };
}
