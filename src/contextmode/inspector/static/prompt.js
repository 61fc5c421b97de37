// The prompt of a turn: its sections, its text with links to the sources, and the slots behind it.
import { byId, fill, html, key, number } from "./dom.js";
import { amount, badge, bar, body, handle, link, quiet, speaker } from "./parts.js";
import { openSessions } from "./sessions.js";
import { follow } from "./transcript.js";

const SLOTS = { task: "Task", facts: "Facts" };
const VIEWS = {
  prompt: (turn) => [turn.prompt.map(messageNode), turn.documents.map(documentNode)],
  slots: slotsView,
  json: (turn) => html("pre", {}, JSON.stringify(turn.request, null, 2)),
};
let shown, view = "prompt";

for (const tab of byId("tabs").children) {
  tab.addEventListener("click", () => {
    view = tab.dataset.view;
    for (const other of byId("tabs").children) other.setAttribute("aria-pressed", other === tab);
    showView();
  });
}

export function showPrompt(turn, previewed) {
  shown = turn;
  fill(byId("prompt-title"), turn.recorded && !previewed ? "What the model saw" : "What the model sees");
  const sections = Object.entries(turn.sections);
  fill(byId("headline"),
    html("p", {},
      html("b", { id: "tokens" }, number(turn.tokens)), ` of ${number(turn.budget)} tokens`, turn.estimated && " (a high estimate)",
      `; the full history takes ${number(turn.full_tokens)}. `, provenance(turn, previewed)),
    html("p", {},
      badge(turn.mode), " ", quiet(`because ${turn.reason}.`, turn.cache_break && ` The cached prefix changes here: ${turn.cache_break}.`)),
    bar(sections, turn.budget),
    html("div", { class: "legend" }, sections.map(([name, tokens]) => key(name, amount(name, tokens)))));
  showView();
}

export function showRefusal(message) {
  shown = undefined;
  fill(byId("headline"), html("p", {}, html("b", {}, "No prompt fits. "), message));
  showView();
}

function showView() {
  fill(byId("view"), shown && VIEWS[view](shown)).scrollTop = 0;
}

/** Says whether this is what was really sent. */
function provenance({ recorded, tokens, mode }, previewed) {
  if (previewed) return badge("stale", "preview, not stored");
  if (!recorded) return badge("plain", "replayed");
  const same = recorded.tokens === tokens && recorded.mode === mode, whose = recorded.agent && ` for ${recorded.agent}`;
  return same ? badge("active", `as recorded${whose}`) : badge("stale", `differs from the ${number(recorded.tokens)} tokens recorded`);
}

const sourceLink = (first, last = first) =>
  link(first === last ? handle(first) : `${handle(first)}–${last + 1}`, () => follow(last), `Go to message ${last + 1}`);

function messageNode(message) {
  return html("article", { class: "message" },
    html("header", {}, speaker(message), message.position !== null && sourceLink(message.position)),
    message.blocks.map((block) => html("div", { class: "block" }, block.map(entryNode))),
    body(message));
}

function entryNode({ text, part, source, document, elsewhere }) {
  return html("div", { class: "entry", "data-tone": part },
    html("pre", {}, text),
    source && sourceLink(...source),
    document !== undefined && link("source", () => byId(`document-${document}`).focus()),
    elsewhere && link("session", () => openSessions(elsewhere.slice(0, 40))));
}

function documentNode({ source, headings, score, text }, index) {
  return [
    !index && html("h3", {}, "Sources of the passages above"),
    html("article", { class: "message", id: `document-${index}`, tabindex: -1 },
      html("header", {}, html("b", {}, [source, ...headings].join(" › ")), quiet(`score ${score.toFixed(2)}`)),
      body({ text, media: [] })),
  ];
}

function slotsView({ slots }) {
  if (!slots.length) return html("p", { class: "note quiet" }, "No task or fact had been stated by this turn.");
  return Object.entries(SLOTS).map(([slot, title]) => {
    const items = slots.filter((item) => item.slot === slot);
    const named = Map.groupBy(items, (item) => (item.speaker ? `${item.speaker}’s ${item.key}` : item.key));
    const row = ([name, versions]) =>
      html("div", { class: "slot" }, html("b", {}, name), html("div", {}, versions.toReversed().map(versionNode)));
    return items.length && [html("h3", {}, title), [...named].map(row)];
  });
}

function versionNode({ value, status, version, position, by, idle }) {
  return html("div", { class: "version", "data-tone": status },
    html("span", { class: "value" }, value),
    quiet(`v${version}`, by !== "rules" && `, by the ${by}`, idle && ", idle"),
    badge(status, status === "stale" ? "replaced" : status),
    position >= 0 && sourceLink(position));
}
