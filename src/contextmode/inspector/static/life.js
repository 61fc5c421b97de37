// The life of the chosen message: its fate in each later call, with a link to each change.
import { go } from "./address.js";
import { cancel, loaded, stream } from "./api.js";
import { unitOf } from "./chart.js";
import { goToCall } from "./controls.js";
import { byId, fill, html, number } from "./dom.js";
import { badge, bar, handle, link, quiet } from "./parts.js";

const panel = byId("life");
let calls, chosen;

export function showLife(outline, settings, position, call) {
  [calls, chosen] = [outline.calls, call];
  panel.hidden = position === undefined;
  markChosen();
  return load({ ...settings, position }, outline);
}

const load = loaded([], async (inputs) => {
  const { position } = inputs, unit = unitOf(calls);
  if (position === undefined) return cancel("life");
  let life = [];
  draw(position, life, "Replaying…");
  for await ({ life } of stream("life", inputs, 60)) draw(position, life, "Replaying…");
  const last = life.at(-1)?.stop;
  draw(position, life, !last ? "No prompt has been built since." : last < calls.length && `Followed up to ${unit} ${number(last)}.`);
});

function draw(position, life, note) {
  const unit = unitOf(calls);
  const stage = ({ start, stop, fate }) =>
    html("button", { class: "stage", click: () => goToCall(start), "data-start": start, "data-stop": stop, title: `Go to ${unit} ${start + 1}` },
      badge(fate), ` ${number(start + 1)}`, stop > start + 1 && `–${number(stop)}`);
  fill(panel,
    html("header", {},
      html("b", {}, `Life of ${handle(position)}, by ${unit}`), note && quiet(note),
      link("Close", () => go({ message: undefined }), "Close the message’s life")),
    life.length && bar([[null, life[0].start], ...life.map(({ start, stop, fate }) => [fate, stop - start])], calls.length, "strip"),
    html("div", { class: "stages" }, life.map(stage)));
  markChosen();
}

function markChosen() {
  for (const stage of panel.querySelectorAll(".stage")) stage.ariaCurrent = stage.dataset.start <= chosen && chosen < stage.dataset.stop;
}
