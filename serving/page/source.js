// The document that a reply quoted, with the quote marked and the answer stressed.

import { request } from "./api.js";
import { button, byId } from "./dom.js";
import { answerMarks, indexOfCharacter, renderCitation, renderText } from "./text.js";
import { findUpload } from "./uploads.js";

// A long document is shown this many characters to each side of the quote, and more on request.
const REACH = 30_000;
const pane = byId("source-text");
let latest = 0;

export function showNoSource(why) {
  latest += 1;
  draw([], why, []);
}

/** `source` has a `name` and `is_upload`. A reply's also has the `version` that it quoted, and `marks`. */
export async function showSource(source, answer = null) {
  const mine = ++latest,
    title = renderCitation(source);
  let found,
    problem = "This file has since been removed.";
  try {
    found = await (source.is_upload
      ? findUpload(source.name)
      : request(`document?${new URLSearchParams({ name: source.name })}`));
  } catch (error) {
    if (error.status !== 404) problem = error.message;
  }
  if (mine !== latest) return;
  if (!found) return draw(title, problem, []);
  const { text } = found,
    hasChanged = source.version && source.version !== found.version;
  const quoted = (hasChanged ? [] : (source.marks ?? [])).map(([start, end]) => ({
    start: indexOfCharacter(text, start),
    end: indexOfCharacter(text, end),
    kind: "mark",
  }));
  const marks = [...quoted, ...answerMarks(text, quoted, answer)];
  let from = lineStart(text, (quoted[0]?.start ?? 0) - REACH);
  let to = lineStart(text, (quoted.at(-1)?.end ?? 0) + REACH);

  function blocks() {
    const earlier = () => extend(() => (from = lineStart(text, from - 2 * REACH)), true);
    const later = () => extend(() => (to = lineStart(text, to + 2 * REACH)), false);
    return [
      ...(from > 0 ? [button("outlined", earlier, "Show earlier text")] : []),
      ...renderText(text, marks, { from, to }),
      ...(to < text.length ? [button("outlined", later, "Show later text")] : []),
    ];
  }

  function extend(move, isAbove) {
    const { scrollTop, scrollHeight } = pane;
    move();
    pane.replaceChildren(...blocks());
    pane.scrollTop = scrollTop + (isAbove ? pane.scrollHeight - scrollHeight : 0);
    pane.focus();
  }

  draw(
    title,
    hasChanged ? "This file has changed since that reply. Ask again to quote it as it is now." : "",
    blocks(),
  );
  scrollToQuote();
}

/** `index`, within the text, and moved to the start of its line if that is near. */
function lineStart(text, index) {
  if (index <= 0 || index >= text.length) return index <= 0 ? 0 : text.length;
  const start = text.lastIndexOf("\n", index) + 1;
  return index - start < REACH / 2 ? start : index;
}

function draw(title, note, blocks) {
  byId("source-title").replaceChildren(...title.filter(Boolean));
  byId("source-note").textContent = note;
  pane.replaceChildren(...blocks);
  pane.scrollTop = 0;
}

/** A row's header or an item's lead-in may stand far above it. Then the end of the quote matters more. */
export function scrollToQuote() {
  const marks = pane.querySelectorAll("mark");
  if (!marks.length) return;
  const { top, height } = pane.getBoundingClientRect();
  const first = marks[0].getBoundingClientRect().top,
    last = marks[marks.length - 1].getBoundingClientRect().bottom;
  const main = (pane.querySelector("strong") ?? marks[marks.length - 1]).getBoundingClientRect().top;
  const fits = last - first < height - 32;
  pane.scrollTop += fits
    ? first - top - Math.min(height / 3, (height - (last - first)) / 2)
    : main - top - height / 3;
}
