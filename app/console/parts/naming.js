// Naming sightings, and renaming persons.

import { call, get, path } from "../lib/api.js";
import { named } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { checkbox, nameField, personNames } from "./controls.js";
import { ask, closeDialogs } from "./dialogs.js";
import { toast } from "./notices.js";

const NAMES_READ = 1000;

export function personField(title, value) {
  const hint = "Choose a person, type a new name, or leave it blank for none.";
  return nameField(title, { name: "person", value, suggest: personNames, hint });
}

/** With `only`, the rest of the track means only that person's part of it. */
export async function askForName(sighting, only) {
  const [track, owner] = await Promise.all([
    readTrack(sighting, only),
    sighting.person && get(path`persons/${sighting.person}`),
  ]);
  const own = track.sightings.filter((one) => one.person === sighting.person);
  const whole = track.total > 1 && checkbox(["Name ", track.words], "whole", track.uniform);
  const everywhere =
    owner?.sightings > own.length &&
    checkbox(
      [
        "It is still the same person: rename all ",
        counted(owner.sightings, "sighting"),
        " of ",
        named(owner.name),
      ],
      "everywhere",
      owner.made_up,
    );
  ask("Who is this?", [personField("Person", sighting.person), everywhere, whole], {
    verb: "Save",
    async submit({ person, whole, everywhere }) {
      const params = whole ? track.counted : { id: sighting.id };
      if (everywhere && person.trim()) await rename(owner.name, person, owner.made_up);
      else {
        await call("PATCH", "sightings", { params, json: { person } });
        toast(person.trim() ? ["Named ", named(person)] : "Name removed");
      }
      closeDialogs();
    },
  });
}

/** A sighting's track, or a person's part of it. The filters `counted` reach no other track. */
export async function readTrack({ track_id, person: own }, person) {
  const page = await get("sightings", { track_id, person, limit: NAMES_READ });
  const others = new Set(page.sightings.map((one) => one.person));
  for (const name of [null, own]) others.delete(name);
  const words = [
    `all ${counted(page.total, "sighting")} of this track`,
    person && [" that are named ", named(person)],
    others.size > 0 && [", including those named ", named([...others].join(", "))],
  ];
  return {
    ...page,
    words,
    uniform: !others.size && page.next === null,
    counted: { track_id, person, max_id: page.max_id, max_total: page.total, latecomers: true },
  };
}

export async function rename(old, name, merge) {
  const renamed = await call("PATCH", path`persons/${old}`, { json: { name, merge } });
  toast("Now named ", named(renamed.name));
}

/** A name that is taken is refused, and then a merge is offered. */
export function askToRename(old) {
  const merge = Object.assign(checkbox("They are one person: merge them", "merge"), {
    hidden: true,
  });
  const name = nameField("New name", { name: "name", value: old, required: true });
  name.oninput = () => ([merge.hidden, merge.control.checked] = [true, false]);
  ask(["Rename ", named(old)], [name, merge], {
    verb: "Rename",
    async submit(values) {
      await rename(old, values.name, Boolean(values.merge)).catch((error) => {
        if (error.status === 409) merge.hidden = false;
        throw error;
      });
      closeDialogs();
    },
  });
}
