// Words and tables. Names from a recording reach the page only as text nodes, never as markup,
// and never go through Plotly, which reads tags in its labels.
"use strict";

const ROWS_SHOWN = 12; // before a list folds

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);

const number = (value) => (value === null ? "–" : String(Number(value.toPrecision(3))));
const ratio = (value) => (value === null ? "–" : value < 0.1 || value > 99 ? number(+value.toPrecision(2)) : value.toFixed(2));
const seconds = (value) => `${number(value)} s`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const matches = (name, query) => query.toLowerCase().split(/\s+/).every((word) => name.toLowerCase().includes(word));

function make(tag, content, properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[content].flat(Infinity));
  return node;
}

const breakable = (name) => name.split(/(?<=.[./_])/).map((part) => [part, make("wbr", [])]);
const paragraph = (lead, ...content) => make("p", [make("strong", lead), " ", content]);

function action(content, act) {
  return make("a", content, { href: "#", onclick: (event) => (event.preventDefault(), act()) });
}

function listed(items, limit = Infinity) {
  const shown = items.length > limit + 1 ? [...items.slice(0, limit), `${items.length - limit} more`] : items;
  return shown.map((item, i) => [i === 0 ? "" : i === shown.length - 1 ? " and " : ", ", item]);
}

// Put the first few items in a list, and a button for the rest after it.
function fold(list, items, shown = ROWS_SHOWN) {
  if (list.nextElementSibling?.className === "unfold") list.nextElementSibling.remove();
  list.append(...items.slice(0, shown));
  const onclick = () => fold(list, items, Infinity);
  if (items.length > shown) list.after(make("button", `Show all ${items.length}`, { onclick, className: "unfold" }));
}

// `classes` are those of the first columns.
function fillTable(id, titles, rows, classes = ["name"], shown = ROWS_SHOWN) {
  const row = (tag, items) =>
    make("tr", items.map((item, i) => {
      const cell = item instanceof HTMLTableCellElement ? item : make(tag, item);
      if (classes[i]) cell.classList.add(classes[i]);
      return cell;
    }));
  element(id).replaceChildren(row("th", titles));
  fold(element(id), rows.map((items) => row("td", items)), shown);
}
