// The tabs of the prompt's pane. One with `has` is offered only where there is something to show.
import { go, visit } from "./address.js";
import { byId, counted, html } from "./dom.js";
import { openMemory } from "./memory.js";
import { badge, body, foldable, handle, link, quiet, speaker, status } from "./parts.js";
import { follow } from "./transcript.js";

const SLOTS = { task: "Task", facts: "Facts" };
const WORDS = {
  task: "Part of the task", facts: "Lasting facts and wishes", memory: "From other sessions", pinned: "Of high priority",
  brief: "Setting the task",
  dialogue: "Said during the work", entities: "Ids, amounts and the like", recall: "Bearing on this turn", summary: "In the summary",
};
const WORK = {
  plan: "Plan", changed: "Files changed", checks: "Latest tests and builds", standing: "Rules, skills and answers",
  files: "Files, with edits applied", replaced: "Code that was replaced", results: "Earlier results", calls: "Stubs of earlier calls",
};

export const VIEWS = {
  prompt: { label: "Prompt", nodes: promptView },
  words: { label: "User’s words", nodes: wordsView, has: (turn) => usersWords(turn).length },
  workspace: { label: "Workspace", nodes: workspaceView, has: (turn) => turn.files.length || entriesOf(turn).some(({ part }) => part in WORK) },
  documents: { label: "Documents", nodes: documentsView, has: (turn) => turn.documents.length },
  slots: { label: "Slots", nodes: slotsView },
  json: { label: "JSON", nodes: jsonView },
};

const note = (text) => html("p", { class: "note quiet" }, text);
const entriesOf = (turn) => turn.prompt.flatMap(({ parts }) => parts).flatMap(({ entries }) => entries ?? []);
const usersWords = (turn) => entriesOf(turn).filter(({ users, elsewhere }) => users || elsewhere?.position !== undefined);
const sourceLink = (first, last = first) =>
  link(first === last ? handle(first) : `${handle(first)}–${last + 1}`, () => follow(last), `Go to message ${last + 1}`);

function promptView(turn) {
  const messageNode = ({ parts, media, code, ...message }) =>
    html("article", { class: "message" },
      html("header", {}, speaker(message), message.position !== null && sourceLink(message.position)),
      parts.map(({ entries, text }) => (entries ? block(entries, turn) : body({ text, code, media: [] }))),
      media.map((kind) => badge("plain", kind)));
  return [turn.request.tools && toolsNode(turn.request.tools), turn.prompt.map(messageNode)];
}

function toolsNode(tools) {
  const each = [tools].flat().flatMap((tool) => tool.functionDeclarations ?? tool.function_declarations ?? tool);
  const nameOf = (tool) => tool.name ?? tool.function?.name ?? tool.custom?.name ?? tool.type ?? Object.keys(tool)[0];
  const node = (tool) => html("details", {}, html("summary", {}, String(nameOf(tool))), html("pre", {}, JSON.stringify(tool, null, 2)));
  return html("article", { class: "message" }, html("header", {}, html("b", {}, counted(each.length, "tool"))), html("div", { id: "tools" }, each.map(node)));
}

function block(entries, turn, labelled = true) {
  const node = (entry) =>
    html("div", { class: "entry", "data-tone": entry.part },
      html("div", {}, foldable(html("pre", {}, entry.text), entry.text)),
      entry.part && html("span", { class: "origin" }, labelled && !entry.application && quiet(entry.part), origin(entry, turn)));
  return html("div", { class: "block" }, entries.map(node));
}

function origin({ source, document, elsewhere, application, in_memory }, { choice }) {
  if (source) return sourceLink(...source);
  if (application) return [quiet("set by the application"), in_memory && link("memory", openMemory, "Open the user’s memory")];
  if (document !== undefined) return link("source", () => openDocument(document));
  if (!elsewhere) return null;
  const { session, position } = elsewhere, id = choice.session.slice(0, -choice.name.length) + session;
  return link("session", () => visit(id, position === undefined ? { view: "slots" } : { position }), `Open session ${session}`);
}

async function openDocument(index) {
  go({ view: "documents" });
  await new Promise(requestAnimationFrame);
  byId(`document-${index}`)?.focus();
}

/** Entries under the title of the section that chose each. */
function grouped(entries, titles, turn) {
  const groups = Map.groupBy(entries, (entry) => entry.part);
  return Object.keys(titles).filter((part) => groups.has(part)).map((part) =>
    html("section", { class: "group" }, html("h3", {}, titles[part]), block(groups.get(part), turn, false)));
}

function wordsView(turn) {
  const groups = grouped(usersWords(turn), WORDS, turn);
  return groups.length ? groups : note("This prompt quotes nothing of the user’s. What it has of theirs, it has as messages.");
}

function workspaceView(turn) {
  const fileNode = ({ path, state, position, lines, whole, doubt }) =>
    html("div", { class: "version file" },
      html("span", { class: "path" }, path),
      state !== "deleted" && quiet(whole ? "known whole" : `${counted(lines, "line")} known`, doubt && `, in doubt since ${handle(doubt)}`),
      badge(state), position !== null && sourceLink(position));
  const groups = grouped(entriesOf(turn), WORK, turn), { files } = turn;
  if (!groups.length && !files.length) return note("No tool had worked on a file by this turn.");
  return [groups, files.length && html("section", { class: "group" }, html("h3", {}, "Every file seen so far, in the prompt or not"), files.map(fileNode))];
}

function documentsView({ documents }) {
  const node = ({ source, headings, page, score, text }, index) =>
    html("article", { class: "message", id: `document-${index}`, tabindex: -1, "data-tone": "knowledge" },
      html("header", {}, html("b", {}, [source, ...headings].join(" › ")), quiet(page && `page ${page}, `, `score ${score.toFixed(2)}`)),
      body({ text, media: [] }));
  return documents.length ? documents.map(node) : note("This prompt has no passage of a document.");
}

function slotsView({ slots }) {
  if (!slots.length) return note("No task or fact had been stated by this turn.");
  return Object.entries(SLOTS).map(([slot, title]) => {
    const items = slots.filter((item) => item.slot === slot);
    const named = Map.groupBy(items, (item) => (item.speaker ? `${item.speaker}’s ${item.key}` : item.key));
    const row = ([name, versions]) =>
      html("div", { class: "slot" }, html("b", {}, name), html("div", {}, versions.toReversed().map(versionNode)));
    return items.length && [html("h3", {}, title), [...named].map(row)];
  });
}

function versionNode(item) {
  const { value, version, position, by, idle } = item;
  return html("div", { class: "version", "data-tone": item.status },
    html("span", { class: "value" }, value),
    quiet(`v${version}`, by !== "rules" && `, set by the ${by}`, idle && ", idle"),
    status(item.status),
    by !== "application" && position >= 0 && sourceLink(position));
}

function jsonView({ request, forwarded, recorded }) {
  const kept = "Only its model, system prompt, messages and tools are stored.";
  return [
    recorded && note(forwarded ? `The proxy forwarded this request as it came. ${kept}` : `The request as it is built. ${kept}`),
    html("pre", {}, JSON.stringify(request, null, 2)),
  ];
}
