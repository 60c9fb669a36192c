// Telling the user that something is awaited, missing, done or wrong.

import { h, withCode } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { sentence } from "../lib/wording.js";
import { button } from "./controls.js";

const TOAST_MS = 6000;

export function loading() {
  return h("div.loading", { role: "progressbar", ariaLabel: "Loading" });
}

export function empty(symbol, title, advice, ...actions) {
  return h("div.empty", icon(symbol), h("h2", title), h("p", advice), h("div.actions", actions));
}

export function failure(error, retry) {
  const again = retry && button("Try again", retry);
  const notice = empty("alert", "That did not work", withCode(sentence(error.message)), again);
  return h("div.failure", { role: "alert" }, notice);
}

export function complaint(message) {
  return h("p.complaint", { role: "alert" }, icon("alert"), h("span", withCode(sentence(message))));
}

export function complain(error) {
  toast(complaint(error.message));
}

/** A button that rests until `work` has ended, and tells if it fails. It keeps the focus. */
export function taskButton(text, work, look) {
  async function press() {
    if (made.ariaDisabled) return;
    made.ariaDisabled = "true";
    await work().catch(complain);
    made.ariaDisabled = null;
  }
  const made = button(text, press, look);
  return made;
}

/** A passing message. It takes the place of the last. */
export function toast(...content) {
  const note = h("div.toast", content);
  document.querySelector(".toasts").replaceChildren(note);
  setTimeout(() => note.remove(), TOAST_MS);
}
