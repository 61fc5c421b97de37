// Requests to the inspector's routes, with the viewer's credentials.
import { byId, fill } from "./dom.js";

const running = new Map();

/** Fetch a route. A newer request to the same route aborts the older, so a late answer never shows. */
export async function get(route, parameters) {
  running.get(route)?.abort();
  running.set(route, new AbortController());
  return send(route, parameters, { headers: credentials(), signal: running.get(route).signal });
}

export function post(route, parameters, body) {
  const headers = { ...credentials(), "Content-Type": "application/json" };
  return send(route, parameters, { method: "POST", headers, body: JSON.stringify(body) });
}

async function send(route, parameters, request) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const response = await fetch(`api/${route}?${new URLSearchParams(given)}`, request);
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  const message = body.error?.message ?? `The server answered ${response.status}.`;
  if (response.status === 401) askForAccess(message);
  throw Object.assign(new Error(message), { status: response.status });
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

function credentials() {
  const [token, key] = ["token", "key"].map((name) => sessionStorage.getItem(name));
  return { ...(token && { "X-Context-Token": token }), ...(key && { Authorization: `Bearer ${key}` }) };
}

export function askForAccess(message) {
  for (const name of ["token", "key"]) byId(name).value = sessionStorage.getItem(name) ?? "";
  fill(byId("refusal"), message);
  byId("access").onsubmit = () => {
    for (const name of ["token", "key"]) sessionStorage.setItem(name, byId(name).value.trim());
    location.reload();
  };
  byId("access").showModal();
}
