// Tokens for each call, as lines. The inspector and the comparison's page both draw with it.
import { fill, html, key, number, svg } from "./dom.js";

const LEFT = 40, RIGHT = 8, TOP = 8, LABEL = 60;
const LOG_ABOVE = 12; // Past this many budgets, a linear scale would flatten the prompts onto the axis.
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

/** What calls are counted in: turns, unless some turn has several, as a tool loop does. */
export const unitOf = (calls) => (calls.every(({ turn, call }, n) => turn === (call ?? n) + 1) ? "turn" : "step");

/**
 * points: [{call, turn, budget, mode?, event?}], in order. series: [{name, tone, values, faint?}].
 * The axis spans `calls`, or else the points. `choose` is given the call under a click.
 * Returns a function that moves the cursor to a call.
 */
export function drawChart(holder, { points, series, height, choose, calls, unit = unitOf(points) }) {
  const most = Math.max(...series.flatMap((line) => line.values), ...points.map((point) => point.budget));
  const scale = most > LOG_ABOVE * points.at(-1).budget ? logScale(series, most) : linearScale(most);
  const plot = html("div"), tip = html("div", { class: "tip", hidden: "" });
  fill(holder, html("div", { class: "chart" }, legend(points, series, scale), plot, tip));
  let selected, cursor, frame;

  function select(call) {
    selected = call;
    if (call === undefined || !frame) return;
    const index = points.findIndex((point) => point.call === call), x = frame.x(call);
    const dot = (line) => svg("circle", { cx: x, cy: frame.y(line.values[index]), r: 4, "data-tone": line.tone });
    fill(cursor, svg("line", { class: "cursor", x1: x, x2: x, y1: TOP, y2: frame.floor }), index >= 0 && series.map(dot));
  }

  function draw() {
    if (!plot.clientWidth) return;
    frame = frameOf(points, calls, scale, plot.clientWidth, height);
    const callAt = (event) => frame.callAt(event.clientX - plot.getBoundingClientRect().left);
    const attributes = {
      width: "100%", height, role: "img", "aria-label": "Tokens for each call, beside the full history",
      click: (event) => choose?.(callAt(event)),
      pointermove: (event) => showTip(tip, points, series, callAt(event), frame, unit),
      pointerleave: () => (tip.hidden = true),
    };
    cursor = svg("g");
    fill(plot, svg("svg", attributes, axes(unit, scale, frame), lines(points, series, frame), marks(points, frame), cursor));
    select(selected);
  }

  draw();
  new ResizeObserver(() => plot.clientWidth === frame?.width || requestAnimationFrame(draw)).observe(plot);
  return select;
}

function linearScale(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 2.5, 5, 10].map((factor) => factor * power).find((size) => 4 * size >= most);
  const ticks = Array.from({ length: Math.ceil(most / step) + 1 }, (_, n) => n * step);
  return { ticks, share: (value) => value / ticks.at(-1) };
}

function logScale(series, most) {
  const least = Math.min(...series.flatMap((line) => line.values));
  const high = Math.log10(most), low = Math.max(Math.floor(Math.log10(least)), Math.floor(high) - 3);
  const ticks = Array.from({ length: Math.floor(high) - low + 1 }, (_, n) => 10 ** (low + n));
  return { ticks, log: true, share: (value) => Math.max(0, (Math.log10(value) - low) / (high - low)) };
}

function frameOf(points, spanned, scale, width, height) {
  const first = spanned ? 0 : points[0].call, calls = spanned ?? points.at(-1).call - first + 1;
  const step = (width - LEFT - RIGHT) / calls, floor = height - (points[0].mode ? 38 : 22);
  return {
    width, height, floor, step, first, calls,
    x: (call) => LEFT + (call - first + 0.5) * step,
    y: (value) => floor - scale.share(value) * (floor - TOP),
    callAt: (x) => first + Math.max(0, Math.min(calls - 1, Math.floor((x - LEFT) / step))),
  };
}

function axes(unit, scale, { x, y, width, height, step, first, calls }) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(LABEL / step)));
  const apart = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * step >= LABEL);
  const numbers = Array.from({ length: Math.floor((first + calls) / apart) }, (_, n) => (n + 1) * apart)
    .filter((n) => n > first && x(n - 1) < width - 16);
  return [
    scale.ticks.map((tick) => [
      svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, compact(tick)),
    ]),
    svg("text", { x: LEFT - 12, y: height - 4, "text-anchor": "end" }, unit),
    numbers.map((n) => svg("text", { x: x(n - 1), y: height - 4, "text-anchor": "middle" }, number(n))),
  ];
}

function lines(points, series, { x, y }) {
  const path = (values) => `M${values.map((value, n) => `${x(points[n].call).toFixed(1)},${y(value).toFixed(1)}`).join("L")}h0`;
  return [
    svg("path", { class: "limit", d: path(points.map((point) => point.budget)) }),
    series.map(({ values, tone, faint }) => svg("path", { class: faint ? "series faint" : "series", "data-tone": tone, d: path(values) })),
  ];
}

/** Under the lines: a band whose colour changes with the mode, and a triangle for each event. */
function marks(points, { x, floor, step, width }) {
  const switches = points.filter((point, n) => point.mode !== points[n - 1]?.mode);
  const edge = (point) => (point ? x(point.call) - step / 2 : x(points.at(-1).call) + step / 2);
  const events = points.filter(shapeOf), half = Math.min(4, width / events.length / 3);
  return [
    switches.map((point, n) =>
      svg("rect", { class: "band", "data-tone": point.mode, x: edge(point), y: floor + 4, width: edge(switches[n + 1]) - edge(point), height: 6 })),
    events.map((point) =>
      svg("path", { class: shapeOf(point), d: `M${x(point.call)},${floor + 13}l${half},7h${-2 * half}z` })),
  ];
}

/** A displacement follows from a recall, which the band shows already. */
function shapeOf({ event }) {
  return event && event !== "displacement" && (event === "compaction" ? "event" : "event other");
}

function legend(points, series, scale) {
  const modes = new Set(points.map((point) => point.mode).filter(Boolean)), shapes = new Set(points.map(shapeOf));
  return html("div", { class: "legend" },
    html("b", {}, scale.log ? "Tokens (log scale)" : "Tokens"),
    series.map((line) => key(line.tone, line.name, "stroke")),
    key(null, "budget", "dashes"),
    shapes.has("event") && key(null, "compaction", "event"),
    shapes.has("event other") && key(null, "forgetting or new settings", "event other"),
    modes.size && html("b", {}, "Mode"),
    [...modes].map((mode) => key(mode, mode)));
}

function showTip(tip, points, series, call, frame, unit) {
  const distances = points.map((point) => Math.abs(point.call - call));
  const index = distances.indexOf(Math.min(...distances)), point = points[index], x = frame.x(point.call);
  const turn = number(point.turn);
  const title = [unit === "step" ? `Step ${number(point.call + 1)}, in turn ${turn}` : `Turn ${turn}`, point.mode, point.event].filter(Boolean).join(" · ");
  fill(tip, html("b", {}, title), series.map((line) => `\n${line.name}: ${number(line.values[index])}`)).hidden = false;
  tip.style.left = `${Math.max(0, x > frame.width / 2 ? x - tip.offsetWidth - 12 : x + 12)}px`;
}
