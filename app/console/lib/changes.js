// Labelling and deleting. A target is `{id}` for one sighting, or else the listing's filters.

import { call } from "./api.js";

/** The target that is a whole track, or a lone sighting. */
export function wholeTrack({ camera, track, id, cover }) {
  return track === null ? { id: id ?? cover } : { camera, track };
}

export const label = (target, person) => change("PATCH", target, { person });
export const erase = (target) => change("DELETE", target);

function change(method, { id, ...params }, json) {
  return id
    ? call(method, `sightings/${id}`, { json })
    : call(method, "sightings", { params, json });
}
