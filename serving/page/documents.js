// The lists of the visitor's files and the server's, and the ways to add one.

import { patientRequest } from "./api.js";
import { button, byId, element } from "./dom.js";
import { showSource } from "./source.js";
import { fill, remember } from "./storage.js";
import { addFiles, onUploads, uploads } from "./uploads.js";
import { showView } from "./views.js";

const MAX_LISTED = 200;
const MAX_WELCOMED = 6;
let about = { documents: [] };

function opener(kind, name, isUpload) {
  const open = () => (
    showView("source"),
    showSource({ name, is_upload: isUpload }),
    byId("source-text").focus()
  );
  return button(kind, open, element("bdi", {}, name));
}

function drawServed() {
  const wanted = byId("filter").value.toLowerCase();
  const names = about.documents.filter((name) => name.toLowerCase().includes(wanted));
  const more = names.length - MAX_LISTED;
  const remark = more > 0 ? `and ${more} more` : !names.length && "No documents";
  byId("filter").hidden = about.documents.length < 12 && !wanted;
  byId("served-documents").replaceChildren(
    ...names.slice(0, MAX_LISTED).map((name) => element("li", {}, opener("plain", name, false))),
    ...(remark ? [element("li.quiet", {}, remark)] : []),
  );
}

/** Asks the server what it holds now, and resolves to its answer. */
export async function refreshDocuments() {
  const before = JSON.stringify(about);
  about = await patientRequest("about", null, null, () => {});
  if (JSON.stringify(about) === before) return about;
  const { documents } = about,
    isFew = documents.length <= MAX_WELCOMED;
  byId("holdings").replaceChildren(
    ...(isFew
      ? documents.map((name) => opener("outlined", name, false))
      : [button("outlined", () => showView("documents"), `${documents.length} documents`)]),
  );
  byId("recording").hidden = !about.records_questions;
  drawServed();
  return about;
}

export function startDocuments() {
  const add = (files) => addFiles(files, about.max_bytes),
    picker = byId("files"),
    pasted = byId("pasted");
  byId("add-files").onclick = byId("choose-files").onclick = () => picker.click();
  picker.onchange = () => {
    add([...picker.files]);
    picker.value = ""; // so that the same file can be chosen again
  };
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") add([...event.dataTransfer.files]);
    });
  }
  remember(pasted);
  byId("pasting").open = Boolean(pasted.value);
  byId("add-pasted").onclick = async () => {
    const text = pasted.value;
    if ((await add([new File([text], "Pasted text.txt")])) && pasted.value === text) fill(pasted, "");
  };
  byId("filter").oninput = drawServed;
  onUploads(() =>
    byId("own-documents").replaceChildren(
      ...[...uploads.keys()].map((name) => element("li", {}, opener("plain", name, true))),
    ),
  );
}
