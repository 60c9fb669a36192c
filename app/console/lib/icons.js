// Line icons on a 24 × 24 grid.

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4m0 3v.01",
  alerts: "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zm6 3.5h4",
  back: "M15 5l-7 7 7 7",
  box: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
  close: "M6 6l12 12M18 6 6 18",
  download: "M12 4v12m-5-5 5 5 5-5M4 16v4h16v-4",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  gallery: "M4 4h6v7H4zm10 0h6v7h-6zM4 15h6v5H4zm10 0h6v5h-6z",
  info: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0m9-1v5m0-8v.01",
  key: "M4 15a4 4 0 1 0 8 0 4 4 0 1 0-8 0m7-3 9-8m-4 4 3 3",
  merge: "M6 4v3c0 5 6 4 6 9v4m6-16v3c0 5-6 4-6 9",
  persons: "M8 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M4 21c0-8 16-8 16 0",
  report: "M6 3h8l5 5v13H6zm8 0v5h5M9 13h7m-7 4h7",
  review: "M3 5h7v14H3zm11 0h7v14h-7z",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0m12 5 5 5",
  split: "M6 20v-3c0-5 6-4 6-9V4m6 16v-3c0-5-6-4-6-9",
  status: "M3 12h4l3-8 4 16 3-8h4",
  tick: "M5 13l4 4L19 7",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  undo: "M9 5 4 10l5 5M4 10h11a5 5 0 0 1 0 10h-3",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  visits:
    "M3 18a2 2 0 1 0 4 0 2 2 0 1 0-4 0M17 6a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 18h8a3 3 0 0 0 0-6H9a3 3 0 0 1 0-6h8",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
