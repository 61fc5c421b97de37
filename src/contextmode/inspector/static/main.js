// Brings each part of the page in line with the address. Parts load on their own, so none waits for another.
import { complete, current, go, visit, watch } from "./address.js";
import { askForKey, cancel, get, loaded, reporting } from "./api.js";
import { showBudget, showControls } from "./controls.js";
import { byId, counted, fill, html } from "./dom.js";
import { showLife } from "./life.js";
import "./memory.js";
import { showChart } from "./overview.js";
import { handle } from "./parts.js";
import { showNothing, showPrompt, showView } from "./prompt.js";
import { openSessions } from "./sessions.js";
import { showMessage, showTranscript } from "./transcript.js";
import { showWhy } from "./why.js";

const TOO_SMALL = 422;
let outline;

async function render() {
  byId("error").hidden = true;
  if (!current().session && !(await chooseLatest())) return;
  await loadOutline({ session: current().session, branch: current().branch });
  const call = callOf(current());
  if (current().at !== outline.calls[call].at) complete({ at: outline.calls[call].at });
  const { session, branch, budget, mode, at, view, q, message } = current();
  const settings = { session, branch, budget, mode }, choice = { ...settings, at };
  const position = message <= outline.messages ? message - 1 : undefined;
  showControls(outline, call);
  showView(view);
  await Promise.all([
    loadTurn(choice, outline).then(() => at === current().at && message === current().message && showMessage(position)),
    showChart(outline, settings, call),
    showLife(outline, settings, position, call),
    showWhy(choice, q),
  ]);
}

async function chooseLatest() {
  const { sessions, by_key } = await get("sessions", {});
  if (sessions.length) complete({ session: sessions[0].id });
  else if (by_key) throw new Error(askForKey());
  else openSessions();
  return sessions.length;
}

/** The call that the address names, or else the first that had its message, or else the last. */
function callOf({ at, message }) {
  const { calls } = outline;
  const found = at ? calls.findLastIndex((call) => call.at <= at) : calls.findIndex((call) => call.at >= message);
  return found < 0 ? calls.length - 1 : found;
}

const loadOutline = loaded([], async (whose) => {
  byId("session").hidden = byId("branch").hidden = byId("abandoned").hidden = true;
  cancel("turn", "chart", "life", "messages");
  outline = await get("outline", whose);
  for (const id of ["tally", "transcript"]) fill(byId(id));
  showNothing();
  const { name, stored, messages, calls, modes, branch, branches } = outline;
  byId("open-memory").hidden = !stored;
  document.title = `${name} · Context Mode`;
  fill(byId("title"), name);
  fill(byId("size"), `${counted(messages, "message")}, ${counted(calls.length, "model call")}`);
  fill(byId("mode"), html("option", { value: "" }, "as set"), modes.map((mode) => html("option", {}, mode)));
  fill(byId("branch"),
    html("option", { value: "" }, "Current branch"),
    branches.map(({ id, start, opening }) => html("option", { value: id }, `Abandoned from ${handle(start)}: ${opening}`)),
    branch && !branches.some(({ id }) => id === branch) && html("option", { value: branch }, "Abandoned"),
  ).value = branch ?? "";
  byId("branch").hidden = !(branch || branches.length);
  byId("abandoned").hidden = !branch;
  byId("session").hidden = false;
});

const loadTurn = loaded(["view", "transcript", "headline"], async (choice) => {
  try {
    const turn = await get("turn", choice, 40);
    showBudget(choice.budget ?? turn.budget);
    showTranscript(choice, outline.messages, turn);
    showPrompt(turn, { ...choice, name: outline.name });
  } catch (error) {
    if (error.status !== TOO_SMALL) throw error;
    const fates = [{ start: 0, stop: choice.at, fate: "left out", reason: "no prompt fits" }];
    showTranscript(choice, outline.messages, { fates, messages: [] });
    showNothing(html("p", {}, html("b", {}, "No prompt fits. "), error.message));
  }
});

function shortcut(event) {
  const typing = event.target.matches("input:not([type=range]), select, dialog *");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = { "[": "previous", "]": "next", "/": "why", s: "choose" }[event.key];
  if (!action || (!outline && action !== "choose")) return;
  event.preventDefault();
  if (action === "why") byId(action).focus();
  else byId(action).click();
}

byId("branch").addEventListener("change", ({ target }) => {
  const position = outline.branches.find(({ id }) => id === target.value)?.start;
  visit(current().session, { branch: target.value || undefined, position });
});
byId("why").addEventListener("input", ({ target }) => go({ q: target.value || undefined }, "typing"));
addEventListener("keydown", shortcut);
watch(reporting(render));
