// Deleting. The confirmation shows what would go, and the server deletes that or nothing.
// A track of someone who is still in view goes with the crops that it gains meanwhile.

import { call, get, unlessGone } from "../lib/api.js";
import { crop } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { counted, exact, number } from "../lib/format.js";
import { checkbox } from "./controls.js";
import { ask, closeDialogs } from "./dialogs.js";
import { readTrack } from "./naming.js";
import { toast } from "./notices.js";
import { watchPicture, watchTitle } from "./watch.js";

const TRACKS_SHOWN = 48;

/** With `only`, the rest of the track means only that person's part of it. */
export async function askToDeleteOne(sighting, only) {
  const track = await readTrack(sighting, only);
  const wider = track.total > 1 && {
    words: ["Delete ", track.words],
    filters: { track_id: sighting.track_id, person: only },
  };
  await askToDelete({ id: sighting.id }, { wider });
}

/**
 * `about` tells the user what the listing's `filters` are. `wider` has the `words` and `filters`
 * of a larger deletion that they may tick instead.
 */
export async function askToDelete(filters, { verb = "Delete", about, wider, onDeleted }) {
  const countAll = () => Promise.all([filters, wider?.filters].filter(Boolean).map(count));
  let [counts, outcome] = [await countAll(), null];
  if (!counts[0].total) throw new Error("that has been deleted already");

  const [title, preview] = [h("span"), h("div.fields")];
  const whole = wider && checkbox(wider.words, "whole");
  const mistake = checkbox("Added by mistake: allow the same pictures to be added again", "undo");
  const shown = () => counts[whole && whole.control.checked ? 1 : 0];
  const ticked = () => [...preview.querySelectorAll(":checked")].map(({ value }) => Number(value));

  function draw() {
    const { total, page, watches, resembling } = shown();
    fill(title, `${verb} ${counted(total, "sighting")}?`);
    fill(
      preview,
      trackStrip(page),
      watches.length > 0 && lostWatches(watches, mistake.control.checked),
      resembling.length > 0 && pictureWatches(resembling, ticked()),
    );
  }

  async function countAgain(refusal) {
    if (![404, 409].includes(refusal.status)) throw refusal;
    const before = shown().digest;
    counts = await countAll();
    if (shown().digest === before) throw refusal;
    draw();
    throw new Error("these changed meanwhile, so nothing was deleted. Look again, and confirm");
  }

  async function submit({ undo }) {
    // If a watch fails to go, trying again goes on from there.
    outcome ??= await remove(shown(), undo).catch(countAgain);
    const watches = ticked();
    for (const id of watches)
      await call("DELETE", `watches/${id}`, { params: { erase: true } }).catch(unlessGone);
    closeDialogs();
    toast(
      outcome,
      watches.length > 0 && ` Erased ${counted(watches.length, "picture watch", "es")}.`,
    );
    onDeleted?.();
  }

  for (const one of [whole, mistake].filter(Boolean)) one.onchange = draw;
  draw();
  const warning = h("p", "The pictures are deleted from the server too. This cannot be undone.");
  ask(title, [warning, about, whole, preview, mistake], { verb, kind: "destroy", submit });
}

/** The tracks are read second, so that a change in between makes the deletion fail. */
async function count(asked) {
  const doomed = await get("erasure", asked);
  const listing = { ...asked, max_id: doomed.max_id, order: "newest", limit: TRACKS_SHOWN };
  return { ...doomed, asked, page: await get("tracks", listing) };
}

/** Resolve to what was done, in words. */
async function remove({ asked, max_id, digest, total }, undo) {
  const tally = (upTo) => get("sightings", { ...asked, max_id: upTo, limit: 1 });
  const before = await tally();
  await call("DELETE", "sightings", {
    params: { ...asked, max_id, digest, undo, latecomers: true },
  });
  const { total: kept } = await tally(before.max_id).catch(() => ({}));
  const late = before.total - kept - total;
  return [
    `Deleted ${counted(total, "sighting")}`,
    late > 0 ? `, and ${number(late)} that joined their tracks meanwhile.` : ".",
    kept > 0 && ` Kept ${counted(kept, "sighting")} that came after the count.`,
  ];
}

function trackStrip({ tracks, next }) {
  const one = ({ cover, camera, first_seen, sightings }) =>
    h(
      "span.picture",
      { title: `${camera}, ${exact(first_seen)}` },
      crop(cover),
      sightings > 1 && h("span.badge", `×${sightings}`),
    );
  return h("div.tray", tracks.map(one), next !== null && h("small", "And more"));
}

function lostWatches(watches, byMistake) {
  const ends = `This ends ${counted(watches.length, "watch", "es")}`;
  return h(
    "div.affected",
    h("strong.wary", ends, byMistake ? ". The alerts stay." : ", and deletes the alerts."),
    watches.map((one) => h("div.check", watchLine(one))),
  );
}

function pictureWatches(watches, ticked) {
  return h(
    "div.affected",
    h("strong", "These watches may be for the same person"),
    h("small", "Tick those that are, to erase their pictures, notes and alerts too."),
    watches.map((one) => checkbox(watchLine(one), null, ticked.includes(one.id), one.id)),
  );
}

function watchLine(watch) {
  const detail = h("small", watch.key && [named(watch.key), ", "], counted(watch.alerts, "alert"));
  return h("span.watch-line", watchPicture(watch), h("span", watchTitle(watch), detail));
}
