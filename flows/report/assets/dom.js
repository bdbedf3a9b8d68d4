"use strict";
// Text reaches the page only as text nodes, so nothing in the data can become markup.

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function fill(id, ...children) {
  byId(id).replaceChildren(...children);
}

/** Show or hide an element, and say which. */
function showIf(id, condition) {
  byId(id).hidden = !condition;
  return Boolean(condition);
}

/** A column is `{ title, cell, text }`, and holds numbers unless `text`. The first names its row. */
function table(columnsOrFalse, rows) {
  const columns = columnsOrFalse.filter(Boolean);
  const style = (column, i) => (i === 0 || column.text ? {} : { class: "number" });
  const titles = columns.map((column, i) => element("th", { scope: "col", ...style(column, i) }, column.title));
  const cell = (row, column, i) =>
    i === 0 ? element("th", { scope: "row" }, column.cell(row)) : element("td", style(column, i), column.cell(row));
  const line = (row) =>
    row.heading
      ? element("tr", { class: "group" }, element("th", { colspan: columns.length }, row.heading))
      : element("tr", {}, ...columns.map((column, i) => cell(row, column, i)));
  const head = element("thead", {}, element("tr", {}, ...titles));
  return element("table", {}, head, element("tbody", {}, ...rows.map(line)));
}

/** A column of figures, or false if no row has one. */
const figureColumn = (rows, title, of, style) =>
  rows.some((row) => isKnown(of(row))) && { title, cell: (row) => shown(of(row), style) };
