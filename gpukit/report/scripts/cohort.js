// The page of the cohort: gains and losses, and events by sample.

import { MARGIN, WIDTH, canvas, scale, text } from "chart";
import { byId, data, html, svg } from "dom";
import { closingColumns, describingColumns, eventLink, watchFilter } from "event-list";
import { number, percent } from "format";
import { Genome } from "genome";
import { Table, numeric } from "table";

const LABEL_LETTERS = 24;
const MOST_LEVEL_HEADERS = 4;

const genome = new Genome(data.contigs);
const cells = data.cells.map(([genotype, fraction, status]) => ({ genotype, fraction, status }));

byId("changes-plot").append(changesPlot());
if (data.events.length) showEvents();
document.body.classList.add("ready");

function changesPlot() {
  const labels = data.samples.map((name) =>
    name.length > LABEL_LETTERS ? `${name.slice(0, LABEL_LETTERS - 1)}…` : name,
  );
  const x = scale([0, genome.size], [12 + 7 * Math.max(...labels.map((label) => label.length)), WIDTH - MARGIN.right]);
  const rowHeight = labels.length > 20 ? 14 : 24;
  const bottom = 10 + rowHeight * labels.length;
  const rows = data.changes.map((changes, sample) => {
    const top = 10 + rowHeight * sample;
    const boxes = (state) =>
      changes
        .filter((change) => change[3] === state)
        .map(([contig, start, end]) => [start, end].map((position) => Math.round(x(genome.offset(contig, position)))))
        .map(([left, right]) => `M${left} ${top + 2}H${Math.max(right, left + 1.5)}v${rowHeight - 4}H${left}Z`);
    return [
      text(x(0) - 8, top + rowHeight / 2 + 4, "end", labels[sample], { class: "contig" }),
      svg("path", { class: "grid", d: `M${x(0)} ${top + rowHeight / 2}H${x.range[1]}` }),
      ["gain", "loss"].map((state) =>
        svg("path", { class: `change ${state}`, d: [...new Set(boxes(state))].join("") }),
      ),
    ];
  });
  return canvas(WIDTH, bottom + 38, "Gains and losses along the genome, by sample", genome.axis(x, 10, bottom), rows);
}

function showEvents() {
  const carriers = (event) => data.samples.filter((_, sample) => cells[event.cells[sample]].status === "PASS");
  const columns = [
    {
      title: "Event",
      value: (event) => event.name,
      cell: (event) => html("span", { title: event.description }, event.name),
    },
    ...describingColumns(genome),
    ...closingColumns(),
    numeric("Samples", (event) => carriers(event).length, number, "Samples with a passing call"),
    ...data.samples.map((name, sample) => ({
      title: name,
      hint: name,
      class: data.samples.length > MOST_LEVEL_HEADERS ? "call upright" : "call",
      value: (event) => cells[event.cells[sample]].fraction,
      cell: (event) => callCell(event, name, cells[event.cells[sample]]),
    })),
  ];
  const table = new Table(byId("event-table"), { columns, noun: "event", total: data.events.length, pageSize: 25 });
  watchFilter(data.events, carriers, (events) => table.show(events));
}

/** The sample's own call is a link to it in the sample's report. */
function callCell(event, sample, { genotype, fraction, status }) {
  const state = status === "PASS" ? "carried" : status || genotype.includes("1") ? "doubted" : "absent";
  const attributes = {
    class: `${state} ${event.kind}`,
    style: `--fraction: ${fraction ?? 1}`,
    title: `${sample}: allele fraction ${percent(fraction)}, ${status ?? "no call of its own"}`,
    href: status && `./${encodeURIComponent(sample)}/report.html${eventLink(event.name)}`,
  };
  return html(status ? "a" : "span", attributes, genotype);
}
