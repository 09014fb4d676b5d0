// Strings only ever become text nodes, so no document, name or message can become markup.

export const byId = (id) => document.getElementById(id);

/** `kind` is a tag with any classes, such as "p.note". Children that are false or null are left out. */
export function element(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  if (classes.length) made.className = classes.join(" ");
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

export const button = (kind, onclick, ...children) =>
  element(`button.${kind}`, { type: "button", onclick }, ...children);

/** A line above the message box, in place of the last ones unless `keep` is set. */
export function notify(text, { isError = false, action = null, keep = false } = {}) {
  if (!keep) byId("notices").replaceChildren();
  if (text) byId("notices").append(element(isError ? "p.error" : "p", {}, text, " ", action));
}
