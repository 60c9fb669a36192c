// Starting a watch, and showing one.

import { link, refresh } from "../lib/address.js";
import { call, get } from "../lib/api.js";
import { crop, served } from "../lib/crops.js";
import { fill, h, named } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { checkbox, field, nameField, select } from "./controls.js";
import { ask } from "./dialogs.js";
import { taskButton } from "./notices.js";
import { pictureFields } from "./pictures.js";

const RATES = [0.05, 0.01, 0.001, 0.0001, 0.00001];
const AUTOMATIC = "";
const DAY_MS = 86_400_000;
const MOST_DAYS = 31;
const MOST_PICTURES = 4;

/** `subject` is `{person}`, `{sighting}` or `{pictures, camera}`, or a function that gives one. */
export function watchButton(subject) {
  const begin = () => askToWatch(subject.call ? subject() : subject);
  return taskButton("Watch", begin, { symbol: "alerts" });
}

export function watchTitle({ id, person, note }) {
  return named([person, note].filter(Boolean).join(" · ") || `Watch ${id}`);
}

export function watchPicture({ id, sighting, pictures }) {
  if (sighting) return crop(sighting);
  return pictures ? served(`watches/${id}/picture`) : h("span.crop.wiped");
}

/** How often false alerts will come, in the unit that gives a number worth reading. */
export function howOften(perDay) {
  if (!perDay) return "none at the present pace";
  if (perDay >= 0.75) return `about ${number(Math.round(perDay))} a day`;
  return `about one in ${number(Math.max(2, Number((1 / perDay).toPrecision(2)).toFixed()))} days`;
}

/** What a watch's rate is likely to catch, given as a share of the person's passes. */
export function howMany(share) {
  const tenths = Math.round(10 * share);
  if (tenths === 10) return "Likely to catch nearly every pass";
  if (tenths === 0) return "Likely to catch fewer than 1 pass in 10";
  return `Likely to catch about ${tenths} ${tenths === 1 ? "pass" : "passes"} in 10`;
}

async function askToWatch({ person, sighting, pictures, camera }) {
  if (pictures?.some((one) => one.unboxed)) throw new Error("mark the person in the frame first");
  const [{ cameras }, { chances_per_day: pace }] = await Promise.all(
    ["cameras", "watches/traffic"].map((route) => get(route)),
  );
  const ticked = () => [...places.querySelectorAll(":checked")].map((input) => input.value);
  const estimate = h("output");
  const describe = () => {
    const chances = ticked().reduce(
      (sum, name) => sum + (Object.hasOwn(pace, name) && pace[name]),
      0,
    );
    const perDay = rate.value ? rate.value * chances : Math.min(1, RATES[0] * chances);
    fill(estimate, `Expect ${howOften(perDay)}.`);
  };
  const places = h(
    "div.places",
    { role: "group", ariaLabel: "Cameras", onchange: describe },
    cameras.map(({ name }) => checkbox(named(name), null, true, name)),
  );
  const choices = RATES.map((one) => [one, `1 in ${number(Math.round(1 / one))} strangers`]);
  const rate = select([[AUTOMATIC, "Automatic"], ...choices], AUTOMATIC, describe);
  const [min, value, max] = [0, 1, MOST_DAYS].map(inDays);
  const until = h("input", { type: "datetime-local", required: true, min, value, max });
  describe();
  const about = pictures
    ? pictures.length > MOST_PICTURES
      ? `The first ${MOST_PICTURES} pictures are kept until the watch ends, and then wiped.`
      : "The picture is kept until the watch ends, and then wiped."
    : "They are compared by clothes and build, so a watch holds for hours rather than days.";
  ask(
    ["Watch for ", person ? named(person) : "this person"],
    [
      h("p.muted", "An alert comes when someone who looks like them arrives at a camera. ", about),
      nameField("Note", { name: "note", placeholder: "Optional, and shown with each alert" }),
      h("div.field", h("span", "Cameras"), places),
      h("div.terms", field("Until", until), field("False alerts", rate, estimate)),
    ],
    {
      verb: "Start watching",
      async submit({ note }) {
        if (!ticked().length) throw new Error("choose at least one camera");
        const fields = {
          ...(pictures ? { ...pictureFields(pictures.slice(0, MOST_PICTURES)), camera } : {}),
          person,
          sighting,
          note,
          cameras: ticked().length < cameras.length ? ticked() : [],
          until: new Date(until.value).toISOString(),
          false_alert_rate: rate.value,
        };
        await call("POST", "watches", { fields });
        if (location.hash === link("alerts")) refresh();
        else location.hash = link("alerts");
      },
    },
  );
}

/** The local time so many days from now, as a field takes it. */
function inDays(days) {
  const time = new Date(Date.now() + days * DAY_MS);
  return new Date(time - 60_000 * time.getTimezoneOffset()).toISOString().slice(0, 16);
}
