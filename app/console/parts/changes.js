// Naming and deleting. A target is `{id}` for one sighting, or else the listing's filters.
// Whatever is confirmed is counted first, and the change reaches no further than that count.

import { call, get } from "../lib/api.js";
import { h, named } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { checkbox, nameField, personNames } from "./controls.js";
import { ask, closeDialogs } from "./dialogs.js";
import { complain, toast } from "./notices.js";

const NAMES_READ = 1000;

export function change(method, { id, ...params }, json) {
  return call(method, id ? `sightings/${id}` : "sightings", { params, json });
}

export function personField(title, value) {
  const hint = "Choose a person, type a new name, or leave it blank for none.";
  return nameField(title, { name: "person", value, suggest: personNames, hint });
}

/** With `person`, the rest of the track means only that person's part of it. */
export async function askForName(sighting, person, onChange) {
  const track = await countTrack(sighting, person).catch(complain);
  if (!track) return;
  const whole = track.total > 1 && checkbox(["Name ", track.words], "whole", track.uniform);
  ask("Who is this?", [personField("Person", sighting.person), whole], {
    verb: "Save",
    async submit({ person: name, whole }) {
      await change("PATCH", whole ? track.target : { id: sighting.id }, { person: name });
      done(onChange, name.trim() ? ["Named ", named(name)] : "Name removed");
    },
  });
}

export async function askToDeleteOne(sighting, person, onChange) {
  const track = await countTrack(sighting, person).catch(complain);
  if (!track) return;
  const whole = track.total > 1 && checkbox(["Delete ", track.words], "whole");
  confirmDeletion("Delete this sighting?", whole, "Delete", async ({ whole, undo }) => {
    await change("DELETE", { ...(whole ? track.target : { id: sighting.id }), undo });
    done(onChange, `Deleted ${counted(whole ? track.total : 1, "sighting")}`);
  });
}

/** `about` tells the user what the filters are. */
export async function askToDeleteAll(filters, about, verb, onChange) {
  const all = await count(filters).catch(complain);
  if (!all) return;
  if (!all.total) return done(onChange, "These are gone already");
  const what = counted(all.total, "sighting");
  confirmDeletion(`${verb} ${what}?`, about, verb, async ({ undo }) => {
    await change("DELETE", { ...all.target, undo });
    const { total } = await count(filters).catch(() => ({}));
    const rest = total > 0 && ` Kept ${counted(total, "sighting")} that came after the count.`;
    done(onChange, `Deleted ${what}.`, rest);
  });
}

function confirmDeletion(title, about, verb, submit) {
  const warning = h("p", "The pictures are deleted from the server too. This cannot be undone.");
  const mistake = checkbox("Added by mistake: allow the same pictures to be added again", "undo");
  ask(title, [warning, about, mistake], { verb, kind: "destroy", submit });
}

/** Resolve to the listing's first page, with a target that reaches no further than its count. */
async function count(filters, limit = 1) {
  const page = await get("sightings", { ...filters, limit });
  return { ...page, target: { ...filters, max_id: page.max_id, max_total: page.total } };
}

async function countTrack(sighting, person) {
  const track = await count({ track_id: sighting.track_id, person }, NAMES_READ);
  const others = new Set(track.sightings.map((one) => one.person));
  for (const own of [null, sighting.person]) others.delete(own);
  const words = [
    `all ${counted(track.total, "sighting")} of this track`,
    person && [" that are named ", named(person)],
    others.size > 0 && [", including those named ", named([...others].join(", "))],
  ];
  return { ...track, words, uniform: !others.size && track.next === null };
}

function done(onChange, ...message) {
  closeDialogs();
  toast(message);
  onChange();
}
