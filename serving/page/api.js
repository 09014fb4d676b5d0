// Addresses are relative, so the page also works under a proxy's prefix.

class RequestError extends Error {
  constructor(message, isPassing) {
    super(message);
    this.isPassing = isPassing; // the same request may well work in a moment
  }
}

/** A GET, or with a `body` a POST of that file or JSON. */
export async function request(path, body, signal) {
  const isJson = body && !(body instanceof Blob);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  let response, text;
  try {
    const content = isJson ? JSON.stringify(body) : body;
    response = await fetch(`page/${path}`, { method: body ? "POST" : "GET", body: content, headers, signal });
    text = await response.text();
  } catch {
    throw new RequestError("The server cannot be reached.", true);
  }
  const isOurs = response.headers.get("Content-Type") === "application/json";
  if (response.ok && isOurs) return JSON.parse(text);
  if (response.status === 401)
    throw new RequestError("The key has changed. Reload the page to enter it.", false);
  if ([429, 502, 503].includes(response.status)) throw new RequestError("The server is busy.", true);
  // Any other answer is a proxy's.
  const reason =
    (isOurs && JSON.parse(text).error) ||
    (response.status === 413
      ? "That is more than this server takes. Try fewer or smaller files."
      : `The server answered with status ${response.status}.`);
  throw Object.assign(new RequestError(reason, false), { status: response.status });
}

/** As `request`, but waits out a lost connection or a busy server, and tells `onWait` why. */
export async function patientRequest(path, body, signal, onWait) {
  for (let seconds = 1; ; seconds = Math.min(2 * seconds, 10)) {
    try {
      return await request(path, body, signal);
    } catch (error) {
      if (!error.isPassing || signal?.aborted) throw error;
      onWait(`${error.message} Trying again…`);
    }
    await new Promise((resolve) => {
      setTimeout(resolve, seconds * 1000);
      addEventListener("online", resolve, { once: true });
    });
  }
}
