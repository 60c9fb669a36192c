// Keeping an open page true. The server is asked now and then whether the gallery has changed,
// which adds nothing to the audit log, and which also shows when the key has been revoked.

import { can, get } from "./api.js";

const BEAT_MS = 10_000;

const followers = new Set();
let revision;

/** Begin before the page reads anything, so that no change falls in between. */
export async function keepUp(signal) {
  const read = async () => (revision = await get(can("search") ? "revision" : "key", {}, signal));
  const check = () => read().then(tell, () => {});
  await read();
  everyBeat(check, signal);
  document.addEventListener("visibilitychange", check, { signal });
  document.addEventListener("close", check, { signal, capture: true }); // Dialogs make changes.
}

export function everyBeat(task, signal) {
  if (signal.aborted) return;
  const timer = setInterval(task, BEAT_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/**
 * Call `update` after a naming, answer or deletion, and after an enrolment if `wantsNew()`.
 * It is `due` again on the next beat if it rejects, or resolves to true.
 */
export function whenChanged(update, signal, { wantsNew = () => true, due = false } = {}) {
  followers.add({ update, signal, wantsNew, due, seen: revision });
}

/** Nothing moves behind a dialog, so the user comes back to what they left. */
function tell() {
  for (const one of followers) if (one.signal.aborted) followers.delete(one);
  if (document.hidden || document.querySelector("dialog[open]")) return;
  for (const one of [...followers]) {
    const now = one.wantsNew() ? revision : { ...one.seen, edits: revision.edits };
    if (!one.due && now.edits === one.seen.edits && now.last_id === one.seen.last_id) continue;
    Object.assign(one, { seen: now, due: false });
    const asksAgain = one.update().catch(() => true);
    asksAgain.then((again) => (one.due ||= again === true));
  }
}
