// The list of sessions, and its search.
import { current, visit } from "./address.js";
import { askForAccess, get, reporting } from "./api.js";
import { byId, counted, fill, html, number } from "./dom.js";
import { badge, dated, handle, quiet } from "./parts.js";

const dialog = byId("sessions"), box = byId("find");
let timer;

const search = reporting(async () => {
  const { sessions, more, read, by_key } = await get("sessions", { q: box.value });
  byId("credentials").hidden = !by_key;
  const note = (text) => html("p", { class: "note quiet" }, text);
  fill(byId("found"),
    sessions.map(row),
    !sessions.length && note(box.value ? "No session matches." : `There are no sessions ${by_key ? "under this API key" : "here"}.`),
    more && note(`These are the first ${sessions.length}. Search to find others.`),
    read && note(`Text was searched in the latest ${number(read)} sessions, and names in all.`));
}, "found");

function row({ id, name, title, user, tenant, messages, updated_at, hit }) {
  const facts = [
    title && name, user && `user ${user}`, tenant && `tenant ${tenant.slice(0, 24)}`,
    messages && counted(messages, "message"), updated_at && dated(updated_at),
  ];
  const click = () => {
    dialog.close();
    visit(id, { branch: hit?.branch, position: hit?.position });
  };
  return html("button", { class: "row", click, "aria-current": current().session === id },
    html("span", {}, title || name), quiet(facts.filter(Boolean).join(" · ")),
    hit && quiet(hit.branch && [badge("plain", "abandoned branch"), " "], `${handle(hit.position)} ${hit.excerpt}`));
}

export function openSessions() {
  box.value = "";
  dialog.showModal();
  search();
}

box.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, 200);
});
byId("choose").addEventListener("click", () => openSessions());
byId("credentials").addEventListener("click", () => askForAccess("key", "These stay in this tab, and go only to this server."));
byId("close").addEventListener("click", () => dialog.close());
