// Builds elements from data. A string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

// Attributes and children that are false, null or undefined are left out.
const present = (value) => value !== false && value != null;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(present));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A state in a word, with a dot of its colour.
export const badge = (tone, word) => html("span", { class: `badge ${tone}` }, word);

// Gives parent these children, changing only what differs, so that focus,
// selected text and animations outlast each refresh.
export function render(parent, ...children) {
  const wanted = [...fill(document.createDocumentFragment(), {}, children).childNodes];
  wanted.forEach((node, i) => (parent.childNodes[i] ? patch(parent.childNodes[i], node) : parent.append(node)));
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType === Node.TEXT_NODE) return node.replaceWith(wanted);
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) node.setAttribute(name, value);
  render(node, ...wanted.childNodes);
}

// A table with a row for each item. Each column is a function that fills its cell.
export function table(columns, items) {
  const cells = (item) => Object.entries(columns).map(([name, cell]) => html("td", { "data-column": name }, cell(item)));
  return html("table", {},
    html("thead", {}, html("tr", {}, Object.keys(columns).map((name) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, items.map((item) => html("tr", {}, cells(item)))));
}
