// Building elements. Strings always become text nodes or attribute values, so no name is ever read as markup.

export const data = JSON.parse(document.getElementById("data").textContent);

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (label, onclick, attributes) => html("button", { type: "button", onclick, ...attributes }, label);

export const note = (...children) => html("p", { class: "note" }, children);

export const kindTag = (kind) => html("span", { class: `kind ${kind}`, title: data.kinds[kind] }, kind);

/** Null, undefined and false are left out, as children and as attributes; a function is an event handler. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (isShown(child)) element.append(child);
  return element;
}

const isShown = (value) => value !== null && value !== undefined && value !== false;
