// A wide screen shows the chat beside one other view. A narrow one shows one view, and Back returns to the chat.

import { byId } from "./dom.js";

const narrow = matchMedia("(max-width: 820px)");
const tabs = [...document.querySelectorAll("nav button")];
const listeners = [];
let side = "documents";

export const isNarrow = () => narrow.matches;
export const currentView = () => (narrow.matches ? (history.state?.view ?? "chat") : side);
export const onView = (listener) => listeners.push(listener);

function draw() {
  const view = (document.body.dataset.view = currentView());
  for (const tab of tabs) tab.ariaPressed = tab.dataset.view === view;
  for (const section of document.querySelectorAll("aside > section")) section.hidden = section.id !== view;
  byId("chat").inert = narrow.matches && view !== "chat";
  for (const listener of listeners) listener(view);
}

export function showView(view) {
  if (view !== "chat") side = view;
  if (narrow.matches && view !== currentView()) {
    if (view === "chat") history.back();
    else history[currentView() === "chat" ? "pushState" : "replaceState"]({ view }, "");
  }
  draw();
}

export function startViews(first) {
  side = first;
  for (const tab of tabs) tab.onclick = () => showView(tab.dataset.view);
  addEventListener("popstate", draw);
  narrow.addEventListener("change", draw);
  draw();
}
