// A visitor's own files. The server turns each into text and forgets it.

import { patientRequest } from "./api.js";
import { button, byId, element, notify } from "./dom.js";
import { deleteUpload, follow, load, loadUploads, save, saveUpload } from "./storage.js";

/** By name: `name`, `text` and `version`. */
export const uploads = new Map();
// Each has a `name`, and an AbortController in `stop`.
const waiting = new Set();
const listeners = [];
let reading = Promise.resolve();
let restored = reading;

export const onUploads = (listener) => listeners.push(listener);
export const findUpload = (name) => restored.then(() => uploads.get(name));

/** What a question must bring with it, once the files that were chosen before it have been read. */
export async function uploadFields() {
  await reading;
  const texts = Object.fromEntries([...uploads].map(([name, upload]) => [name, upload.text]));
  return { uploads: texts, only_uploads: byId("only-uploads").checked };
}

/** Resolves to whether the last of the files was added. */
export function addFiles(files, maxBytes = Infinity) {
  notify("");
  for (const file of files) {
    const entry = { name: file.name, stop: new AbortController() };
    waiting.add(entry);
    reading = reading.then(async () => {
      const isAdded = await read(file, entry.stop.signal, maxBytes);
      waiting.delete(entry);
      draw();
      return isAdded;
    });
  }
  draw();
  return reading;
}

async function read(file, signal, maxBytes) {
  try {
    if (file.size > maxBytes)
      throw new Error(`${file.name}: it is over the limit of ${maxBytes / 2 ** 20} MB`);
    // A dropped folder fails here. Later, that would look like a lost connection.
    const content = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name}: it cannot be read; if it is a folder, add the files in it`);
    });
    let note = null;
    const onWait = (why) => (note ??= byId("notices").appendChild(element("p", {}, why)));
    const path = `read?${new URLSearchParams({ name: file.name })}`;
    const asked = patientRequest(path, new Blob([content]), signal, onWait);
    const { text, version, warnings } = await asked.finally(() => note?.remove());
    for (const warning of warnings) notify(warning, { isError: true, keep: true });
    const upload = { name: freeName(file.name, version), text, version };
    uploads.set(upload.name, upload);
    await saveUpload(upload);
    return true;
  } catch (error) {
    if (!signal.aborted) notify(error.message, { isError: true, keep: true });
    return false;
  }
}

/** Another file with the same name does not replace the first. */
function freeName(wanted, version) {
  let name = wanted;
  for (let number = 2; uploads.has(name) && uploads.get(name).version !== version; number++) {
    name = wanted.replace(/(\.[^.]*)?$/, ` (${number})$1`);
  }
  return name;
}

function chip(name, remove, isWaiting) {
  const cross = button("plain", () => (remove(), draw(), byId("add-files").focus()), "×");
  cross.ariaLabel = `Remove ${name}`;
  return element(isWaiting ? "li.waiting" : "li", {}, element("bdi", { title: name }, name), cross);
}

function draw() {
  byId("uploads").replaceChildren(
    ...[...uploads.keys()].map((name) => chip(name, () => (uploads.delete(name), deleteUpload(name)), false)),
    ...[...waiting].map((entry) => chip(entry.name, () => (entry.stop.abort(), waiting.delete(entry)), true)),
  );
  byId("only").hidden = !uploads.size;
  for (const listener of listeners) listener();
}

async function restore() {
  const stored = await loadUploads();
  uploads.clear();
  for (const upload of stored) uploads.set(upload.name, upload);
  draw();
}

export function startUploads() {
  const only = byId("only-uploads");
  only.checked = load(only.id, false);
  only.onchange = () => save(only.id, only.checked);
  follow("uploads", restore);
  reading = restored = restore();
}
