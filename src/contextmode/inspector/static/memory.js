// A user's memory: its entries with their sources, adding to it, forgetting from it, and undoing that.
import { current, visit } from "./address.js";
import { get, post, reporting } from "./api.js";
import { byId, fill, html } from "./dom.js";
import { badge, dated, link, quiet } from "./parts.js";

const MAKERS = { user: "the user’s words", application: "set by the application", model: "noted by a model", rules: "read by the rules" };
const dialog = byId("memory");
/** Whose entries are on show. A change goes to them, whatever has been typed since. */
let shown;

const acting = (action) => reporting((...given) => {
  byId("memory-error").hidden = true;
  return action(...given);
}, "memory-error");

async function show(whose) {
  const { entries, forgettings } = await get("memory", whose);
  shown = whose;
  byId("add").hidden = false;
  fill(byId("entries"),
    entries.length ? entries.map(entryNode) : html("p", { class: "note quiet" }, `Nothing is remembered of ${whose.user}.`),
    forgettings.length && [html("h3", { class: "note" }, "Forgotten"), forgettings.map(forgettingNode)]);
}

function showTyped() {
  fill(byId("entries"));
  byId("add").hidden = true;
  return byId("user").value && show({ user: byId("user").value, tenant: byId("tenant").value });
}

async function change(route, body) {
  await post(route, shown, body);
  await show(shown);
}

function entryNode({ text, key, by, speaker, question, session, link: id, position, source, created_at, expires_at }) {
  const goTo = () => {
    dialog.close();
    visit(id, position === null ? { view: "slots" } : { position });
  };
  return html("article", { class: "message", "data-tone": key ? "facts" : "memory" },
    html("header", {},
      quiet([MAKERS[by], speaker, created_at && dated(created_at), expires_at && `until ${dated(expires_at)}`].filter(Boolean).join(" · ")),
      id ? link(session, goTo, `Open session ${session}`) : quiet(session ? `in session ${session}` : "outside any conversation"),
      html("span", { class: "fate" }, link("Forget", acting(() => change("forget", { source }))))),
    question && html("div", { class: "text quiet", dir: "auto" }, `Asked: ${question}`),
    html("div", { class: "text", dir: "auto" }, key && html("b", {}, `${key}: `), text));
}

function forgettingNode({ id, key, by, created_at }) {
  return html("article", { class: "message" },
    html("header", {},
      badge("plain", key === "*" ? "everything" : key ?? "something that was said"),
      quiet(`asked by the ${by}`, created_at && ` · ${dated(created_at)}`),
      html("span", { class: "fate" }, link("Undo", acting(() => change("restore", { id }))))));
}

const onSubmit = (id, action) => byId(id).addEventListener("submit", acting((event) => {
  event.preventDefault();
  return action();
}));

onSubmit("whose", showTyped);
onSubmit("add", async () => {
  await change("remember", { key: byId("fact-key").value, value: byId("fact-value").value });
  byId("add").reset();
});
byId("forget-all").addEventListener("click", acting(() =>
  confirm(`Mask all that ${shown.user} has said, in every session?`) && change("forget", { key: "*" })));
byId("close-memory").addEventListener("click", () => dialog.close());

export const openMemory = reporting(async () => {
  const { user, tenant } = await get("owner", { session: current().session ?? "" });
  byId("user").value = user ?? "";
  byId("tenant").value = tenant ?? "";
  byId("in-tenant").hidden = tenant === null;
  dialog.showModal();
  await acting(showTyped)();
});
byId("open-memory").addEventListener("click", openMemory);
