// Modal dialogs.

import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button } from "./controls.js";
import { complaint, toast } from "./notices.js";

export function openDialog(title, ...content) {
  const close = { type: "button", ariaLabel: "Close", onclick: () => dialog.close() };
  const onclick = ({ target }) => target.closest("a") && dialog.close();
  const dialog = h(
    "dialog",
    { onclick, onclose: () => dialog.remove(), closedBy: "any" },
    h("header", h("h2", title), h("button.button.quiet", close, icon("close"))),
    content,
  );
  dialog.ariaLabel = dialog.querySelector("h2").textContent;
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** The top one goes first, so that each hands the focus back to where it came from. */
export function closeDialogs() {
  for (const dialog of [...document.querySelectorAll("dialog")].reverse()) dialog.close();
}

/** A form that hands its values to `submit`. If that throws, it stays open and shows the cause. */
export function ask(title, content, { verb, kind = "primary", submit }) {
  const [fields, cause] = [h("div.fields", content), h("div.cause")];
  const cancel = button("Cancel", () => dialog.close());
  // The second half of a double click was aimed at whatever opened the dialog.
  const confirm = h(`button.button.${kind}`, { onclick: (event) => event.detail < 2 }, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    const focused = document.activeElement;
    confirm.disabled = fields.inert = true;
    fill(cause);
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      if (dialog.open) fill(cause, complaint(error.message));
      else toast(complaint(error.message));
    }
    confirm.disabled = fields.inert = false;
    if (dialog.open) focused.focus({ preventScroll: true });
  };
  const form = h("form", { onsubmit }, fields, h("footer", cause, cancel, confirm));
  const dialog = openDialog(title, form);
  dialog.closedBy = "closerequest"; // A click beside it must not lose what was typed or begun.
  const input = dialog.querySelector("input:not([type=checkbox])");
  (input ?? cancel).focus({ preventScroll: true });
  input?.select();
  return dialog;
}
