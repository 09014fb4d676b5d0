// The turns, and the requests that answer them in order. A turn has an `id`, a `question`, and then a `result`
// or an `error`.

import { patientRequest } from "./api.js";
import { follow, load, save } from "./storage.js";
import { uploadFields } from "./uploads.js";

export let turns = load("turns", []);
// The request that is on its way: the `id` of its turn, an AbortController in `stop`, and any `delay`'s reason.
export let asking = null;
let onChange = () => {};

/** What the model is told: the turns before this one that were answered, and then its question. */
export function historyOf(turn) {
  const earlier = turns.slice(0, turns.indexOf(turn)).filter(({ result }) => result);
  return [...earlier.flatMap(({ question, result }) => [question, result.reply]), turn.question];
}

export function setTurns(changed, answered = null) {
  save("turns", changed);
  adopt(changed, answered);
  answerNext();
}

function adopt(changed, answered = null) {
  turns = changed;
  if (asking && !turns.some((turn) => turn.id === asking.id && !turn.result)) {
    asking.stop.abort();
    asking = null;
  }
  onChange(answered);
}

export const ask = (question) => setTurns([...turns, { id: `${Date.now()} ${Math.random()}`, question }]);

export function settle(id, outcome) {
  const settled = turns.map((turn) => (turn.id === id ? { id, question: turn.question, ...outcome } : turn));
  setTurns(settled, outcome.result ? id : null);
}

async function answerNext() {
  const turn = turns.find(({ result, error }) => !result && !error);
  if (asking || !turn) return;
  const mine = (asking = { id: turn.id, stop: new AbortController() }),
    history = historyOf(turn);
  const onWait = (delay) => ((mine.delay = delay), onChange(null));
  const outcome = await patientRequest(
    "ask",
    { history, ...(await uploadFields()) },
    mine.stop.signal,
    onWait,
  ).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
  if (asking !== mine) return;
  asking = null;
  settle(turn.id, outcome);
}

/** `listener` gets the id of a turn that has just been answered, or null. */
export function startConversation(listener) {
  onChange = listener;
  const reload = () => adopt(load("turns", []));
  follow("turns", reload);
  // A page that comes back from the browser's cache has missed what other tabs did.
  addEventListener("pageshow", (event) => event.persisted && (reload(), answerNext()));
  onChange(null);
  answerNext();
}
