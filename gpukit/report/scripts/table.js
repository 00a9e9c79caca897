// A sortable table that builds only the rows of its current page, so that its size does not matter.

import { button, html } from "dom";
import { number } from "format";

const PRINTED_ROWS = 500;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * A column has a `title`, the `value` of a row to sort by (null sorts last), and optionally a `cell` to show in its
 * place, a `class` and a `hint`. With `open`, a row can be clicked; give the keyboard a link or button in one cell.
 * `total` counts the rows before any filter.
 */
export class Table {
  #rows = [];
  #page = 0;
  #order = null;
  #current = null;

  constructor(parent, { columns, noun, total, pageSize, printedRows = PRINTED_ROWS, open }) {
    Object.assign(this, { columns, noun, total, pageSize, open });
    this.headers = columns.map((column) =>
      html(
        "th",
        { scope: "col", class: column.class, title: column.hint },
        button(column.title, () => this.#sortBy(column)),
      ),
    );
    this.body = html("tbody", { onkeydown: (event) => this.#step(event) });
    this.status = html("span", { role: "status" });
    this.turners = [button("Previous page", () => this.#turn(-1)), button("Next page", () => this.#turn(1))];
    parent.append(
      html(
        "div",
        { class: "scroll" },
        html("table", null, html("thead", null, html("tr", null, this.headers)), this.body),
      ),
      html("div", { class: "pager" }, this.status, html("span", { class: "controls" }, this.turners)),
    );
    addEventListener("beforeprint", () => this.#draw(0, printedRows));
    addEventListener("afterprint", () => this.#draw());
  }

  /** All rows, in the order shown. */
  get rows() {
    return this.#rows;
  }

  show(rows) {
    this.#rows = [...rows];
    this.#page = 0;
    if (this.#order) this.#sort();
    this.#draw();
  }

  /** Highlight a row and turn to its page. */
  mark(row) {
    this.#current = row;
    this.#page = Math.floor(Math.max(this.#rows.indexOf(row), 0) / this.pageSize);
    this.#draw();
  }

  focusMarked() {
    this.body.querySelector("[aria-current] :is(a, button)")?.focus();
  }

  #sortBy(column) {
    const sign = this.#order?.column === column ? -this.#order.sign : 1;
    this.#order = { column, sign };
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[this.columns.indexOf(column)].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    this.show(this.#rows);
  }

  #sort() {
    const { column, sign } = this.#order;
    const keyed = this.#rows.map((row) => [column.value(row), row]);
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    });
    this.#rows = keyed.map(([, row]) => row);
  }

  #turn(pages) {
    this.#page += pages;
    this.#draw();
    // A button that is disabled while it has the focus would lose the keyboard's place.
    if (this.turners[pages > 0 ? 1 : 0].disabled) this.turners[pages > 0 ? 0 : 1].focus();
  }

  #step(event) {
    const row = event.target.closest("tr");
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.querySelector("a, button")?.focus();
  }

  #draw(first = this.#page * this.pageSize, size = this.pageSize) {
    const shown = this.#rows.slice(first, first + size);
    const total = this.#rows.length;
    this.body.replaceChildren(...shown.map((row) => this.#line(row)));
    const part = total > size ? `${number(first + 1)}–${number(first + shown.length)} of ` : "";
    const hidden = this.total > total ? `; the filter hides ${number(this.total - total)}` : "";
    this.status.textContent = `${part}${number(total)} ${this.noun}${total === 1 ? "" : "s"}${hidden}`;
    [this.turners[0].disabled, this.turners[1].disabled] = [first === 0, first + size >= total];
    for (const turner of this.turners) turner.hidden = total <= size;
  }

  #line(row) {
    const cells = this.columns.map((column) => html("td", { class: column.class }, (column.cell ?? column.value)(row)));
    // Selecting a cell's text also ends in a click.
    const onclick = ({ target }) => (target.matches("button") || getSelection().isCollapsed) && this.open?.(row);
    return html("tr", { onclick, class: this.open && "opens", "aria-current": row === this.#current && "true" }, cells);
  }
}

/** A column of numbers. */
export const numeric = (title, value, format, hint) => ({
  title,
  value,
  cell: (row) => format(value(row)),
  class: "number",
  hint,
});
