// Choosing cameras and a span of time. The fields write to `{camera, since, until}`, so that what
// they show is always what applies.

import { refresh } from "../lib/address.js";
import { get } from "../lib/api.js";
import { fill, h, named, patch } from "../lib/dom.js";
import { counted, exact, number } from "../lib/format.js";
import { whenChanged } from "../lib/live.js";
import { field } from "./controls.js";

const UNFINISHED = "unfinished";
const ENDS = { since: "From", until: "Until" };

/** The page is shown afresh when the gallery gets its first camera, or loses its last. */
export async function readCameras(signal) {
  const read = async () => (await get("cameras", {}, signal)).cameras;
  const cameras = await read();
  whenChanged(async () => !(await read()).length !== !cameras.length && refresh(), signal);
  return cameras;
}

export function windowFields(cameras, chosen, onChange) {
  const ends = Object.keys(ENDS).map((end) => timeField(end, chosen, onChange));
  return [cameraMenu(cameras, chosen, onChange), ends];
}

/** The chosen times. It throws rather than pass over one that is half given. */
export function times(chosen) {
  const { since, until } = chosen;
  for (const [end, title] of Object.entries(ENDS)) {
    if (chosen[end] === UNFINISHED) throw new Error(`finish the date in “${title}”, or clear it`);
  }
  if (since && until && since > until) throw new Error("“From” must come before “Until”");
  return { since, until };
}

/** Pairs of the name of each filter that is set, and what it asks for. */
export function inWords({ camera = [], since, until, person, track, track_id }) {
  const words = {
    camera: camera.length > 0 && ["At ", named(camera.join(", "))],
    since: since && `From ${exact(since)}`,
    until: until && `Before ${exact(until)}`,
    person: person && ["Named ", named(person)],
    track: track && ["Track ", named(track)],
    track_id: track_id && "One track",
  };
  return Object.entries(words).filter(([, text]) => text);
}

/** A date and a time to the second. `onChange` is given ISO 8601, or nothing. */
export function instantField(title, given, onChange) {
  const known = new Date(given || NaN);
  const value = !isNaN(known) && asLocal(known).toISOString().slice(0, 19);
  const onchange = ({ target }) =>
    target.validity.valid && onChange(target.value && new Date(target.value).toISOString());
  const limits = { min: "1970-01-02T00:00", max: "9998-12-31T00:00", step: 1 };
  return field(title, h("input", { type: "datetime-local", ...limits, value, onchange }));
}

/** The date whose UTC fields show a time's local ones. */
function asLocal(time) {
  return new Date(time - 60_000 * time.getTimezoneOffset());
}

/** A date with no time stands for the whole of that day. */
function timeField(end, chosen, onChange) {
  const title = ENDS[end];
  const limits = { min: "1969-12-31", max: "9998-12-31" };
  const date = h("input", { type: "date", ariaLabel: `${title} date`, ...limits });
  const time = h("input", { type: "time", ariaLabel: `${title} time` });
  const daysOn = end === "until" ? 1 : 0;

  function read() {
    if (!date.validity.valid || !time.validity.valid) return UNFINISHED;
    if (!date.value) return time.value && UNFINISHED;
    const instant = new Date(`${date.value}T${time.value || "00:00"}`);
    if (!time.value) instant.setDate(instant.getDate() + daysOn);
    return instant.toISOString();
  }

  function update() {
    if (read() === chosen[end]) return;
    chosen[end] = read();
    onChange();
  }

  const given = new Date(chosen[end] || NaN);
  if (!isNaN(given)) {
    const local = asLocal(given);
    const clock = local.toISOString().slice(11, 16);
    if (clock === "00:00") local.setUTCDate(local.getUTCDate() - daysOn);
    else time.value = clock;
    date.valueAsDate = local;
  }
  chosen[end] = read();
  // A half-typed date has no value, so it gives no input event.
  const pair = h("div.moment", { oninput: update, onkeyup: update }, date, time);
  pair.addEventListener("focusout", update);
  return h("div.field", h("span", title), pair);
}

function cameraMenu(cameras, chosen, onChange) {
  const summary = h("summary");
  const describe = ({ camera: names } = chosen) =>
    fill(
      summary,
      names.length > 1 ? counted(names.length, "camera") : named(names[0] ?? "All cameras"),
    );
  const onchange = () => {
    chosen.camera = [...menu.querySelectorAll(":checked")].map((input) => input.value);
    describe();
    onChange();
  };
  const options = h("div.options");
  function offer({ cameras: all }) {
    const counts = new Map(all.map(({ name, sightings }) => [name, sightings]));
    const option = (name) => {
      const checked = chosen.camera.includes(name);
      const box = h("input", { type: "checkbox", value: name, checked });
      return h("label", box, named(name), h("small", number(counts.get(name) ?? 0)));
    };
    patch(options, [...new Set([...counts.keys(), ...chosen.camera])].map(option));
  }
  const ontoggle = () => menu.open && get("cameras").then(offer, () => {});
  const menu = h("details.menu", { onchange, ontoggle }, summary, options);
  offer({ cameras });
  describe();
  return h("div.field", { role: "group", ariaLabel: "Cameras" }, h("span", "Cameras"), menu);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

addEventListener("click", (event) => closeMenus(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
