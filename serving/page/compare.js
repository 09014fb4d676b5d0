// Plain beam search beside cluster beam search, for the selected question.

import { request } from "./api.js";
import { selectedTurn } from "./chat.js";
import { historyOf } from "./conversation.js";
import { byId, element } from "./dom.js";
import { briefly } from "./text.js";
import { uploadFields } from "./uploads.js";

const beams = byId("beams"),
  clusters = byId("clusters");
let running = null;

function searchNode(title, { reply, candidates }, isClustered) {
  const unique = candidates.filter((candidate) => candidate.unique).length;
  const candidateNode = ({ text, log_prob, chosen, unique, cluster }) =>
    element(
      `li${chosen ? ".chosen" : ""}${unique ? ".unique" : ""}`,
      {},
      element("span.score", { title: "Log-probability" }, log_prob.toFixed(1)),
      element(
        "div",
        {},
        element("p.words", { dir: "auto" }, briefly(text)),
        chosen && element("span.tag.reply-tag", {}, "the reply"),
        unique && element("span.tag.unique-tag", {}, "only here"),
        isClustered && element("span.tag", {}, `cluster ${cluster}`),
      ),
    );
  return element(
    "div.search",
    {},
    element("h3", {}, title),
    element("p.quiet", {}, `${candidates.length} found, ${unique} only here`),
    element("p.replied", {}, element("b", {}, "Reply: "), briefly(reply)),
    element("ol", {}, candidates.map(candidateNode)),
  );
}

function problem(turn) {
  if (!turn) return "Ask a question first.";
  if (!beams.validity.valid) return `Beams must be a whole number from 2 to ${beams.max}.`;
  clusters.max = beams.value;
  return clusters.validity.valid ? "" : `Clusters must be a whole number from 2 to ${clusters.max}.`;
}

export async function compare() {
  running?.abort();
  const { signal } = (running = new AbortController()),
    turn = selectedTurn(),
    note = byId("compare-note");
  byId("compared").textContent = turn?.question ?? "";
  byId("searches").replaceChildren();
  if ((note.textContent = problem(turn))) return;
  note.textContent = "Searching…";
  const asked = { history: historyOf(turn), beams: beams.valueAsNumber, clusters: clusters.valueAsNumber };
  try {
    const { plain, clustered } = await request("compare", { ...asked, ...(await uploadFields()) }, signal);
    note.textContent = "";
    byId("searches").replaceChildren(
      searchNode("Plain beam search", plain, false),
      searchNode("Cluster beam search", clustered, true),
    );
  } catch (error) {
    if (!signal.aborted) note.textContent = error.message;
  }
}

export function startCompare(about) {
  [beams.value, clusters.value, beams.max] = [about.beams, about.clusters, about.max_beams];
  byId("search-sizes").onsubmit = (event) => (event.preventDefault(), compare());
}
