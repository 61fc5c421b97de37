// The page's state: which session, turn, budget and mode. It lives in the address, so a view can be linked to.
import { cancel, get, reporting } from "./api.js";
import { drawChart } from "./chart.js";
import { byId, counted, fill, html, number } from "./dom.js";
import "./memory.js";
import { showPrompt, showRefusal } from "./prompt.js";
import { openSessions } from "./sessions.js";
import { showTranscript } from "./transcript.js";
import { showWhy } from "./why.js";

// The slider's stops: about 10% apart, and round.
const STOPS = [10, 100, 1e3, 1e4, 1e5].flatMap((power) =>
  [10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 55, 60, 70, 80, 90].map((n) => n * power));
const TOO_SMALL = 422;
let choice = {}, outline, call, moveCursor, timer, chartStale;

async function open() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token")) sessionStorage.setItem("token", given.get("token"));
  const session = given.get("session") ?? (await get("sessions", {})).sessions[0]?.id;
  if (session === undefined) return openSessions();
  cancel("turn", "chart", "why");
  byId("session").hidden = true;
  outline = await get("outline", { session });
  choice = { session, budget: Number(given.get("budget")) || undefined, mode: given.get("mode") ?? undefined };
  byId("open-memory").hidden = !outline.stored;
  document.title = `${outline.name} · Context Mode`;
  fill(byId("title"), outline.name);
  fill(byId("size"), `${counted(outline.messages, "message")}, ${counted(outline.calls.length, "model call")}`);
  fill(byId("mode"), html("option", { value: "" }, "as set"), outline.modes.map((mode) => html("option", {}, mode)));
  byId("turn").max = outline.calls.length - 1;
  for (const id of ["tally", "transcript", "headline", "view"]) fill(byId(id));
  fill(byId("chart"), html("p", { class: "quiet" }, "Replaying the conversation…"));
  showNote(0);
  byId("session").hidden = false;
  chartStale = true;
  moveCursor = undefined;
  const linked = outline.calls.findLastIndex(({ at }) => at <= Number(given.get("at")));
  goTo(linked < 0 ? outline.calls.length - 1 : linked);
}

function goTo(wanted) {
  const { calls } = outline;
  call = Math.max(0, Math.min(calls.length - 1, wanted));
  const { at, turn } = calls[call], steps = calls.filter((other) => other.turn === turn);
  const step = steps.length > 1 ? `, step ${steps.indexOf(calls[call]) + 1}` : "";
  const name = `${number(turn)} of ${number(calls.at(-1).turn)}${step}`;
  fill(byId("turn-name"), name);
  byId("turn").value = call;
  byId("turn").setAttribute("aria-valuetext", name);
  moveCursor?.(call);
  change({ at });
}

/** Waits for a pause in dragging or typing, so that the server builds only what will be seen. */
function change(settings) {
  Object.assign(choice, settings);
  chartStale ||= !("at" in settings);
  if (choice.budget) showBudget(choice.budget);
  byId("mode").value = choice.mode ?? "";
  byId("reset").disabled = !(choice.budget || choice.mode);
  byId("view").ariaBusy = byId("transcript").ariaBusy = true;
  cancel("turn");
  clearTimeout(timer);
  timer = setTimeout(refresh, 60);
}

const refresh = reporting(async () => {
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(choice).filter(([, value]) => value))}`);
  byId("error").hidden = true;
  await showTurn();
  byId("view").ariaBusy = byId("transcript").ariaBusy = false;
  clearTimeout(timer);
  // The chart is the slow part, and a slider that is still moving would only make it stale again.
  if (chartStale) timer = setTimeout(reporting(showChart), 250);
});

async function showTurn() {
  try {
    const turn = await get("turn", choice);
    if (!choice.budget) showBudget(turn.budget);
    showTranscript(choice.session, choice.at, outline.messages, turn);
    showPrompt(turn, Boolean(choice.budget || choice.mode));
    await showWhy(choice);
  } catch (error) {
    if (error.status !== TOO_SMALL) throw error;
    const fates = [{ start: 0, stop: choice.at, fate: "left out", reason: "no prompt fits" }];
    showTranscript(choice.session, choice.at, outline.messages, { fates, messages: [] });
    showRefusal(error.message);
    byId("answer").hidden = true;
  }
}

function showBudget(budget) {
  byId("budget").value = budget;
  byId("slider").value = STOPS.findLastIndex((stop) => stop <= budget);
  byId("slider").setAttribute("aria-valuetext", `${budget} tokens`);
}

async function showChart() {
  chartStale = false;
  byId("chart").ariaBusy = true;
  const { points } = await get("chart", { ...choice, at: undefined });
  for (const point of points) point.turn = outline.calls[point.call].turn;
  const series = [
    { name: "full history", tone: "full", values: points.map((point) => point.full) },
    { name: "prompt", tone: "auto", values: points.map((point) => point.tokens) },
  ];
  fill(byId("chart")).ariaBusy = false;
  moveCursor = points.length ? drawChart(byId("chart"), { points, series, height: 150, choose: goTo }) : undefined;
  moveCursor?.(call);
  showNote(outline.charted - points.length);
}

function showNote(refused) {
  const { charted, calls } = outline;
  fill(byId("chart-note"),
    charted < calls.length && `A sample: ${charted} of ${number(calls.length)} calls are drawn, with only their marks. Any call can be chosen. `,
    refused && `Not drawn, as no prompt fits: ${counted(refused, "call")}.`);
}

function shortcut(event) {
  const typing = event.target.matches("input:not([type=range]), select, dialog *");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = { "[": "previous", "]": "next", "/": "why", s: "choose" }[event.key];
  if (!action || (!outline && action !== "choose")) return;
  event.preventDefault();
  if (action === "why") byId(action).focus();
  else byId(action).click();
}

const on = (id, event, action) => byId(id).addEventListener(event, ({ target }) => action(target));
let typingTimer;
byId("slider").max = STOPS.length - 1;
on("turn", "input", (input) => goTo(input.valueAsNumber));
on("previous", "click", () => goTo(call - 1));
on("next", "click", () => goTo(call + 1));
on("slider", "input", (input) => change({ budget: STOPS[input.value] }));
on("budget", "change", (input) => input.reportValidity() && change({ budget: input.valueAsNumber || undefined }));
on("mode", "change", (select) => change({ mode: select.value || undefined }));
on("reset", "click", () => change({ budget: undefined, mode: undefined }));
on("why", "input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(reporting(() => showWhy(choice)), 200);
});
addEventListener("keydown", shortcut);
addEventListener("hashchange", reporting(open));
reporting(open)();
