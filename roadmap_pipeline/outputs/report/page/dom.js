// Helpers for building the page. Users' ids and names only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export const config = JSON.parse(byId("config").textContent);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function swatch(tag, background, className = "") {
  const made = element(tag, { className });
  made.style.background = background;
  return made;
}

export const link = (href, text) => element("a", { href, target: "_blank", rel: "noreferrer" }, text);

export const inWords = (name) =>
  name
    .replaceAll("_", " ")
    .replace(" oneway", " one-way")
    .replace(/^./, (first) => first.toUpperCase());

export const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
