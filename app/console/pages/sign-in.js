// Asking for an API key.

import { useKey, wasRefused } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../parts/controls.js";
import { complaint } from "../parts/notices.js";

export function signIn(onKey) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A key has no spaces or accents.",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    useKey(input.value.trim());
    onKey();
  };
  return h(
    "form.panel.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.muted", "This server needs an API key. It is kept until you close the tab."),
    h("input", { hidden: true, autocomplete: "username", value: "resight" }), // For password managers.
    field("API key", input),
    wasRefused() && complaint("that key is unknown or revoked"),
    h("button.button.primary", "Sign in"),
    h(
      "details",
      h("summary.muted", "No key yet?"),
      h(
        "small",
        "Ask whoever runs the server, or run this there. FOLDER is the server's data folder.",
      ),
      h("code", "resight keys create NAME --scope admin --data FOLDER"),
      h("small", "If the server was given --database, give the same here."),
    ),
  );
}
