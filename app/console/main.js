// Find out who is asking, and show the page that the address names.

import { claim, current, link } from "./lib/address.js";
import { caller, can, identify, signOut } from "./lib/api.js";
import { forgetCrops } from "./lib/crops.js";
import { fill, h, named } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { gallery } from "./pages/gallery.js";
import { person } from "./pages/person.js";
import { persons } from "./pages/persons.js";
import { review } from "./pages/review.js";
import { search } from "./pages/search.js";
import { signIn } from "./pages/sign-in.js";
import { status } from "./pages/status.js";
import { button } from "./parts/controls.js";
import { closeDialogs } from "./parts/dialogs.js";
import { empty, failure, loading } from "./parts/notices.js";

const PAGES = {
  search: { title: "Search", make: search, scope: "search" },
  gallery: { title: "Gallery", make: gallery, scope: "search" },
  persons: { title: "Persons", make: persons, scope: "search" },
  person: { title: "Person", make: person, scope: "search", under: "persons" },
  review: { title: "Review", make: review, scope: "admin" },
  status: { title: "Status", make: status },
};

const [main, nav, account] = ["main", "nav", ".account"].map((one) => document.querySelector(one));
let visit = new AbortController();

/** End the present page's requests and listeners, and give the signal that will end the next's. */
function leave() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
  forgetCrops();
  return visit.signal;
}

async function show() {
  const signal = leave();
  fill(main, loading());
  try {
    await identify(signal);
    claim(caller.name);
    const { page: asked, params } = current();
    const name = Object.hasOwn(PAGES, asked) ? asked : "search";
    const page = PAGES[name];
    document.title = `${page.title} · Resight`;
    showBar(page.under ?? name);
    const allowed = !page.scope || can(page.scope);
    const content = allowed ? await page.make(params, signal) : forbidden(page);
    if (!signal.aborted) fill(main, content);
  } catch (error) {
    if (signal.aborted) return;
    fill(main, error.status === 401 ? signIn(show) : failure(error, show));
    main.querySelector("[type=password]")?.focus();
  }
}

function showBar(open) {
  const tab = ([name, { title, under }]) =>
    !under && h("a", { href: link(name), ariaCurrent: name === open && "page" }, icon(name), title);
  fill(nav, Object.entries(PAGES).map(tab));
  fill(account, caller.name && [icon("key"), named(caller.name), button("Sign out", signOut)]);
}

function forbidden({ title, scope }) {
  const advice = `${title} needs a key with the scope “${scope}”. Sign out to use another key.`;
  return empty("key", "This key cannot do that", advice);
}

addEventListener("hashchange", show);
// Or else a picture that is dropped beside its target would replace the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
