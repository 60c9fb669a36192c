// Choosing cameras and a span of time. Both write to `{camera, since, until}` in local time.

import { fill, h, named } from "../lib/dom.js";
import { counted, instant, number } from "../lib/format.js";
import { field } from "./controls.js";

export function windowFields(cameras, chosen, onChange) {
  const time = (title, name) => {
    const onchange = ({ target }) => {
      if (!target.validity.valid) return; // A year is being typed.
      chosen[name] = target.value;
      onChange();
    };
    const limits = { min: "1970-01-01T00:00", max: "9999-01-01T00:00" };
    return field(
      title,
      h("input", { type: "datetime-local", value: chosen[name], ...limits, onchange }),
    );
  };
  return [cameraMenu(cameras, chosen, onChange), time("From", "since"), time("Until", "until")];
}

/** The chosen times as the API takes them. */
export function times({ since, until }) {
  return { since: instant(since), until: instant(until) };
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
  const option = ({ name, sightings }) => {
    const box = h("input", {
      type: "checkbox",
      value: name,
      checked: chosen.camera.includes(name),
    });
    return h("label", box, named(name), h("small", number(sightings)));
  };
  const options = cameras.length ? cameras.map(option) : h("small", "There are none yet.");
  const menu = h("details.menu", { onchange }, summary, h("div.options", options));
  describe();
  return h("div.field", { role: "group", ariaLabel: "Cameras" }, h("span", "Cameras"), menu);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

addEventListener("click", (event) => closeMenus(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
