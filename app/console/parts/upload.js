// Enrolling pictures from a dialog.

import { call, path } from "../lib/api.js";
import { imageOf } from "../lib/crops.js";
import { fill, h } from "../lib/dom.js";
import { counted, instant, number, sentence } from "../lib/format.js";
import { boxer, cutOut, isFrame } from "./boxer.js";
import { dropZone, fileInput, receiveFiles, samples } from "./chooser.js";
import { field, nameField, personNames } from "./controls.js";
import { ask } from "./dialogs.js";
import { toast } from "./notices.js";

const SENT_AT_ONCE = 16;
const PREVIEWS = 8;

export function askToUpload(cameras, onStored) {
  const [chosen, progress] = [h("div.chosen"), h("progress", { hidden: true })];
  const warnings = [];
  let [files, box, stored] = [[], null, 0];

  async function choose(given) {
    [files, box] = [given, null];
    const read = await Promise.allSettled(given.slice(0, PREVIEWS).map(imageOf));
    const images = read.flatMap(({ value }) => value ?? []);
    if (files !== given) return;
    if (given.length === 1 && images.some(isFrame)) {
      const advice = "Drag a box around the person. Only the box is kept.";
      fill(
        chosen,
        h("p", advice),
        boxer(images[0], null, (corners) => (box = corners.join())),
      );
    } else {
      fill(
        chosen,
        h("p", counted(given.length, "picture")),
        images.map((image) => cutOut(image)),
      );
    }
  }

  /** What is stored leaves the list, so that trying again stores nothing twice. */
  async function submit({ camera, time, ...labels }) {
    if (!files.length) throw new Error("choose at least one picture");
    if (/^\s*\.{0,2}\s*$/.test(camera)) throw new Error("give the camera a name");
    Object.assign(progress, { hidden: false, max: stored + files.length, value: stored });
    try {
      while (files.length && dialog.open) {
        const images = files.slice(0, SENT_AT_ONCE);
        const fields = { images, box, captured_at: instant(time), ...labels };
        const reply = await call("POST", path`cameras/${camera}/sightings`, { fields });
        warnings.push(...reply.warnings);
        files = files.slice(images.length);
        progress.value = stored += images.length;
      }
    } catch (error) {
      if (stored)
        error.message += `. ${number(stored)} were stored, and ${number(files.length)} are left`;
      throw error;
    } finally {
      progress.hidden = true;
      if (!dialog.open) report();
    }
  }

  function report() {
    if (!stored || !progress.hidden) return;
    toast(
      [`Added ${counted(stored, "sighting")}.`, ...warnings.slice(0, 1).map(sentence)].join(" "),
    );
    onStored();
  }

  const suggest = async () => cameras.map(({ name }) => name);
  const dialog = ask(
    "Upload pictures",
    [
      dropZone(
        "Drop, paste or choose pictures",
        "Crops of one person each, or one frame",
        fileInput(choose, true),
      ),
      samples((file, camera) => {
        dialog.querySelector("[name=camera]").value = camera;
        choose([file]);
      }),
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
        nameField("Person", { name: "person", suggest: personNames, placeholder: "Optional" }),
        nameField("Track", { name: "track", placeholder: "Optional" }),
      ),
      progress,
    ],
    { verb: "Upload", submit },
  );
  dialog.addEventListener("close", report);
  receiveFiles(dialog, choose);
}
