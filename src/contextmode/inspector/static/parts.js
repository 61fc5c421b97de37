// Small pieces that the transcript and the prompt share.
import { html, number } from "./dom.js";

const FOLDED_LENGTH = 480, FOLDED_LINES = 6;

export const handle = (position) => `#${position + 1}`;

export const dated = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const badge = (tone, label = tone) => html("span", { class: "badge", "data-tone": tone }, label);

export const status = (name) => badge(name, name === "stale" ? "replaced" : name);

export const quiet = (...children) => html("span", { class: "quiet" }, children);

export const link = (label, click, name) => html("button", { class: "link", click, "aria-label": name }, label);

export const speaker = ({ role, name }) => html("b", {}, name ? `${name} (${role})` : role);

export const amount = (label, value) => [`${label} `, html("b", {}, number(value))];

export function bar(parts, whole, kind = "") {
  const part = ([tone, size]) => html("span", { "data-tone": tone, style: { flexGrow: (100 * size) / whole } });
  const rest = whole - parts.reduce((sum, [, size]) => sum + size, 0);
  return html("div", { class: `bar ${kind}`, "aria-hidden": true }, parts.map(part), rest > 0 && part([null, rest]));
}

/** A message's text. `whole` fetches what the server has clipped. */
export function body({ text, code, media }, whole) {
  const node = html("div", { class: code ? "text code" : "text", dir: "auto" }, text);
  return [text && foldable(node, text, whole), media.map((kind) => badge("plain", kind))];
}

/** A node, folded and with a link that unfolds it if its text is long. */
export function foldable(node, text, whole) {
  if (text.length <= FOLDED_LENGTH && text.split("\n", FOLDED_LINES + 1).length <= FOLDED_LINES) return node;
  node.classList.add("folded");
  const toggle = link("Show all", async () => {
    toggle.textContent = node.classList.toggle("folded") ? "Show all" : "Show less";
    await whole?.(node);
  });
  return [node, toggle];
}
