// "Why was this left out?"
import { cancel, get } from "./api.js";
import { byId, counted, fill, html, number } from "./dom.js";
import { badge, handle, quiet } from "./parts.js";
import { follow } from "./transcript.js";

export async function showWhy(choice) {
  const q = byId("why").value.trim(), answer = byId("answer");
  if (!q) {
    cancel("why");
    answer.hidden = true;
    return;
  }
  const found = await get("why", { ...choice, q });
  fill(answer, html("p", {}, verdict(found)), found.hits.map(row)).hidden = false;
}

function verdict({ in_prompt, count, earlier, hits }) {
  const some = count > hits.length ? ` (${hits.length} shown)` : "";
  const said = count ? `It was said in ${counted(count, "message")}${some}.` : "No message has these words.";
  if (in_prompt) return `This text is in the prompt. ${said}`;
  if (count && !earlier) return "This text is not in the prompt: it was only said later.";
  return `This exact text is not in the prompt. ${said}`;
}

function row({ position, role, excerpt, fate, reason, budget }) {
  const remedy = budget && ` A budget of ${number(budget)} brings the message in.`;
  return html("button", { class: "row", click: () => follow(position) },
    quiet(html("b", {}, role), ` ${handle(position)} `, badge(fate), ` ${reason}.`, remedy),
    html("span", {}, excerpt));
}
