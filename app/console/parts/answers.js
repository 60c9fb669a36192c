// Saying whether two tracks are one person, and taking that back.

import { call } from "../lib/api.js";
import { h, named } from "../lib/dom.js";
import { exact } from "../lib/format.js";
import { ask } from "./dialogs.js";

/** Resolve to what was recorded, or to nothing if the user lets an opposite answer stand. */
export async function sendAnswer(json) {
  try {
    return await call("POST", "review/answers", { json });
  } catch (error) {
    if (!error.answer) throw error;
    return (await overrules(error.answer)) && sendAnswer({ ...json, replaces: error.answer.id });
  }
}

/** Leave things as they were before an answer, so one that only repeated another stays. */
export async function takeBack({ id, new: isNew = true }) {
  if (isNew) await call("DELETE", `review/answers/${id}`);
}

function overrules({ same, key, time }) {
  const said = h(
    "p",
    key ? ["The key ", named(key)] : "An operator",
    ` took these for ${same ? "one person" : "two people"}`,
    time ? ` on ${exact(time)}.` : ".",
  );
  return new Promise((resolve) => {
    const options = { verb: "Overrule", submit: () => resolve(true) };
    ask("This has been answered", said, options).addEventListener("close", () => resolve(false));
  });
}
