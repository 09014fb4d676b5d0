// The light Markdown of documents and replies, as elements, with stretches of it marked.

import { element } from "./dom.js";

const HEADING = /^(#{1,6}) +(?=\S)/;
const ITEM = /^( *)([-*+•]|\(?(?:\d+(?:\.\d+)*|[a-zA-Z]|[ivxlc]+|[IVXLC]+)[.)]) +/;
const ROW = /^ *\|.*\| *$/;
const RULE = /^ *\|(?: *:?-+:? *\|)+ *$/;
const FENCE = /^ *(`{3,})[^`]*$/;
const CELL = /(?<=\|)(?:\\\||[^|])*(?=\|)/g;

/** Whether the row that ends at `end` is a table's header. */
const isHeader = (text, end) => RULE.test(text.slice(end + 1, end + 2000).split("\n")[0]);

/** The server counts characters, and JavaScript counts two for one such as an emoji. */
export function indexOfCharacter(text, offset) {
  let index = offset;
  for (const pair of text.matchAll(/[\ud800-\udbff][\udc00-\udfff]/g)) {
    if (pair.index >= index) break;
    index += 1;
  }
  return index;
}

/** A mark for `answer` in one of the stretches: as whole words and outside a table's header, if it can. */
export function answerMarks(text, stretches, answer) {
  if (!answer?.trim()) return [];
  const words = answer
    .trim()
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(/\s+/g, "\\s+");
  const headersLast = stretches.toSorted((one, other) => isHeader(text, one.end) - isHeader(text, other.end));
  for (const pattern of [`(?<![\\p{L}\\p{N}])${words}(?![\\p{L}\\p{N}])`, words]) {
    for (const { start, end } of headersLast) {
      const found = new RegExp(pattern, "u").exec(text.slice(start, end));
      if (found)
        return [{ start: start + found.index, end: start + found.index + found[0].length, kind: "strong" }];
    }
  }
  return [];
}

/**
 * The blocks of `text` from `from` to `to`. Each mark has a `start`, an `end`, and the `kind` of element that
 * wraps it. In a reply, which has no fences or headings, the stretches in `code` are code.
 */
export function renderText(text, marks, { from = 0, to = text.length, code = null } = {}) {
  const blocks = [];
  let page = text.slice(0, from).split("\f").length;
  const pageBreak = (kind) =>
    element(`${kind}.page-break`, { ariaLabel: `Page ${++page}`, role: "separator" });

  function inline(start, end, clean = (piece) => piece) {
    [start, end] = [Math.max(start, from), Math.min(end, to)];
    const here = marks.filter((mark) => mark.start < end && mark.end > start);
    const inside = here.flatMap((mark) => [mark.start, mark.end]).filter((cut) => cut > start && cut < end);
    const cuts = [...new Set([start, ...inside, end])].sort((one, other) => one - other);
    return cuts.slice(1).flatMap((stop, index) => {
      const pieces = clean(text.slice(cuts[index], stop)).split("\f");
      const nodes = pieces.flatMap((piece, number) => (number ? [" ", pageBreak("span"), piece] : [piece]));
      const kinds = new Set(
        here.filter((mark) => mark.start < stop && mark.end >= stop).map((mark) => mark.kind),
      );
      return [...kinds].reduceRight((inner, kind) => [element(kind, {}, inner)], nodes);
    });
  }

  /** The last block if it is a `tag` that goes on, or else a new one. */
  function continued(tag, goesOn) {
    if (!(goesOn && blocks.at(-1)?.localName === tag)) blocks.push(element(tag, { dir: "auto" }));
    return blocks.at(-1);
  }

  let next = 0,
    fence = null,
    previous = null;
  for (const whole of text.slice(0, to).split("\n")) {
    const line = whole.replace(/^\f+/, "");
    const start = next + whole.length - line.length,
      end = next + whole.length;
    const before = previous;
    next = end + 1;
    previous = null;
    const isShown = end >= from,
      ticks = !code && FENCE.exec(line)?.[1];
    if (isShown) for (let count = line.length; count < whole.length; count++) blocks.push(pageBreak("div"));
    if (ticks && (!fence || ticks.length >= fence.length)) {
      fence = fence ? null : ticks;
      continue;
    }
    if (!isShown) continue;
    const heading = !code && HEADING.exec(line),
      item = ITEM.exec(line),
      indent = line.search(/\S/);
    if (fence || code?.some((stretch) => stretch.start <= end && start < stretch.end)) {
      continued((previous = "pre"), before === "pre").append(...inline(start, end), "\n");
    } else if (indent < 0) {
      if (before === "ul") previous = before;
    } else if (heading) {
      blocks.push(
        element(
          `h${Math.min(heading[1].length + 2, 6)}`,
          { dir: "auto" },
          inline(start + heading[0].length, end),
        ),
      );
    } else if (ROW.test(line)) {
      const table = continued((previous = "table"), before === "table");
      if (RULE.test(line)) continue;
      const tag = isHeader(text, end) ? "th" : "td";
      const cells = [...line.matchAll(CELL)].map(({ 0: cell, index }) =>
        element(
          tag,
          {},
          inline(start + index, start + index + cell.length, (piece) => piece.replaceAll("\\|", "|")),
        ),
      );
      table.append(element("tr", {}, cells));
    } else if (item) {
      const marker = element("span.marker", {}, "-*+".includes(item[2]) ? "•" : item[2]);
      const entry = element("li", {}, marker, element("div", {}, inline(start + item[0].length, end)));
      entry.style.setProperty("--depth", Math.min(item[1].length / 2, 6));
      continued((previous = "ul"), before === "ul").append(entry);
    } else if (indent > 0 && before === "ul" && blocks.at(-1).localName === "ul") {
      blocks.at(-1).lastChild.lastChild.append(element("p", {}, inline(start + indent, end)));
      previous = before;
    } else {
      blocks.push(element("p", { dir: "auto" }, inline(start + indent, end)));
    }
  }
  return blocks;
}

/** A reply's words are marked only if it mixes copied words with others, as a quote would be all mark. */
export function renderReply({ reply, spans, answer }) {
  let end = 0;
  const placed = spans.map((span) => ({ ...span, start: end, end: (end += span.text.length) }));
  const isMixed = spans.some((span) => span.source !== "document" && /[\p{L}\p{N}]/u.test(span.text));
  const copied = placed.filter((span) => span.source !== "generated");
  const marks = isMixed ? copied.map((span) => ({ ...span, kind: `mark.${span.source}` })) : [];
  const code = copied.filter((span) => span.text.includes("\n"));
  return renderText(
    reply,
    [...marks, ...answerMarks(reply, [...copied, { start: 0, end: reply.length }], answer)],
    { code },
  );
}

/** A reply for a small space: its rows without their header, and without pipes. */
export function briefly(reply) {
  const lines = reply
    .split("\n")
    .filter((line, index, all) => !RULE.test(line) && !RULE.test(all[index + 1] ?? ""));
  const cells = (row) =>
    (row.match(CELL) ?? []).map((cell) => cell.trim().replaceAll("\\|", "|")).filter(Boolean);
  return lines
    .map((line) => (ROW.test(line) ? cells(line).join(" · ") : line.replace(/^( *)- /, "$1• ")))
    .join("\n");
}

/** A source's file, section and page. An upload may have the name of a served file, so it is marked. */
export function renderCitation({ name, section = [], page, is_upload }) {
  const parts = [is_upload && "your file", section.join(" › "), page && `page ${page}`];
  const within = parts.filter(Boolean).join(" · ");
  return [element("bdi.file", {}, name), within && " ", within && element("bdi.within", {}, within)];
}
