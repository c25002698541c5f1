// Building the page. Users' text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);

/** Make an element. Attributes and children that are false or null are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** A class's name, which may wrap after an underscore. */
export const wrappable = (label) => label.split(/(?<=_)/).flatMap((part) => [part, h("wbr")]);

const SHORT_TEXT = 240;
const content = (field) => field.value || h("span", { class: "empty" }, "empty");

/** Lay out a row: images and sounds, then texts, then the other cells. */
export function rowParts(row) {
  const of = (...kinds) => row.fields.filter((field) => kinds.includes(field.kind));
  const [media, texts, cells] = [of("image", "sound", "missing"), of("text"), of("cell")];
  const isShort = !media.length && texts.map((field) => field.value).join().length < SHORT_TEXT;
  const text = (field) =>
    h("div", {},
      h("p", { class: "name" }, field.name),
      h("p", { class: isShort ? "text short" : "text", dir: "auto" }, content(field)));
  const cell = (field) =>
    h("div", {}, h("dt", {}, field.name), h("dd", { dir: "auto" }, content(field)));
  return [
    media.length > 0 && h("div", { class: "gallery" }, media.map(figure)),
    ...texts.map(text),
    cells.length > 0 && h("dl", {}, cells.map(cell)),
  ];
}

function figure(field) {
  const fault = (text) => h("p", { class: "fault" }, text);
  const error = (event) => event.target.replaceWith(fault("This file could not be loaded."));
  const shown = {
    image: () => h("img", { src: field.value, alt: `The ${field.name} to label`, error }),
    sound: () => h("audio", { src: field.value, controls: "", "aria-label": field.name, error }),
    missing: () => fault(`${field.value} is not in the folder of images and sounds.`),
  };
  return h("figure", {}, h("figcaption", { class: "name" }, field.name), shown[field.kind]());
}

/** Lay out guidelines: "# " begins a heading and "- " an item, and **this** or `this` is bold. */
export function prose(text) {
  const inline = (line) =>
    line.split(/\*\*(.+?)\*\*|`(.+?)`/).map((part, at) => (at % 3 && part ? h("b", {}, part) : part));
  const blocks = [];
  let open = null;
  for (const line of text.split(/\r?\n/)) {
    const [, mark, rest] = line.match(/^\s*(?:(#+|[-*])\s+)?(.*)/s);
    if (!rest) {
      open = null;
    } else if (mark?.startsWith("#")) {
      blocks.push(h("h3", { dir: "auto" }, inline(rest)));
      open = null;
    } else if (mark) {
      if (open?.tagName !== "UL") blocks.push((open = h("ul", { dir: "auto" })));
      open.append(h("li", {}, inline(rest)));
    } else if (open) {
      const isList = open.tagName === "UL";
      (isList ? open.lastChild : open).append(h("span", {}, isList ? " " : "\n", inline(rest)));
    } else {
      blocks.push((open = h("p", { dir: "auto" }, inline(rest))));
    }
  }
  return blocks;
}
