// What the tables of events of a sample and of a cohort share: their filter and their common columns.

import { byId, data, html, kindTag } from "dom";
import { bases, someOf } from "format";
import { numeric } from "table";

export const eventLink = (name) => `#event=${encodeURIComponent(name)}`;

export const describingColumns = (genome) => [
  { title: "Type", value: (event) => event.kind, cell: (event) => kindTag(event.kind) },
  {
    title: "Position",
    value: (event) => genome.offset(event.contig, event.start),
    cell: (event) => event.place,
    class: "place",
  },
  numeric("Size", size, bases),
];

export function closingColumns() {
  const genes = {
    title: "Genes",
    value: (event) => event.genes[0] ?? null,
    cell: (event) => html("i", null, someOf(event.genes, 3)),
    class: "genes",
  };
  const filter = {
    title: "Filter",
    value: (event) => event.filters.join(),
    cell: (event) => filterStatus(event.filters),
  };
  return data.events.some((event) => event.genes.length) ? [genes, filter] : [filter];
}

export const filterStatus = (filters) =>
  filters.length
    ? filters.map((name) => html("span", { class: "filter", title: data.filters[name] }, name))
    : html("span", { class: "pass" }, "PASS");

const size = (event) => (event.length === null ? null : Math.abs(event.length));

/** Calls `show` with the events that the form admits, now and at every change. Every word typed must match. */
export function watchFilter(events, words, show) {
  const form = byId("event-filter");
  const { text, kind, status, size: least } = form.elements;
  const searched = events.map((event) =>
    [
      event.name,
      event.kind,
      event.description,
      event.place,
      event.place.replaceAll(",", ""),
      event.genes,
      event.filters,
      words(event),
    ]
      .flat()
      .join(" ")
      .toLowerCase(),
  );
  const update = () => {
    const wanted = text.value.toLowerCase().split(/\s+/);
    const admits = (event, index) =>
      ["", event.kind].includes(kind.value) &&
      ["", event.filters.length ? "filtered" : "passing"].includes(status.value) &&
      (size(event) ?? Infinity) >= Number(least.value) &&
      wanted.every((word) => searched[index].includes(word));
    show(events.filter(admits));
  };
  if (events.every((event) => event.filters.length)) status.value = "";
  form.oninput = update;
  form.onsubmit = (event) => event.preventDefault();
  update();
}
