// Small pieces that the transcript and the prompt share.
import { html, number } from "./dom.js";

const FOLDED_LENGTH = 480, FOLDED_LINES = 6;

export const handle = (position) => `#${position + 1}`;

export const dated = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const badge = (tone, label = tone) => html("span", { class: "badge", "data-tone": tone }, label);

export const quiet = (...children) => html("span", { class: "quiet" }, children);

export const link = (label, click, name) => html("button", { class: "link", click, "aria-label": name }, label);

export const speaker = ({ role, name }) => html("b", {}, name ? `${name} (${role})` : role);

export const amount = (label, value) => [`${label} `, html("b", {}, number(value))];

export function bar(parts, whole, kind = "") {
  const part = ([tone, size]) => html("span", { "data-tone": tone, style: { flexGrow: (100 * size) / whole } });
  const rest = whole - parts.reduce((sum, [, size]) => sum + size, 0);
  return html("div", { class: `bar ${kind}`, "aria-hidden": true }, parts.map(part), rest > 0 && part([null, rest]));
}

/** A message's text, folded if it is long. `whole` fetches what the server has clipped. */
export function body({ text, code, media }, whole) {
  const long = text.length > FOLDED_LENGTH || text.split("\n", FOLDED_LINES + 1).length > FOLDED_LINES;
  const node = html("div", { class: `text${code ? " code" : ""}${long ? " folded" : ""}`, dir: "auto" }, text);
  const toggle = link("Show all", async () => {
    toggle.textContent = node.classList.toggle("folded") ? "Show all" : "Show less";
    await whole?.(node);
  });
  return [text && node, long && toggle, media.map((kind) => badge("plain", kind))];
}
