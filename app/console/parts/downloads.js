// Files from the server. They need the key, so they are fetched and then saved.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { timezone } from "../lib/format.js";
import { taskButton, toast } from "./notices.js";

const KEPT_MS = 60_000;

/** `fetchFile` resolves to the file. */
export function downloadButton(text, name, fetchFile, look = { symbol: "download" }) {
  async function save() {
    const href = URL.createObjectURL(await fetchFile());
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
    toast(`Saved ${name} to your downloads`);
  }
  return taskButton(text, save, look);
}

/** `subject()` gives a person or a visit, and any probe. */
export function reportButton(subject, kind) {
  const fetchFile = () => {
    const fields = { ...subject(), timezone };
    return call(
      fields.images ? "POST" : "GET",
      "report",
      fields.images ? { fields } : { params: fields },
    );
  };
  return downloadButton("Report", "report.html", fetchFile, { kind, symbol: "report" });
}

export function exportButton(params) {
  return downloadButton("Export", "sightings.zip", () => call("GET", "export", { params }));
}
