// What a visitor has done stays in their browser: small values in localStorage, and files in IndexedDB.

import { notify } from "./dom.js";

const PREFIX = `pgchat ${location.pathname} `;
const otherTabs = new BroadcastChannel(PREFIX);

const warn = () =>
  notify("This browser could not save your work, so a reload would lose some of it.", { isError: true });

export function load(name, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function save(name, value) {
  try {
    localStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    warn();
  }
}

/** Calls `update` when another tab has saved `name`, which this one must not then overwrite. */
export function follow(name, update) {
  addEventListener("storage", (event) => event.key === PREFIX + name && update());
  otherTabs.addEventListener("message", (event) => event.data === name && update());
}

/** Keeps what is typed in a box. */
export function remember(box) {
  box.value = load(box.id, "");
  box.addEventListener("input", () => save(box.id, box.value));
}

export function fill(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input"));
}

function withUploads(mode, act) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(PREFIX);
    opening.onupgradeneeded = () => opening.result.createObjectStore("uploads", { keyPath: "name" });
    opening.onerror = reject;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("uploads", mode);
      const asked = act(transaction.objectStore("uploads"));
      transaction.oncomplete = () => resolve(asked.result);
      transaction.onabort = reject;
      opening.result.close();
    };
  });
}

const change = (act) => withUploads("readwrite", act).then(() => otherTabs.postMessage("uploads"), warn);

export const loadUploads = () => withUploads("readonly", (store) => store.getAll()).catch(() => []);
export const saveUpload = (upload) => change((store) => store.put(upload));
export const deleteUpload = (name) => change((store) => store.delete(name));
