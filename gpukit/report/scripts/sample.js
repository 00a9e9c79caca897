// The page of one sample: joins the plot, the table and the open event.

import { button, byId, data, html } from "dom";
import { closingColumns, describingColumns, eventLink, watchFilter } from "event-list";
import { eventView } from "event-view";
import { windowFigure } from "folds";
import { decimal, number, percent } from "format";
import { Genome } from "genome";
import { GenomePlot } from "genome-plot";
import { showLibrary } from "library";
import { Table, numeric } from "table";

const genome = new Genome(data.contigs);
const plot = new GenomePlot(genome, open);
const panel = byId("event");
const table = panel && eventTable();
let shown = null;

showLibrary((contig) => zoomTo(genome.span(contig)));
byId("window-folds")?.append(...data.windows.map(windowFigure));
if (panel) await startEvents();
else plot.show([]);
document.body.classList.add("ready");

function eventTable() {
  const columns = [
    { title: "Event", value: (event) => event.name, cell: (event) => button(event.name, null, { class: "link" }) },
    ...describingColumns(genome),
    { title: "Genotype", value: (event) => event.genotype },
    numeric("Fraction", (event) => event.fraction, percent, "The share of fragments that carry the variant"),
    numeric("Split", (event) => event.splitReads, number, "Reads that cross the junction"),
    numeric("Pairs", (event) => event.pairs, number, "Pairs with a read on each side of the junction"),
    numeric("Copies", (event) => event.copyNumber, decimal(1)),
    numeric("Quality", (event) => event.quality, number),
    ...closingColumns(),
  ];
  return new Table(byId("event-table"), { columns, noun: "event", total: data.events.length, pageSize: 15, open });
}

async function startEvents() {
  watchFilter(
    data.events,
    () => [],
    (events) => {
      table.show(events);
      plot.show(events);
    },
  );
  const linked = (hash = location.hash) =>
    data.events.find(({ name }) => name === new URLSearchParams(hash.slice(1)).get("event"));
  addEventListener("hashchange", () => linked() && open(linked()));
  for (const link of document.querySelectorAll(".leading a")) {
    link.onclick = (click) => {
      click.preventDefault(); // the hash may be this event's already, and then would not change
      open(linked(link.hash));
    };
  }
  panel.addEventListener("keydown", ({ key }) => key === "Escape" && table.focusMarked());
  await (linked() ? open(linked()) : display(table.rows[0]));
}

async function open(event) {
  history.replaceState(null, "", new URL(eventLink(event.name), location.href));
  await display(event);
  panel.focus({ preventScroll: true });
  panel.scrollIntoView();
}

async function display(event) {
  shown = event;
  const view = await eventView(event, navigation(event));
  if (shown !== event) return; // another was chosen meanwhile
  panel.replaceChildren(view);
  panel.hidden = false;
  table.mark(event);
}

function navigation(event) {
  const stepper = (label, by) =>
    button(
      label,
      async () => {
        await open(table.rows.at((table.rows.indexOf(event) + by) % table.rows.length) ?? event);
        panel.querySelector(`[name=${label}]`).focus();
      },
      { name: label },
    );
  const margin = Math.max(event.end - event.start, 10 * data.binSize);
  const around = [genome.offset(event.contig, event.start) - margin, genome.offset(event.contig, event.end) + margin];
  return html(
    "div",
    { class: "controls" },
    button("Show in the genome", () => zoomTo(around)),
    button("Back to the table", () => table.focusMarked()),
    stepper("Previous", -1),
    stepper("Next", 1),
  );
}

function zoomTo(span) {
  plot.zoom(span);
  byId("view").elements.whole.focus({ preventScroll: true });
  byId("genome").scrollIntoView();
}
