// "Why was this left out?"
import { current, go, visit } from "./address.js";
import { cancel, get, loaded } from "./api.js";
import { byId, counted, fill, html, number } from "./dom.js";
import { badge, handle, link, quiet, status } from "./parts.js";
import { follow } from "./transcript.js";

const TOO_SMALL = 422;
const listed = (items) => new Intl.ListFormat("en").format(items);

export function showWhy(choice, q = "") {
  if (byId("why").value !== q) byId("why").value = q;
  return load(q.trim() ? { ...choice, q: q.trim() } : {});
}

const load = loaded(["answer"], async (asked) => {
  const answer = byId("answer");
  cancel("why", "budget");
  if (!asked.q) return void (answer.hidden = true);
  let found;
  try {
    found = await get("why", asked, 200);
  } catch (error) {
    if (error.status !== TOO_SMALL) throw error;
    return void (fill(answer, html("p", {}, "No prompt fits, so everything is left out.")).hidden = false);
  }
  const { named, hits, facts, elsewhere, missing } = found;
  const remedy = missing && html("span", { id: "remedy" }, quiet("Trying larger budgets…"));
  const others = hits.filter(({ position }) => position !== named?.position);
  fill(answer,
    html("p", {}, named ? namedVerdict(named, others) : verdict(found), " ", remedy),
    named && row(named), others.map(row), facts.map(factRow), elsewhere.map(branchRow),
  ).hidden = false;
  answer.ariaBusy = false;
  if (remedy) fill(remedy, remedyOf(await get("budget", asked), named ? "all of it" : "these words"));
});

function namedVerdict({ position, fate }, others) {
  const what = { later: "had not been said yet", stub: "is only a stub" }[fate] ?? `is ${fate}`;
  return [`Message ${handle(position)} ${what}.`, others.length && ` The messages below it mention “${handle(position)}”.`];
}

function verdict({ kind, places, count, earlier, hits, facts, elsewhere }) {
  const some = count > hits.length ? ` (${hits.length} shown)` : "";
  const said = count ? ` Said in ${counted(count, "message")}${some}.` : "";
  const where = places.length ? `In the prompt: in ${listed(places)}.` : "Not in the prompt.";
  if (kind === "parts") return `Found only inside longer words or numbers. ${where}${said}`;
  const apart = kind === "words" ? "Found only as separate words. " : "";
  if (places.length || earlier) return `${apart}${where}${said}`;
  if (count) return `${apart}Not in the prompt: it was only said later.`;
  if (facts.length) return `${apart}Not in the prompt. The application set it.`;
  if (elsewhere.length) return `${apart}Not in the prompt: it was only said on another branch.`;
  return "Not in the prompt, and no message has these words.";
}

function remedyOf({ budget, whole }, what) {
  if (!budget) return `No budget brings in ${what}: the cause is the mode, a forgetting or an expiry, or the model’s limit.`;
  const text = whole ? `Only the whole history brings in ${what}, at a budget of ${number(budget)}.` : `A budget of about ${number(budget)} brings in ${what}.`;
  return [text, " ", link("Try it", () => go({ budget }))];
}

function row({ position, role, excerpt, fate, reason }) {
  return html("button", { class: "row", click: () => follow(position) },
    quiet(html("b", {}, role), ` ${handle(position)} `, badge(fate), ` ${reason}.`),
    html("span", {}, excerpt));
}

function factRow(fact) {
  return html("button", { class: "row", click: () => go({ view: "slots" }) },
    quiet(status(fact.status), " set by the application."), html("span", {}, fact.text));
}

function branchRow({ branch, position, role, excerpt }) {
  return html("button", { class: "row", click: () => visit(current().session, { branch, position, q: current().q }) },
    quiet(html("b", {}, role), ` ${handle(position)} `, badge("plain", branch ? "abandoned branch" : "current branch")),
    html("span", {}, excerpt));
}
