// Buttons and form fields.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

let made = 0;

/** `action` is a function or an address. `kind` is primary, danger or quiet. */
export function button(text, action, { kind = "plain", symbol, key } = {}) {
  const content = [symbol && icon(symbol), text, key && h("kbd", { ariaHidden: "true" }, key)];
  return typeof action === "string"
    ? h(`a.button.${kind}`, { href: action }, content)
    : h(
        `button.button.${kind}`,
        { type: "button", onclick: action, ariaKeyShortcuts: key },
        content,
      );
}

export function field(title, control, hint) {
  control.id = `field-${made++}`;
  return h(
    "div.field",
    h("label", { htmlFor: control.id }, title),
    control,
    hint && h("small", hint),
  );
}

export function checkbox(title, name, checked, value = "true") {
  return h("label.check", h("input", { type: "checkbox", name, checked, value }), h("span", title));
}

/** `options` are pairs of a value and its title. */
export function select(options, chosen, onChange) {
  return h(
    "select",
    { onchange: (event) => onChange(event.target.value) },
    options.map(([value, title]) => h("option", { value, selected: value === chosen }, title)),
  );
}

export function segmented(title, options, chosen, onChange) {
  const name = `choice-${made++}`;
  const option = ([value, text]) => {
    const state = { name, checked: value === chosen, onchange: () => onChange(value) };
    return h("label", h("input", { type: "radio", ...state }), text);
  };
  return h("div.segmented", { role: "radiogroup", ariaLabel: title }, options.map(option));
}

/** A field for a name. `suggest` resolves to the names that go with what has been typed. */
export function nameField(title, { suggest, hint, ...properties }) {
  const names = h("datalist", { id: `names-${made++}` });
  const offer = async ({ target }) => {
    const typed = target.value;
    const found = await suggest(typed).catch(() => []);
    if (target.value === typed)
      fill(
        names,
        found.map((value) => h("option", { value })),
      );
  };
  const offering = suggest && { list: names.id, oninput: offer, onfocus: offer };
  const input = h("input", { maxLength: 200, autocomplete: "off", ...offering, ...properties });
  const whole = field(title, input, hint);
  whole.append(names);
  return whole;
}

export async function personNames(containing) {
  const { persons } = await get("persons", { containing, limit: 8 });
  return persons.map((person) => person.name);
}

export function heading(title, detail, ...actions) {
  return h(
    "header.heading",
    h("div", h("h1", title), h("p.muted", detail)),
    h("div.actions", actions),
  );
}

export function panel(title, ...content) {
  return h("section.panel", { ariaLabel: title }, h("header", h("h2", title)), content);
}

/** Pairs of a term and its value. Those with no value are left out. */
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.map(([term, value]) => value && [h("dt", term), h("dd", value)]),
  );
}
