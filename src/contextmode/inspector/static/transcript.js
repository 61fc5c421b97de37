// The conversation up to a turn, with each message's fate. Only what is in the prompt or asked for is loaded.
import { go } from "./address.js";
import { get, reporting } from "./api.js";
import { byId, counted, fill, html, key, number } from "./dom.js";
import { amount, badge, bar, body, dated, handle, link, quiet, speaker } from "./parts.js";

const PAGE = 30, AROUND = 2;
const FATES = ["kept", "shortened", "stub", "summarised", "recalled", "left out"];
const REPLY = { fate: "later", reason: "it came after this prompt" };
const pane = byId("transcript");
let shown, followed;

export function showTranscript({ session, branch, at }, length, { fates, messages }) {
  shown = { whose: { session, branch }, at, length, fates, nodes: new Map() };
  take(messages);
  const sizes = fates.map((run) => [run.fate, run.stop - run.start]), totals = new Map(FATES.map((fate) => [fate, 0]));
  for (const [fate, size] of sizes) totals.set(fate, totals.get(fate) + size);
  const legend = html("div", { class: "legend" }, [...totals].map(([fate, size]) => size && key(fate, amount(fate, size))));
  fill(byId("tally"), bar(sizes, at, "strip"), legend);
  pane.scrollTop = pane.scrollHeight;
}

/** Choose a message, and move the focus to it. */
export function follow(position) {
  followed = position;
  return go({ message: position + 1 });
}

/** Mark the chosen message, and bring it into view. */
export async function showMessage(position) {
  if (shown.marked === position && followed === undefined) return;
  const asked = shown;
  shown.marked = position;
  pane.querySelector(".followed")?.classList.remove("followed");
  if (position === undefined) return;
  if (!shown.nodes.has(position)) await load(Math.max(0, position - AROUND), Math.min(shown.length, position + AROUND + 1));
  if (asked !== shown || shown.marked !== position) return;
  shown.nodes.get(position).classList.add("followed");
  reveal(position, followed === position);
  followed = undefined;
}

function reveal(position, focused = true) {
  const node = shown.nodes.get(position);
  if (!node) return;
  pane.scrollTop = node.offsetTop - pane.clientHeight / 4;
  if (!focused) return;
  node.focus({ preventScroll: true });
  pane.scrollIntoView({ block: "nearest" });
}

async function load(start, stop) {
  const asked = shown, { messages } = await get("messages", { ...shown.whose, start, stop });
  if (asked === shown) take(messages);
}

function take(messages) {
  const { nodes, at } = shown;
  for (const message of messages) if (!nodes.has(message.position)) nodes.set(message.position, messageNode(message));
  let next = 0;
  const rows = [...nodes.keys()].sort((a, b) => a - b).map((position) => {
    const before = position > next && gap(next, position);
    next = position + 1;
    return [before, nodes.get(position)];
  });
  fill(pane, rows, next < at && gap(next, at));
}

function gap(start, stop) {
  const runs = shown.fates.filter((run) => run.start < stop && run.stop > start);
  const fates = FATES.filter((fate) => runs.some((run) => run.fate === fate)).join(" or ") || "after this prompt", first = Math.max(start, stop - PAGE);
  const click = reporting(async () => {
    await load(first, stop);
    reveal(first);
  });
  const more = first > start ? `show the last ${number(stop - first)}` : "show";
  return html("button", { class: "gap", click }, `${counted(stop - start, "message")} ${fates} · ${more}`);
}

function messageNode(message) {
  const { position, time, clipped } = message, { whose } = shown;
  const { fate, reason, score } = shown.fates.find((run) => position < run.stop) ?? REPLY;
  const whole = reporting(async (node) => {
    const { messages } = await get("messages", { ...whose, start: position, stop: position + 1, whole: 1 });
    fill(node, messages[0].text);
  });
  return html("article", { class: "message", "data-tone": fate, "data-position": position, tabindex: -1 },
    html("header", {},
      speaker(message),
      html("span", { class: "quiet", title: time && dated(time) }, handle(position)),
      link("life", () => follow(position), `Show the life of message ${position + 1}`),
      html("span", { class: "fate" }, badge(fate), " ", quiet(reason, score && ` (score ${score.toFixed(2)})`))),
    body(message, clipped ? whole : undefined));
}
