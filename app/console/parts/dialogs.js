// Modal dialogs.

import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button } from "./controls.js";
import { complaint } from "./notices.js";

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

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** A form that hands its values to `submit`. If that throws, it stays open and shows the cause. */
export function ask(title, content, { verb, kind = "primary", submit }) {
  const cause = h("div");
  const cancel = button("Cancel", () => dialog.close());
  const confirm = h(`button.button.${kind}`, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    fill(cause);
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      fill(cause, complaint(error.message));
    }
    confirm.disabled = false;
  };
  const dialog = openDialog(
    title,
    h("form", { onsubmit }, content, cause, h("footer", cancel, confirm)),
  );
  (dialog.querySelector("input") ?? cancel).focus();
  return dialog;
}

export function askToDelete(title, what, submit, { verb = "Delete", choice } = {}) {
  const warning = h(
    "p",
    what,
    " will be deleted from the server, pictures and all. This cannot be undone.",
  );
  ask(title, [warning, choice], { verb, kind: "destroy", submit });
}
