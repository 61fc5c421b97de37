// The chart of a conversation's calls. It grows as the server replays them.
import { loaded, stream } from "./api.js";
import { drawChart, unitOf } from "./chart.js";
import { goToCall } from "./controls.js";
import { byId, counted, fill, html, number } from "./dom.js";

let outline, chosen, moveCursor;

export function showChart(latest, settings, call) {
  if (latest !== outline) {
    fill(byId("chart"), html("p", { class: "quiet" }, "Replaying the conversation…"));
    fill(byId("chart-note"));
    moveCursor = undefined;
  }
  [outline, chosen] = [latest, call];
  moveCursor?.(call);
  return load(settings, outline);
}

const load = loaded(["chart"], async (settings) => {
  const { calls, charted } = outline, points = [];
  // It is the slow part, so it lets the turn go first.
  for await (const batch of stream("chart", settings, 200)) {
    points.push(...batch.points.map((point) => ({ ...point, turn: calls[point.call].turn })));
    byId("chart").ariaBusy = false;
    draw([...points], calls);
    fill(byId("chart-note"), `Replaying: ${number(points.length)} of ${counted(charted, "call")}…`);
  }
  fill(byId("chart-note"),
    charted < calls.length && `A sample: ${charted} of ${number(calls.length)} calls are drawn, with only their marks. Any call can be chosen. `,
    points.length < charted && `Not drawn, as no prompt fits: ${counted(charted - points.length, "call")}.`);
});

function draw(points, calls) {
  const series = [
    { name: "full history", tone: "full", values: points.map((point) => point.full) },
    { name: "prompt", tone: "auto", values: points.map((point) => point.tokens) },
  ];
  const chart = { points, series, calls: calls.length, unit: unitOf(calls), height: 150, choose: goToCall };
  moveCursor = points.length ? drawChart(byId("chart"), chart) : void fill(byId("chart"));
  moveCursor?.(chosen);
}
