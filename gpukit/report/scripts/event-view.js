// All that is known of one event.

import { balanceFacts, balanceView } from "balance";
import { depthView } from "depth-view";
import { data, html, note } from "dom";
import { filterStatus, filterText, isShared, isSmall } from "event-list";
import { breakpointFolds } from "folds";
import { bases, decimal, number, percent, someOf } from "format";
import { pileupView } from "pileup";
import { alignmentLegend, alignmentView, primerViews } from "sequences";
import { effectTable, readsView, smallFacts, smallPrimer } from "small-view";

const MOST_GENES = 200;

export async function eventView(event) {
  const details = await unpack(data.events.indexOf(event)).catch(() => null);
  if (!details) return html("p", { class: "notice" }, "This file is incomplete, and lacks the event. Copy it again.");
  return [
    html("p", { class: "lead" }, details.statement),
    html("p", { class: "muted" }, html("b", null, event.place), " · ", event.description),
    event.doubts.map((doubt) => html("p", { class: "notice" }, `${data.doubts[doubt]}.`)),
    !isShared(event) &&
      event.filters.map((name) =>
        html("p", { class: "notice" }, html("b", null, `Filtered out as ${name}. `), filterText(event, name)),
      ),
    (isSmall(event) ? smallParts : details.snvs ? balanceParts : structuralParts)(event, details),
  ];
}

const smallParts = (event, details) => [
  factList(smallFacts(event, details)),
  part("Reads", readsView(details)),
  details.effects.length > 0 && part("Effects", effectTable(details)),
  part("Sequence for PCR primers", smallPrimer(event, details)),
];

const balanceParts = (event, details) => [
  factList([...balanceFacts(details), geneFact("Genes", event.genes)]),
  part("Allele balance", balanceView(event)),
];

const geneFact = (title, genes) => [title, genes.length > 0 && html("i", null, someOf(genes, MOST_GENES))];

function structuralParts(event, details) {
  const folded = details.breakpoints.filter((breakpoint) => breakpoint.folds.length);
  return [
    facts(event, details),
    part("Reads", pileupView(event, details.pileups)),
    part("Depth", depthView(event, details.depthPlots)),
    junctionParts(event, details),
    part(
      "RNA structure",
      folded.length ? breakpointFolds(folded) : note("Only the breakpoints of passing events are folded."),
    ),
  ];
}

/** The browser may still be reading the details when the page starts. */
async function unpack(index) {
  if (document.readyState === "loading") await new Promise((done) => addEventListener("DOMContentLoaded", done));
  const packed = document.querySelectorAll("script.packed")[Math.floor(index / data.blockSize)];
  const bytes = Uint8Array.from(atob(packed.text), (letter) => letter.charCodeAt(0));
  const block = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  return block[index % data.blockSize];
}

const part = (title, ...content) => html("div", { class: "part" }, html("h3", null, title), content);

function junctionParts(event, { junctions }) {
  if (!junctions.length) {
    return part(
      "Junction",
      note("No junction is known to the base, so there is no alignment and no sequence for primers."),
    );
  }
  const primers = junctions.map((junction, index) => primerViews(`${event.name}_junction${index + 1}`, junction));
  const advice =
    "Put one primer on each side of the bar. The flanks are the reference's, without the sample's point mutations.";
  return [
    part("Junction", junctions.map(alignmentView), alignmentLegend()),
    part("Sequence for PCR primers", primers, note(advice)),
  ];
}

function facts(event, details) {
  const trnas = new Set(
    details.breakpoints.filter((end) => end.nearbyTrnas).map((end) => `${end.place}: ${end.nearbyTrnas}`),
  );
  const sequence = (letters) => letters && [`${bases(letters.length)} `, html("code", null, letters)];
  return factList([
    ["Size", event.length !== null && bases(event.length)],
    ["Genotype", event.genotype],
    ["In the control", event.controlGenotype],
    ["Allele fraction", event.fraction !== null && percent(event.fraction)],
    ["Copies", event.copyNumber !== null && decimal(1)(event.copyNumber)],
    ["Split reads", number(event.splitReads)],
    ["Pairs", number(event.pairs)],
    ["Reference fragments", number(details.referenceFragments)],
    ["Breakpoints", details.precise ? "exact" : "approximate"],
    ["Quality", number(event.quality)],
    ["Filter", filterStatus(event)],
    ["Micro-homology", sequence(details.homology)],
    ["Inserted bases", sequence(details.inserted)],
    geneFact("Genes", event.genes),
    geneFact("Inverted genes", event.inverted),
    ["VCF IDs", event.ids.join(", ")],
    ["tRNAs near a breakpoint", trnas.size > 0 && [...trnas].map((line) => html("div", null, line))],
  ]);
}

function factList(entries) {
  const entry = ([name, value]) => html("div", null, html("dt", null, name), html("dd", null, value));
  return html("dl", { class: "facts" }, entries.filter(([, value]) => value).map(entry));
}
