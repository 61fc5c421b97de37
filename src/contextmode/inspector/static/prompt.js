// The prompt of a turn: its sections, and the tabs that show it.
import { go } from "./address.js";
import { byId, fill, html, key, number } from "./dom.js";
import { amount, badge, bar, quiet } from "./parts.js";
import { VIEWS } from "./views.js";

let shown, wanted;

/** `choice` is what was asked for, with the session's name. */
export function showPrompt(turn, choice) {
  const previewed = Boolean(choice.budget || choice.mode), sections = Object.entries(turn.sections);
  shown = { ...turn, choice };
  fill(byId("prompt-title"), turn.recorded && !previewed ? "What the model saw" : "What the model sees");
  fill(byId("headline"),
    html("p", {},
      html("b", { id: "tokens" }, number(turn.tokens)), ` of ${number(turn.budget)} tokens`, turn.estimated && " (a high estimate)",
      `; the full history takes ${number(turn.full_tokens)}. `, provenance(turn, previewed)),
    html("p", {},
      badge(turn.mode), " ", quiet(`because ${turn.reason}.`, turn.cache_break && ` The cached prefix changes here: ${turn.cache_break}.`)),
    bar(sections, turn.budget),
    html("div", { class: "legend" }, sections.map(([name, tokens]) => key(name, amount(name, tokens)))));
  draw();
}

export function showNothing(reason) {
  shown = undefined;
  fill(byId("headline"), reason);
  draw();
}

export function showView(name) {
  const before = wanted;
  wanted = Object.hasOwn(VIEWS, name) ? name : "prompt";
  if (wanted !== before) draw();
}

function draw() {
  for (const tab of byId("tabs").children) {
    const { view } = tab.dataset;
    tab.setAttribute("aria-pressed", view === wanted);
    tab.hidden = view !== wanted && Boolean(VIEWS[view].has) && !(shown && VIEWS[view].has(shown));
  }
  fill(byId("view"), shown && VIEWS[wanted].nodes(shown)).scrollTop = 0;
}

/** Says whether this is what was really sent. */
function provenance({ recorded, forwarded, tokens, mode }, previewed) {
  if (previewed) return badge("stale", "preview, not stored");
  if (!recorded) return badge("plain", "replayed");
  if (forwarded) return badge("active", "as recorded, forwarded unchanged");
  const same = recorded.tokens === tokens && recorded.mode === mode, whose = recorded.agent && ` for ${recorded.agent}`;
  return same ? badge("active", `as recorded${whose}`) : badge("stale", `differs from the ${number(recorded.tokens)} tokens recorded`);
}

const tab = ([view, { label }]) =>
  html("button", { "data-view": view, hidden: "", click: () => go({ view: view === "prompt" ? undefined : view }) }, label);
fill(byId("tabs"), Object.entries(VIEWS).map(tab));
