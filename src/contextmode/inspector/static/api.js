// Requests to the inspector's routes, with the viewer's credentials.
import { byId, fill } from "./dom.js";

const STOPPED = "The server does not answer. It may have been stopped: start it again, and reload this page.";
const running = new Map();

/** Fetch a route, after a `pause` in which the viewer may drag or type on. */
export async function get(route, parameters, pause) {
  const response = await latest(route, parameters, pause);
  return response.json().catch(unreachable);
}

/** The same for a route that sends JSON Lines, as they come. */
export async function* stream(route, parameters, pause) {
  const reader = (await latest(route, parameters, pause)).body.pipeThrough(new TextDecoderStream()).getReader();
  const { signal } = running.get(route);
  for (let rest = "", part; !(part = await reader.read().catch(unreachable)).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const value of lines.map((line) => JSON.parse(line))) {
      signal.throwIfAborted();
      if (value.error) throw new Error(value.error.message);
      yield value;
    }
  }
}

export function post(route, parameters, body) {
  const headers = { ...credentials(), "Content-Type": "application/json" };
  return send(route, parameters, { method: "POST", headers, body: JSON.stringify(body) });
}

/** A newer request to the same route aborts the older, so a late answer never shows. */
async function latest(route, parameters, pause = 0) {
  cancel(route);
  const { signal } = running.set(route, new AbortController()).get(route);
  if (pause) await new Promise((resolve) => setTimeout(resolve, pause));
  return send(route, parameters, { headers: credentials(), signal });
}

async function send(route, parameters, request) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const response = await fetch(`api/${route}?${new URLSearchParams(given)}`, request).catch(unreachable);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  let message = error?.message ?? (response.status > 501 ? STOPPED : `The server failed, with status ${response.status}.`);
  if (response.status === 401) message = askForToken();
  if (error?.by_key) message = askForKey();
  throw Object.assign(new Error(message), { status: response.status });
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Error(STOPPED);
}

export function cancel(...routes) {
  for (const route of routes) running.get(route)?.abort();
}

/** Run an action of the viewer's, and show what goes wrong. */
export const reporting = (action, place = "error") => async (...given) => {
  try {
    await action(...given);
  } catch (error) {
    if (error.name !== "AbortError") fill(byId(place), error.message).hidden = false;
  }
};

/**
 * A part of the page that is loaded again only for other inputs, for another `owner`, or after a failure.
 * Its elements are marked busy until the latest load ends, however it ends.
 */
export function loaded(ids, load) {
  let key, owned, latest;
  const mark = (busy) => ids.forEach((id) => (byId(id).ariaBusy = busy));
  return (inputs, owner) => {
    if (key === JSON.stringify(inputs) && owner === owned) return latest;
    [key, owned] = [JSON.stringify(inputs), owner];
    mark(true);
    const own = (latest = load(inputs));
    own.catch(() => own === latest && (key = undefined)).finally(() => own === latest && mark(false));
    return own;
  };
}

function credentials() {
  const [token, key] = ["token", "key"].map((name) => sessionStorage.getItem(name));
  return { ...(token && { "X-Context-Token": token }), ...(key && { Authorization: `Bearer ${key}` }) };
}

const askForToken = () => askForAccess("token", sessionStorage.getItem("token")
  ? "That token is wrong. Enter the one that the server was started with, in CONTEXTMODE_TOKEN."
  : "This server needs its token: the one that it was started with, in CONTEXTMODE_TOKEN.");

export const askForKey = () => askForAccess("key", sessionStorage.getItem("key")
  ? "Nothing was found under this API key. Enter the key that the requests were sent with. If it is this one, the session has been erased."
  : "This proxy keeps sessions by API key. Enter the key that the requests were sent with.");

export function askForAccess(wanted, message) {
  fill(byId("refusal"), message);
  if (byId("access").open) return message;
  for (const name of ["token", "key"]) byId(name).value = sessionStorage.getItem(name) ?? "";
  byId("access").onsubmit = () => {
    for (const name of ["token", "key"]) sessionStorage.setItem(name, byId(name).value.trim());
    location.reload();
  };
  byId("access").showModal();
  byId(wanted).select();
  byId(wanted).focus();
  return message;
}
