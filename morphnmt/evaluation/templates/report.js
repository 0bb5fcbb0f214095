// Sorts, filters and renders the sentences, one page at a time. Text enters the document only as
// text nodes, never as markup.
"use strict";

const PAGE_SIZE = 50;
const MAX_ALIGNMENT_CELLS = 1e6;
const ANY_FORM = "form";
// Matches every character. Letters are grouped as in feature_analysis.py.
const TOKEN = /[\p{L}\p{M}]+|\p{N}+|[^]/gu;

const excerpts = JSON.parse(document.getElementById("excerpts").textContent);
const form = document.getElementById("controls");
const controls = form.elements;
let sentenceIndices = [];
let pageIndex = 0;

function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  for (const child of children) element.append(child);
  return element;
}

function getSelectedOutputs() {
  const excerpt = excerpts[controls.testSet.selectedIndex];
  const system = excerpt.outputs[controls.system.selectedIndex];
  return { excerpt, system, baseline: excerpt.outputs[controls.baseline.selectedIndex] };
}

function getDifference({ system, baseline }, index) {
  return Math.round(10 * (system.scores[index] - baseline.scores[index])) / 10;
}

function listShownOutputs({ excerpt, system, baseline }) {
  return controls.scope.value === "all" ? excerpt.outputs : [...new Set([baseline, system])];
}

function splitTokens(line) {
  return line.match(TOKEN) ?? [];
}

/** Returns the indices of the `tokens` outside a longest common subsequence with `otherTokens`. */
function findDifferences(tokens, otherTokens) {
  const indices = [...tokens.keys()].filter((index) => tokens[index] !== " ");
  const others = otherTokens.filter((token) => token !== " ");
  const width = others.length + 1;
  if (indices.length * width > MAX_ALIGNMENT_CELLS) {
    const otherSet = new Set(others);
    return new Set(indices.filter((index) => !otherSet.has(tokens[index])));
  }
  // lengths[i * width + j] is the length for the suffixes that start at i and j.
  const lengths = new Uint16Array((indices.length + 1) * width);
  for (let i = indices.length - 1; i >= 0; i--) {
    for (let j = others.length - 1; j >= 0; j--) {
      const cell = i * width + j;
      const isEqual = tokens[indices[i]] === others[j];
      lengths[cell] = isEqual ? lengths[cell + width + 1] + 1 : Math.max(lengths[cell + width], lengths[cell + 1]);
    }
  }
  const differences = new Set(indices);
  for (let i = 0, j = 0; i < indices.length && j < others.length; ) {
    if (tokens[indices[i]] === others[j]) {
      differences.delete(indices[i]);
      i++;
      j++;
    } else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) i++;
    else j++;
  }
  return differences;
}

function describeError([, referenceForm, differences]) {
  const features = Object.entries(differences).map(
    ([name, [actual, expected]]) => `${name}: ${actual} instead of ${expected}`,
  );
  return [`Reference: ${referenceForm}`, ...features].join("\n");
}

/** Returns the nodes of `line`. `otherLine` is null to mark no differences. */
function renderLine(line, otherLine, errors = [], novelOffsets = []) {
  const tokens = splitTokens(line);
  const differences = otherLine === null ? new Set() : findDifferences(tokens, splitTokens(otherLine));
  const errorByOffset = new Map(errors.map((error) => [error[0], error]));
  const novelOffsetSet = new Set(novelOffsets);
  let offset = 0; // in code points, as in Python
  return tokens.map((token, index) => {
    const error = errorByOffset.get(offset);
    const marks = { different: differences.has(index), inflection: error, novel: novelOffsetSet.has(offset) };
    offset += [...token].length;
    const className = Object.keys(marks).filter((name) => marks[name]).join(" ");
    if (!className) return token;
    const element = createElement("span", className, token);
    if (error) {
      element.title = describeError(error);
      element.dataset.reference = error[1];
    }
    return element;
  });
}

function renderRow(label, score, nodes) {
  const text = createElement("td", "text");
  text.dir = "auto";
  for (const node of nodes) text.append(node);
  return createElement("tr", "", createElement("th", "label", label), createElement("td", "score", score), text);
}

function renderSentence(selection, index) {
  const { excerpt, system, baseline } = selection;
  const comparand = controls.comparand.value;
  const rows = excerpt.sources.length ? [renderRow("Source", "", [excerpt.sources[index]])] : [];
  for (const [position, lines] of excerpt.references.entries()) {
    const otherLine = comparand === "reference" && position === 0 ? system.lines[index] : null;
    rows.push(renderRow("Reference", "", renderLine(lines[index], otherLine)));
  }
  for (const output of listShownOutputs(selection)) {
    const otherLine = {
      reference: excerpt.references[0][index],
      baseline: (output === baseline ? system : baseline).lines[index],
      none: null,
    }[comparand];
    const nodes = renderLine(output.lines[index], otherLine, output.inflection_errors[index], output.novel_offsets[index]);
    rows.push(renderRow(output.label, output.scores[index].toFixed(1), nodes));
  }
  const difference = getDifference(selection, index);
  const change = system === baseline ? "" : `, chrF ${difference > 0 ? "+" : ""}${difference.toFixed(1)}`;
  const caption = createElement("caption", "", `Sentence ${index + 1}${change}`);
  return createElement("table", "sentence", caption, createElement("tbody", "", ...rows));
}

function renderPage(newPageIndex) {
  pageIndex = newPageIndex;
  const selection = getSelectedOutputs();
  const start = pageIndex * PAGE_SIZE;
  const indices = sentenceIndices.slice(start, start + PAGE_SIZE);
  const end = start + indices.length;
  document.getElementById("sentence-list").replaceChildren(...indices.map((index) => renderSentence(selection, index)));
  document.getElementById("previous").disabled = pageIndex === 0;
  document.getElementById("next").disabled = end === sentenceIndices.length;
  const { references, total_count: totalCount } = selection.excerpt;
  const range = indices.length ? `${start + 1}–${end} of ${sentenceIndices.length}` : "No matching";
  const limit = references[0].length < totalCount ? `, among the first ${references[0].length} of ${totalCount}` : "";
  document.getElementById("status").textContent = `${range} sentences${limit}`;
}

function selectSentences() {
  const selection = getSelectedOutputs();
  const { excerpt, system } = selection;
  const query = controls.query.value.normalize().toLowerCase();
  const feature = controls.feature.value;
  const minDifference = Number(controls.minDifference.value);
  const texts = [excerpt.sources, ...excerpt.references, ...listShownOutputs(selection).map((output) => output.lines)];
  const getSortKey = {
    position: (index) => index,
    gain: (index) => -getDifference(selection, index),
    loss: (index) => getDifference(selection, index),
    score: (index) => system.scores[index],
  }[controls.order.value];
  const hasFeature = ([, , differences]) => feature === ANY_FORM || feature in differences;
  sentenceIndices = [...system.lines.keys()]
    .filter((index) => Math.abs(getDifference(selection, index)) >= minDifference)
    .filter((index) => !feature || system.inflection_errors[index].some(hasFeature))
    .filter((index) => !query || texts.some((lines) => lines[index]?.toLowerCase().includes(query)))
    .sort((first, second) => getSortKey(first) - getSortKey(second));
  renderPage(0);
}

/** Lists the systems and the wrong features of the selected test set. */
function updateOptions() {
  const { outputs } = excerpts[controls.testSet.selectedIndex];
  const labels = outputs.map((output) => output.label);
  const secondSystemIndex = Math.max(0, outputs.findIndex((output) => output.group !== outputs[0].group));
  for (const [select, defaultIndex] of [[controls.baseline, 0], [controls.system, secondSystemIndex]]) {
    const previousIndex = labels.indexOf(select.value);
    select.replaceChildren(...labels.map((label) => new Option(label, label)));
    select.selectedIndex = previousIndex < 0 ? defaultIndex : previousIndex;
  }
  const errors = outputs.flatMap((output) => output.inflection_errors.flat());
  const features = new Set(errors.flatMap(([, , differences]) => Object.keys(differences)));
  const names = errors.length ? [ANY_FORM, ...[...features].sort()] : [];
  controls.feature.replaceChildren(new Option("any output", ""), ...names.map((name) => new Option(`a wrong ${name}`, name)));
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", (event) => {
  if (event.target === controls.testSet) updateOptions();
  if (event.target instanceof HTMLSelectElement) selectSentences();
});
form.addEventListener("input", (event) => {
  if (event.target instanceof HTMLInputElement) selectSentences();
});
document.getElementById("previous").addEventListener("click", () => renderPage(pageIndex - 1));
document.getElementById("next").addEventListener("click", () => renderPage(pageIndex + 1));
controls.testSet.append(...excerpts.map((excerpt) => new Option(excerpt.test_set, excerpt.test_set)));
updateOptions();
selectSentences();
