// A junction as an alignment, and as a sequence to design primers on.

import { button, html, note } from "dom";
import { number } from "format";

const isUsed = (letter) => /[A-Z]/.test(letter ?? "");

export function alignmentView([firstLabel, first, variant, secondLabel, second]) {
  const used = (row, name) => (_, column) => (isUsed(row[column]) ? name : "unused");
  const origin = (letter, column) => {
    const sides = [first[column], second[column]].map(isUsed);
    if (!isUsed(letter)) return "unused";
    if (sides[0] && sides[1]) return "both";
    return sides[0] ? "first" : sides[1] ? "second" : "novel";
  };
  const matches = (row) =>
    Array.from(row, (letter, column) => (isUsed(letter) && letter === variant[column] ? "|" : " ")).join("");
  const rows = [
    [firstLabel, coloured(first, used(first, "first"))],
    ["", matches(first)],
    ["variant", coloured(variant, origin)],
    ...(secondLabel
      ? [
          ["", matches(second)],
          [secondLabel, coloured(second, used(second, "second"))],
        ]
      : []),
  ];
  const lines = rows.map(([label, letters]) => [
    html("span", { class: "label" }, label),
    html("code", { class: label ? null : "unused" }, letters),
  ]);
  return html(
    "div",
    { class: "alignment scroll", tabindex: 0, role: "group", "aria-label": "Alignment of the junction" },
    lines,
  );
}

export const alignmentLegend = () =>
  note(
    "The variant, between the reference at its two ends; each label names the base next to the junction. Marked: ",
    html("span", { class: "both" }, "micro-homology"),
    " and ",
    html("span", { class: "novel" }, "inserted bases"),
    ".",
  );

/** Runs of letters that `classify` gives the same class. */
function coloured(letters, classify) {
  const runs = [];
  Array.from(letters).forEach((letter, column) => {
    const name = classify(letter, column);
    if (runs.at(-1)?.name === name) runs.at(-1).letters += letter;
    else runs.push({ name, letters: letter });
  });
  return runs.map((run) => html("span", { class: run.name }, run.letters));
}

export function primerView(event, { place, sequence, cut }) {
  const letters = html(
    "code",
    { class: "primer" },
    html("span", { class: "first" }, sequence.slice(0, cut)),
    html("span", { class: "second" }, sequence.slice(cut)),
  );
  const said = html("span", { role: "status", class: "muted" });
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(`>${event.name} junction after base ${cut}\n${sequence}\n`);
      said.textContent = "Copied.";
    } catch {
      // Browsers keep the clipboard from pages that are served without TLS or shown in a frame.
      getSelection().selectAllChildren(letters);
      said.textContent = "Selected; now copy it.";
    }
  };
  return html(
    "figure",
    null,
    html(
      "figcaption",
      { class: "heading" },
      `At ${place}: ${number(sequence.length)} bases, the junction after base ${number(cut)}`,
      html("span", { class: "controls" }, said, button("Copy as FASTA", copy)),
    ),
    letters,
  );
}
