// Enrolling pictures from a dialog. Each is sent under a key made from its bytes and its box, so
// that no retry, lost reply or second choice of the same files stores it twice.

import { call, can, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { button, field, nameField, personNames } from "./controls.js";
import { ask, openDialog } from "./dialogs.js";
import { complaint, toast } from "./notices.js";
import { dropZone, pictureFields, readPictures, receiveFiles, samples, tray } from "./pictures.js";

const SENT_AT_ONCE = 16;
const NOTES_SHOWN = 20;

export function askToUpload() {
  const [chosen, progress] = [h("div.chosen"), h("progress", { hidden: true })];
  /** The pictures that have been chosen, and the names of the other files. */
  const [pictures, unread] = [[], []];
  let reading = Promise.resolve();
  /** Of the last attempt: how many files there were, how many it stored, and what went amiss. */
  let outcome;
  /** What an earlier attempt may have stored. To the user, it was not there already. */
  const sent = new Set();

  function choose(files, camera) {
    if (!progress.hidden) return;
    if (camera) dialog.querySelector("[name=camera]").value = camera;
    reading = reading.then(async () => {
      const read = await readPictures(files);
      pictures.push(...read.pictures);
      unread.push(...read.unread);
      showChosen();
    });
  }

  function showChosen() {
    const title = h("span");
    const count = () => fill(title, counted(pictures.length, "picture"));
    const { previews, stage } = tray(pictures, count);
    const clear = () => {
      pictures.length = unread.length = 0;
      fill(chosen);
      dialog.querySelector("[type=file]").focus();
    };
    count();
    const header = h("header", title, button("Clear", clear, { kind: "quiet" }));
    fill(chosen, header, notes(unread.map(notAPicture)), previews, stage);
  }

  async function submit({ camera, time, ...labels }) {
    await reading;
    const frame = pictures.find((one) => one.unboxed);
    if (!pictures.length) throw new Error("choose at least one picture");
    if (frame) throw new Error(`mark the person in “${frame.file.name}”, or use all of it`);
    if (/^\s*\.{0,2}\s*$/.test(camera)) throw new Error("give the camera a name");
    labels.captured_at = time && new Date(time).toISOString();
    outcome = { total: pictures.length + unread.length, stored: 0, notes: unread.map(notAPicture) };
    Object.assign(progress, { hidden: false, max: pictures.length, value: 0 });
    try {
      const waiting = keyed(pictures, outcome.notes);
      while (waiting.length && dialog.open) {
        await send(camera, waiting.splice(0, SENT_AT_ONCE), labels, outcome, sent);
        progress.value = pictures.length - waiting.length;
      }
      if (waiting.length) outcome.notes.unshift("the upload was stopped before its end");
    } catch (error) {
      if (error.tracks?.length) throw offerAnotherTrack(error.tracks[0]);
      outcome.notes.unshift(error.message, "the last pictures sent may have been stored as well");
      if (dialog.open) throw new Error(`${error.message}. Trying again stores nothing twice`);
    } finally {
      progress.hidden = true;
      if (!dialog.open) report();
    }
  }

  function offerAnotherTrack(barred) {
    const other = barred.replace(/(?:-(\d+))?$/, (_, used) => `-${Number(used ?? 1) + 1}`);
    dialog.querySelector("[name=track]").value = other;
    const cause = `the track “${barred}” was erased around this time, so its name is barred`;
    outcome.notes.unshift(cause);
    return new Error(`${cause}. If this is somebody else, upload again as “${other}”`);
  }

  function report() {
    if (!outcome || !progress.hidden) return;
    const { total, stored, notes: amiss } = outcome;
    outcome = null;
    if (!amiss.length) return toast(`Stored ${counted(stored, "picture")}`);
    const footer = h(
      "footer",
      button("OK", () => summary.close()),
    );
    const title = `Stored ${number(stored)} of ${counted(total, "file")}`;
    const summary = openDialog(title, h("div.fields", notes(amiss), footer));
  }

  const suggest =
    can("search") && (async () => (await get("cameras")).cameras.map(({ name }) => name));
  const optional = { placeholder: "Optional" };
  const dialog = ask(
    "Upload pictures",
    [
      dropZone("Drop, paste or choose pictures", "Of a frame, only the box is kept", choose),
      samples(choose),
      chosen,
      h(
        "div.columns",
        nameField("Camera", {
          name: "camera",
          required: true,
          suggest,
          placeholder: "Known or new",
        }),
        field("Time", h("input", { type: "datetime-local", name: "time" }), "Blank means now."),
        nameField("Person", { name: "person", suggest: can("search") && personNames, ...optional }),
        nameField("Track", { name: "track", ...optional }),
      ),
      progress,
    ],
    { verb: "Upload", submit },
  );
  dialog.addEventListener("close", report);
  receiveFiles(dialog, choose);
}

/** The server stores all of a batch or none, so one that it refuses is sent again in halves. */
async function send(camera, batch, labels, outcome, sent) {
  const fields = { ...pictureFields(batch), key: batch.map(({ key }) => key), ...labels };
  const names = batch.map(({ key }) => `${camera}/${key}`);
  try {
    const route = path`cameras/${camera}/sightings`;
    const { sightings, repeated, warnings } = await call("POST", route, { fields });
    for (const [row, sighting] of sightings.entries()) {
      const note = (text) => outcome.notes.push(`“${batch[row].file.name}” ${text}`);
      const old = repeated.includes(sighting.id) && !sent.has(names[row]);
      if (!old) sent.add(names[row]);
      outcome.stored += !old;
      if (differs(sighting, labels)) note("was there already, and keeps its name, track and time");
      else if (old) note("was there already");
      else if (sighting.condition === "blank") note("is blank, so no search will find it");
    }
    const aboutAll = (text) => !/^image \d/.test(text) && !outcome.notes.includes(text);
    outcome.notes.unshift(...warnings.filter(aboutAll));
  } catch (error) {
    if (error.status === 0) for (const name of names) sent.add(name);
    const cause = !error.tracks?.length && refusalOfAFile(error);
    if (!cause) throw error;
    if (batch.length === 1)
      return outcome.notes.push(`“${batch[0].file.name}” is left out: ${cause}`);
    await send(camera, batch.splice(0, batch.length / 2), labels, outcome, sent);
    await send(camera, batch, labels, outcome, sent);
  }
}

function refusalOfAFile({ status, message }) {
  return (
    {
      409: "it clashes with a picture that is there already",
      410: "it was deleted from the gallery, and cannot return",
      413: "it is too large",
      415: "it is not a JPEG, PNG, WebP or BMP picture",
    }[status] ??
    (/^image \d/.test(message) && "it is damaged")
  );
}

function differs(sighting, { captured_at: time, ...names }) {
  const other = ([label, name]) =>
    name.trim() && can("search") && sighting[label] !== name.trim().normalize();
  const moved = time && Date.parse(time) !== Date.parse(sighting.captured_at);
  return moved || Object.entries(names).some(other);
}

function keyed(pictures, amiss) {
  const unique = new Map();
  for (const picture of pictures) {
    const key = ["console", picture.sum, ...(picture.box ?? [])].join("-");
    if (unique.has(key)) amiss.push(`“${picture.file.name}” is left out: it is a copy of another`);
    else unique.set(key, { ...picture, key });
  }
  return [...unique.values()];
}

function notAPicture(name) {
  return `“${name}” is left out: it is not a picture`;
}

function notes(all) {
  const rest = all.length - NOTES_SHOWN;
  return [
    all.slice(0, NOTES_SHOWN).map(complaint),
    rest > 0 && h("p", `And ${number(rest)} more.`),
  ];
}
