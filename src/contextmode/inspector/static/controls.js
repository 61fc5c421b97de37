// The controls for the call, the budget and the mode. They only change the address.
import { current, endGesture, go } from "./address.js";
import { unitOf } from "./chart.js";
import { byId, fill, number } from "./dom.js";

// The slider's stops: about 10% apart, and round.
const STOPS = [10, 100, 1e3, 1e4, 1e5].flatMap((power) =>
  [10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 55, 60, 70, 80, 90].map((n) => n * power));
let calls, chosen;

export function showControls(outline, call) {
  [calls, chosen] = [outline.calls, call];
  const { budget, mode } = current(), unit = unitOf(calls);
  const turn = unit === "step" ? `, in turn ${number(calls[call].turn)}` : "", rest = `of ${number(calls.length)}${turn}`;
  fill(byId("unit"), unit === "step" ? "Step" : "Turn");
  fill(byId("turn-name"), rest);
  for (const id of ["turn", "step"]) Object.assign(byId(id), { max: calls.length, value: call + 1 });
  byId("turn").setAttribute("aria-valuetext", `${call + 1} ${rest}`);
  byId("step").ariaLabel = `Number of the ${unit}`;
  byId("mode").value = mode ?? "";
  byId("reset").disabled = !(budget || mode);
  if (budget) showBudget(budget);
}

export function showBudget(budget) {
  byId("budget").value = budget;
  byId("slider").value = STOPS.findLastIndex((stop) => stop <= budget);
  byId("slider").setAttribute("aria-valuetext", `${budget} tokens`);
}

export const goToCall = (call, by) => go({ at: calls[Math.max(0, Math.min(calls.length - 1, call))].at }, by);

const on = (id, event, action) => byId(id).addEventListener(event, ({ target }) => action(target));
byId("slider").max = STOPS.length - 1;
on("turn", "input", (input) => goToCall(input.valueAsNumber - 1, "turn"));
on("step", "change", (input) => goToCall(Math.round(input.valueAsNumber || chosen + 1) - 1));
on("previous", "click", () => goToCall(chosen - 1));
on("next", "click", () => goToCall(chosen + 1));
on("slider", "input", (input) => go({ budget: STOPS[input.value] }, "budget"));
on("budget", "change", (input) => input.reportValidity() && go({ budget: input.valueAsNumber || undefined }));
on("mode", "change", (select) => go({ mode: select.value || undefined }));
on("reset", "click", () => go({ budget: undefined, mode: undefined }));
for (const id of ["turn", "slider"]) on(id, "change", endGesture);
