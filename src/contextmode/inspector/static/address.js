// The page's state lives in the address, so that a view can be linked to, and Back returns to the one before.

const TEXTS = ["session", "branch", "mode", "view", "q"], NUMBERS = ["at", "budget", "message"];
let state, listener, gesture, timer;

export const current = () => state;

/** Call `render` with the state, now and whenever it changes. */
export function watch(render) {
  listener = render;
  addEventListener("hashchange", read);
  read();
}

/** Change the state. The changes of one `by`, such as a drag or some typing, share an entry in the history. */
export function go(changes, by) {
  const before = state;
  state = { ...state, ...changes };
  if (hashOf(state) === hashOf(before)) return listener();
  clearTimeout(timer);
  if (by && by === gesture) {
    timer = setTimeout(complete, 100); // Browsers limit how often the history may change.
  } else {
    history.replaceState(null, "", hashOf(before));
    history.pushState(null, "", hashOf(state));
  }
  gesture = by;
  return listener();
}

export const endGesture = () => (gesture = undefined);

/** Fill in what the address left open, with no new entry in the history. */
export function complete(changes) {
  state = { ...state, ...changes };
  if (location.hash !== hashOf(state)) history.replaceState(null, "", hashOf(state));
}

/** Go to a session as it was stored: to its last turn, or to that of the message at a position. */
export function visit(session, { branch, position, ...more } = {}) {
  const nothing = Object.fromEntries([...TEXTS, ...NUMBERS].map((name) => [name, undefined]));
  return go({ ...nothing, session, branch: branch ?? undefined, message: position == null ? undefined : position + 1, ...more });
}

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token")) sessionStorage.setItem("token", given.get("token"));
  const whole = (text) => (/^\d+$/.test(text) && Number(text)) || undefined;
  state = Object.fromEntries([
    ...TEXTS.map((name) => [name, given.get(name) || undefined]),
    ...NUMBERS.map((name) => [name, whole(given.get(name))]),
  ]);
  clearTimeout(timer);
  endGesture();
  if (given.has("token")) complete();
  listener();
}

const hashOf = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
