// The list of sessions, and its search.
import { askForAccess, get, reporting } from "./api.js";
import { byId, counted, fill, html, number } from "./dom.js";
import { dated, quiet } from "./parts.js";

const dialog = byId("sessions"), box = byId("find");
let timer;

const search = reporting(async () => {
  const { sessions, more, read } = await get("sessions", { q: box.value });
  const note = (text) => html("p", { class: "note quiet" }, text);
  fill(byId("found"),
    sessions.map(row),
    !sessions.length && note(box.value ? "No session matches." : "There are no sessions here. A proxy shows only those of the API key that you give."),
    more && note(`These are the first ${sessions.length}. Search to find others.`),
    read && note(`Text was searched in the latest ${number(read)} sessions, and names in all.`));
});

function row({ id, name, user, tenant, messages, updated_at, excerpt }) {
  const facts = [
    user && `user ${user}`, tenant && `tenant ${tenant.slice(0, 24)}`,
    messages && counted(messages, "message"), updated_at && dated(updated_at),
  ];
  const current = new URLSearchParams(location.hash.slice(1)).get("session") === id;
  const click = () => {
    dialog.close();
    location.hash = new URLSearchParams({ session: id });
  };
  return html("button", { class: "row", click, "aria-current": current },
    html("span", {}, name), quiet(facts.filter(Boolean).join(" · ")), excerpt && quiet(excerpt));
}

export function openSessions(query = "") {
  box.value = query;
  dialog.showModal();
  search();
}

box.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, 200);
});
byId("choose").addEventListener("click", () => openSessions());
byId("credentials").addEventListener("click", () => askForAccess("These stay in this tab, and go only to this server."));
byId("close").addEventListener("click", () => dialog.close());
