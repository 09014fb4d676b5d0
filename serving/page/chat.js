// The conversation on the page, and which reply's source is shown.

import { ask, asking, setTurns, settle, startConversation, turns } from "./conversation.js";
import { button, byId, element, notify } from "./dom.js";
import { showNoSource, showSource } from "./source.js";
import { fill, remember } from "./storage.js";
import { briefly, renderCitation, renderReply } from "./text.js";
import { currentView, isNarrow, showView } from "./views.js";

const LOW_CONFIDENCE = 0.5;
const pane = byId("chat"),
  list = byId("turns"),
  message = byId("message");
// By turn id: its `node`, and the `state` that it shows. A turn is redrawn only if that changes, to keep focus.
const drawn = new Map();
let selectedId = null,
  isAtEnd = true,
  onSelect = () => {};

export const selectedTurn = () => turns.find((turn) => turn.id === selectedId);

/** `control` is the citation or other passage that stands for `source`. */
function select(turn, source, answer, control) {
  selectedId = turn.id;
  for (const node of list.querySelectorAll("[aria-current]")) node.ariaCurrent = null;
  for (const node of [drawn.get(turn.id).node.querySelector(".reply"), control])
    if (node) node.ariaCurrent = true;
  if (source) showSource(source, answer);
  else showNoSource("This reply takes nothing from the documents.");
  onSelect();
}

function selectReply(turn) {
  select(turn, turn.result.sources[0], turn.result.answer, drawn.get(turn.id).node.querySelector(".citation"));
}

function replyNode(turn) {
  const { result } = turn,
    { sources, others, confidence } = result;
  const opening = (source, answer) => (event) => {
    showView("source");
    select(turn, source, answer, event.currentTarget);
    if (isNarrow()) byId("source-text").focus();
  };
  const otherNode = (other) =>
    button(
      "other",
      opening(other.sources[0], null),
      element("span.words", { dir: "auto" }, briefly(other.reply)),
      element("span.where", {}, renderCitation(other.sources[0])),
    );
  const isUnsure = result.grounded && confidence !== null && confidence < LOW_CONFIDENCE;
  const node = element(
    result.grounded ? "div.reply" : "div.reply.ungrounded",
    {},
    element("div.text", {}, renderReply(result)),
    isUnsure && element("p.unsure", {}, "Not sure that this answers your question"),
    !result.grounded && confidence === null && element("p.quiet", {}, "Not from the documents"),
    sources.map((source) => button("citation", opening(source, result.answer), renderCitation(source))),
    others.length > 0 &&
      element(
        "details",
        { ontoggle: ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }) },
        element("summary", {}, `${result.grounded ? "Other" : "Closest"} passages (${others.length})`),
        others.map(otherNode),
      ),
  );
  node.onclick = (event) => {
    // Selecting words to copy them is no request for the source.
    if (event.target.closest("button, details") || !getSelection().isCollapsed) return;
    if (isNarrow() ? sources.length : currentView() !== "compare") showView("source");
    selectReply(turn);
  };
  return node;
}

function failureNode(turn) {
  function edit() {
    fill(message, [turn.question, message.value].filter(Boolean).join("\n"));
    setTurns(turns.filter(({ id }) => id !== turn.id));
    message.focus();
  }
  const retry = () => (settle(turn.id, {}), message.focus());
  return element(
    "p.error",
    {},
    turn.error,
    " ",
    button("link", retry, "Try again"),
    " ",
    button("link", edit, "Edit"),
  );
}

function drawTurn(turn) {
  const delay = asking?.id === turn.id && asking.delay;
  const state = turn.result ? "answered" : `${turn.error} ${delay}`;
  if (!drawn.has(turn.id)) {
    const node = element("li", {}, element("p.question", { dir: "auto" }, turn.question), element("p"));
    drawn.set(turn.id, { node });
  }
  const entry = drawn.get(turn.id);
  if (entry.state !== state) {
    entry.state = state;
    const waiting = () => element("p.waiting", {}, delay || "Reading the documents…");
    entry.node.lastChild.replaceWith(
      turn.result ? replyNode(turn) : turn.error ? failureNode(turn) : waiting(),
    );
  }
  return entry.node;
}

/** The end of the conversation, or the start of the last turn if that is taller than the pane. */
function showNewest() {
  pane.scrollTop = pane.scrollHeight;
  const hidden =
    pane.getBoundingClientRect().top - (list.lastChild?.lastChild.getBoundingClientRect().top ?? Infinity);
  if (hidden > 0) pane.scrollTop -= hidden + 12;
}

function draw(answeredId) {
  for (const [id, { node }] of drawn) {
    if (!turns.some((turn) => turn.id === id)) (node.remove(), drawn.delete(id));
  }
  turns
    .map(drawTurn)
    .forEach(
      (node, index) => list.children[index] === node || list.insertBefore(node, list.children[index] ?? null),
    );
  byId("welcome").hidden = turns.length > 0;
  const answered = turns.find((turn) => turn.id === answeredId);
  const shown = answered ?? (selectedTurn() ? null : turns.findLast((turn) => turn.result));
  if (shown) {
    selectReply(shown);
  } else if (!selectedTurn()) {
    showNoSource("A reply's source appears here, with the quoted passage marked.");
    onSelect();
  }
  if (answered) {
    byId("announcer").textContent = answered.result.reply;
    const isBusyThere = byId("documents").contains(document.activeElement);
    if (!isNarrow() && currentView() === "documents" && !isBusyThere) showView("source");
  }
  if (answered || isAtEnd) showNewest();
}

function send(event) {
  event.preventDefault();
  if (!message.value.trim()) return;
  isAtEnd = true;
  notify("");
  ask(message.value.trim());
  fill(message, "");
  if (isNarrow()) showView("chat");
  message.focus();
}

function startAgain() {
  const before = turns;
  const undo = () => (notify(""), setTurns([...before, ...turns]), message.focus());
  if (before.length) notify("The chat was cleared.", { action: button("link", undo, "Undo") });
  setTurns([]);
  showView(isNarrow() ? "chat" : "documents");
  message.focus();
}

function fitMessage() {
  message.style.height = "auto";
  message.style.height = `${message.scrollHeight}px`;
}

export function startChat(selectionListener) {
  onSelect = selectionListener;
  remember(message);
  fitMessage();
  message.addEventListener("input", fitMessage);
  message.onkeydown = (event) =>
    event.key === "Enter" && !event.shiftKey && !event.isComposing ? send(event) : undefined;
  byId("composer").onsubmit = send;
  byId("new-chat").onclick = startAgain;
  pane.onscroll = () => (isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40);
  // A phone's keyboard, or a longer message, takes room from the conversation.
  new ResizeObserver(() => isAtEnd && showNewest()).observe(pane);
  startConversation(draw);
  if (!isNarrow()) message.focus();
}
