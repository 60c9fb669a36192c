// Named values as a query or a form. A list repeats its name, and a blank is left out.

export const query = (fields) => append(new URLSearchParams(), fields);
export const form = (fields) => append(new FormData(), fields);

function append(target, fields) {
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if ((value ?? "") !== "") target.append(name, value);
  }
  return target;
}
